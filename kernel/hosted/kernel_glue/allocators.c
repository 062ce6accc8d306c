// The allocators that bpf(2) calls, beside those of the JIT.
#include <linux/vmalloc.h>

#include "kernel.h"

// The verifier's arrays start out as the second.
static bool is_empty(const void* memory) { return !memory || memory == ZERO_SIZE_PTR; }

static void* reallocate(const void* old, size_t size, gfp_t flags, unsigned int own_release) {
  if (glue_is_due_to_fail()) return NULL;
  void* memory = released_by(JITCHECK_KVFREE | own_release,
                             jitcheck_host_allocate(size, (flags & __GFP_ZERO) != 0));
  if (is_empty(old)) return memory;
  __builtin_memcpy(memory, old, min(size, jitcheck_host_size_of(old)));
  jitcheck_host_free(old);
  return memory;
}

#define REALLOCATOR(name, own_release)                                    \
  void* jitcheck_stub_##name(const void* old, size_t size, gfp_t flags) { \
    return reallocate(old, size, flags, own_release);                     \
  }

REALLOCATOR(krealloc, JITCHECK_KFREE)
REALLOCATOR(krealloc_noprof, JITCHECK_KFREE)
REALLOCATOR(krealloc_node_align_noprof, JITCHECK_KFREE)
REALLOCATOR(kvrealloc_noprof, 0)
REALLOCATOR(kvrealloc_node_align_noprof, 0)
REALLOCATOR(vrealloc_noprof, JITCHECK_VFREE)
REALLOCATOR(vrealloc_node_align_noprof, JITCHECK_VFREE)

size_t jitcheck_stub_ksize(const void* memory) {
  return is_empty(memory) ? 0 : jitcheck_host_size_of(memory);
}
size_t jitcheck_stub_kmalloc_size_roundup(size_t size) { return size; }

unsigned long glue_map_address, glue_per_cpu_values;

int jitcheck_stub_bpf_array_alloc_percpu(struct bpf_array* array) {
  const unsigned long first = glue_per_cpu_values - glue_machine.this_cpu_offset;
  for (unsigned long i = 0; i < array->map.max_entries; i++)
    array->pptrs[i] = (void*)(first + (i * array->elem_size));
  return 0;
}

void jitcheck_stub_bpf_array_free_percpu(void) {}

// The emulator and the reference expect a case's maps at fixed addresses.
void* jitcheck_stub_bpf_map_area_alloc(u64 size) {
  const unsigned long address = glue_map_address;
  glue_map_address = 0;
  return address ? jitcheck_host_place(address, size) : jitcheck_host_allocate(size, true);
}

// An arena's area has a guard of the same size at each end.
struct vm_struct* jitcheck_stub_get_vm_area(unsigned long size) {
  struct vm_struct* area = jitcheck_host_allocate(sizeof(*area), true);
  area->addr = (void*)(glue_machine.kernel_arena - ((size - SZ_4G) / 2));
  area->size = size;
  return area;
}

void jitcheck_stub_free_vm_area(const void* area) { jitcheck_host_free(area); }

// Nothing looks into an arena's spare page.
void* jitcheck_stub_bpf_alloc_page(void) { return jitcheck_host_allocate(1, true); }
void jitcheck_stub___free_pages(const void* page) { jitcheck_host_free(page); }

int jitcheck_stub_bpf_map_alloc_pages(const void* map, void** pages) {
  *pages = jitcheck_stub_bpf_alloc_page();
  return 0;
}

// The core rounds the entry down to a chunk, in whose last aligned unit it may have put the image.
void* jitcheck_stub_bpf_jit_binary_pack_hdr(const struct bpf_prog* prog) {
  struct bpf_binary_header* header = jitcheck_host_image_holding(prog->bpf_func);
  if ((u8*)prog->bpf_func - (u8*)header >= size_in(header)[1])
    jitcheck_host_fail("looks for the header of an image from too far into it");
  return header;
}
void* jitcheck_stub_bpf_jit_binary_hdr(const struct bpf_prog* prog) {
  return jitcheck_host_image_holding(prog->bpf_func);
}

void* jitcheck_stub_bpf_prog_pack_alloc(u32 size, bpf_jit_fill_hole_t fill) {
  if (glue_is_due_to_fail()) return NULL;
  void* text = released_by(JITCHECK_FREE_TRAMPOLINE, jitcheck_host_allocate_text(size, true));
  fill(text, size);
  jitcheck_host_note_filled(text, size, true);
  jitcheck_host_note_locked(text);
  return text;
}

void jitcheck_stub_bpf_prog_pack_free(void* text, u32 size) {
  invalidate(text);
  jitcheck_host_free_text(text, size);
}
