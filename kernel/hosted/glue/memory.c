// The allocators that a JIT calls. Each can be made to fail.
#include <linux/gfp.h>

#include "glue.h"

#define HEADER_SIZE 16

static unsigned long allocations;

static bool is_next_to_fail(void) {
  if (++allocations != glue_machine.failing_allocation) return false;
  jitcheck_host_note_injection();
  return true;
}

bool glue_is_due_to_fail(void) {
#ifdef JITCHECK_SYSTEM_CALL
  if (!jitcheck_host_may_fail()) return false;
#endif
  return is_next_to_fail();
}

int jitcheck_allocation_has_failed(void) {
  return glue_machine.failing_allocation != 0 && allocations >= glue_machine.failing_allocation;
}

static void* released_by(unsigned int allowed, void* memory) {
  jitcheck_host_note_releases(memory, allowed);
  return memory;
}

static void release(unsigned int used, const void* memory) {
#ifdef JITCHECK_SYSTEM_CALL
  if (memory == ZERO_SIZE_PTR) return;  // the verifier's arrays start like this
#endif
  jitcheck_host_note_release(memory, used);
  jitcheck_host_free(memory);
}

#ifdef JITCHECK_SYSTEM_CALL
// Older JITs get the memory for a trampoline from vmalloc.
static bool wants_text;

void jitcheck_before_bpf_jit_alloc_exec(void) { wants_text = true; }
#endif

static void* allocate(size_t size, gfp_t flags, unsigned int own_release) {
#ifdef JITCHECK_SYSTEM_CALL
  const bool is_text = wants_text;
  wants_text = false;
  if (is_text) return glue_is_due_to_fail() ? NULL : jitcheck_host_allocate_text(size, true);
#endif
  if (glue_is_due_to_fail()) return NULL;
  void* memory = released_by(JITCHECK_KVFREE | own_release,
                             jitcheck_host_allocate(size, (flags & __GFP_ZERO) != 0));
#ifdef JITCHECK_SYSTEM_CALL
  // Only the linear map has 52-bit addresses. The boot's memory has the host's.
  if (own_release == JITCHECK_KFREE && (long)memory < 0)
    memory = (void*)(((unsigned long)memory << 16 >> 16) | (glue_machine.heap_top << 48));
#endif
  return memory;
}

#define ALLOCATOR(name, more_flags, own_release)              \
  void* jitcheck_stub_##name(size_t size, gfp_t flags) {      \
    return allocate(size, flags | (more_flags), own_release); \
  }
#define KMALLOC(name) ALLOCATOR(name, 0, JITCHECK_KFREE)
#define VMALLOC(name, more_flags) ALLOCATOR(name, more_flags, JITCHECK_VFREE)
// Up to a page always comes from kmalloc.
#define KVMALLOC(name) ALLOCATOR(name, 0, size <= PAGE_SIZE ? JITCHECK_KFREE : 0)

KMALLOC(kmalloc)
KMALLOC(kmalloc_noprof)
KMALLOC(__kmalloc)
KMALLOC(__kmalloc_noprof)
KMALLOC(kmalloc_node)
KMALLOC(kmalloc_node_noprof)
KMALLOC(_kmalloc_noprof)
KMALLOC(_kmalloc_node_noprof)
KMALLOC(__kmalloc_node)
KMALLOC(__kmalloc_node_noprof)
KMALLOC(__kmalloc_node_track_caller)
KMALLOC(__kmalloc_node_track_caller_noprof)
KVMALLOC(kvmalloc_node)
KVMALLOC(kvmalloc_node_noprof)
KVMALLOC(__kvmalloc_node_noprof)
VMALLOC(vmalloc, 0)
VMALLOC(vmalloc_noprof, 0)
VMALLOC(__vmalloc, 0)
VMALLOC(__vmalloc_noprof, 0)
VMALLOC(vzalloc, __GFP_ZERO)
VMALLOC(vzalloc_noprof, __GFP_ZERO)

void jitcheck_stub_kfree(const void* memory) { release(JITCHECK_KFREE, memory); }
void jitcheck_stub_kvfree(const void* memory) { release(JITCHECK_KVFREE, memory); }
void jitcheck_stub_vfree(const void* memory) { release(JITCHECK_VFREE, memory); }

static void* allocate_percpu(size_t size) {
  if (glue_is_due_to_fail()) return NULL;
  u8* memory = released_by(JITCHECK_FREE_PERCPU, jitcheck_host_allocate_percpu(size));
  return memory - glue_machine.this_cpu_offset;
}

void* jitcheck_stub___alloc_percpu_gfp(size_t size) { return allocate_percpu(size); }
void* jitcheck_stub_pcpu_alloc_noprof(size_t size) { return allocate_percpu(size); }

void jitcheck_stub_free_percpu(const u8* memory) {
  if (memory) release(JITCHECK_FREE_PERCPU, memory + glue_machine.this_cpu_offset);
}

static unsigned int image_offset(unsigned int alignment) {
  return HEADER_SIZE + (glue_machine.least_alignment && alignment < HEADER_SIZE ? alignment : 0);
}

// A header starts with its size, in bytes or in pages. Only the allocator reads it.
static u32* size_in(struct bpf_binary_header* header) { return (u32*)header; }

static u8* start_image(struct bpf_binary_header* header, unsigned int size, unsigned int offset,
                       bpf_jit_fill_hole_t fill) {
  fill(header, size);
  jitcheck_host_note_filled(header, size, true);
  *size_in(header) = size;
  return (u8*)header + offset;
}

struct bpf_binary_header* jitcheck_stub_bpf_jit_binary_alloc(unsigned int length, u8** image,
                                                             unsigned int alignment,
                                                             bpf_jit_fill_hole_t fill) {
  if (glue_is_due_to_fail()) return NULL;
  const unsigned int size = image_offset(alignment) + round_up(length, 4);
  struct bpf_binary_header* header =
      released_by(JITCHECK_FREE_IMAGE, jitcheck_host_allocate_text(size, true));
  *image = start_image(header, size, image_offset(alignment), fill);
  glue_current->image = (unsigned long)*image;
  return header;
}

void jitcheck_stub_bpf_jit_binary_free(struct bpf_binary_header* header) {
  release(JITCHECK_FREE_IMAGE, header);
}

int jitcheck_stub_bpf_jit_binary_lock_ro(struct bpf_binary_header* header) {
  jitcheck_host_note_locked(header);
  return 0;
}

struct bpf_binary_header* jitcheck_stub_bpf_jit_binary_pack_alloc(
    unsigned int length, u8** image, unsigned int alignment, struct bpf_binary_header** rw_header,
    u8** rw_image, bpf_jit_fill_hole_t fill) {
  if (glue_is_due_to_fail()) return NULL;
  const unsigned int size = image_offset(alignment) + round_up(length, 4);
  struct bpf_binary_header* header =
      released_by(JITCHECK_FREE_PACKED, jitcheck_host_allocate_text(size, false));
  *rw_header = released_by(JITCHECK_KVFREE, jitcheck_host_allocate(size, false));
  *rw_image = start_image(*rw_header, size, image_offset(alignment), fill);
  // See the stand-in for bpf_jit_binary_pack_hdr().
  size_in(*rw_header)[1] = image_offset(alignment) + alignment;
  *image = (u8*)header + image_offset(alignment);
  glue_current->image = (unsigned long)*image;
  return header;
}

#ifdef HAVE_bpf_arch_text_copy
// The headers are its last two arguments; some trees pass the program first.
int jitcheck_stub_bpf_jit_binary_pack_finalize(void* first, void* second, void* third) {
  struct bpf_binary_header* header = third ? second : first;
  struct bpf_binary_header* rw_header = third ? third : second;
  const void* copy = bpf_arch_text_copy(header, rw_header, *size_in(rw_header));
  release(JITCHECK_KVFREE, rw_header);
  // The core frees the image too then, though its header has not got the size.
  if (IS_ERR(copy)) jitcheck_host_free(header);
  return PTR_ERR_OR_ZERO(copy);
}
#endif

#if defined(JITCHECK_SYSTEM_CALL) && defined(HAVE_bpf_arch_text_invalidate)
void* jitcheck_stub_aarch64_insn_set(u32* text, u32 word, size_t size) {
  if (size > jitcheck_host_size_of(text)) jitcheck_host_fail("fills code outside its image");
  if (is_next_to_fail()) return NULL;
  u32* words = jitcheck_host_allocate(size, false);
  for (size_t i = 0; i < size / sizeof(word); i++) words[i] = word;
  jitcheck_host_copy_text(text, words, size);
  jitcheck_host_free(words);
  return text;
}

// The core has the JIT fill an image with traps as it frees it. The code is then put back, as a
// report may list it.
static void invalidate(void* text) {
  const size_t size = jitcheck_host_size_of(text);
  if (size == 0) return;
  void* code = __builtin_memcpy(jitcheck_host_allocate(size, false), text, size);
  const bool has_failed = jitcheck_allocation_has_failed();
  const int error = bpf_arch_text_invalidate(text, size);
  if ((error != 0) != (jitcheck_allocation_has_failed() != has_failed))
    jitcheck_host_fail("does not say whether it has filled a freed image with traps");
  if (!error) jitcheck_host_note_filled(text, size, false);
  jitcheck_host_copy_text(text, code, size);
  jitcheck_host_free(code);
}
#else
static void invalidate(void* text) {}
#endif

void jitcheck_stub_bpf_jit_binary_pack_free(void* header, void* rw_header) {
  jitcheck_host_note_release(header, JITCHECK_FREE_PACKED);
  invalidate(header);
  jitcheck_host_free(header);
  release(JITCHECK_KVFREE, rw_header);
}
