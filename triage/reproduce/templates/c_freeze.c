
static void freeze(int map)
{
	union bpf_attr *attr = fresh_attr();

	attr->map_fd = map;
	bpf(BPF_MAP_FREEZE, attr, "freezing a map");
}
