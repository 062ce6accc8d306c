
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, @ENTRY_COUNT@);
	__uint(key_size, sizeof(__u32));
	__array(values, int (void));
} map_@NAME@ SEC(".maps") = {
	.values = {
@VALUES@	},
};
