
/* The arena may lie anywhere, so only the offset in a page and the presence of that page count. */
static u64 arena_word(void *pointer)
{
	if (!is_vmalloc_addr(pointer))
		return (u64)pointer;
	return offset_in_page(pointer) + (vmalloc_to_page(pointer) ? 0x10000 : 0x20000);
}
