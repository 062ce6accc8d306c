
struct {
	__uint(type, BPF_MAP_TYPE_@TYPE_PREFIX@ARRAY);
	__uint(max_entries, @ENTRY_COUNT@);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, @VALUE_SIZE@);
} @NAME@ SEC(".maps");

static const __u8 first_@NAME@[@ENTRY_COUNT@ * @VALUE_SIZE@] = {
@CONTENT@};
