
#define __arena __attribute__((address_space(1)))
#define ARENA_START @START@ULL
#define ARENA_PAGES @PAGE_COUNT@ULL
#define ARENA_PAGE_SIZE @PAGE_SIZE@

struct {
	__uint(type, BPF_MAP_TYPE_ARENA);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, ARENA_PAGES);
	__ulong(map_extra, ARENA_START);
} arena SEC(".maps");

void __arena *bpf_arena_alloc_pages(void *map, void __arena *addr, __u32 page_cnt,
				    int node_id, __u64 flags) __ksym;

static const __u8 arena_content[@CONTENT_SIZE@] = {
@CONTENT@};

static __always_inline void add_page(__u64 number)
{
	void __arena *address = (void __arena *)(ARENA_START + number * ARENA_PAGE_SIZE);
	volatile __u8 __arena *page = bpf_arena_alloc_pages(&arena, address, 1, -1, 0);

	for (int i = 0; i < sizeof(arena_content); i++)
		page[i] = arena_content[i];
}
