// The services by which a JIT changes code that is live, and a stand-in for ftrace.
#include "kernel.h"

static int patch(void* text, u64 value, size_t size, bool flushes) {
  if (glue_is_due_to_fail()) return -EFAULT;
  jitcheck_host_patch_text(text, value, size, flushes);
  return 0;
}

int jitcheck_stub_aarch64_insn_write(void* text, u32 word) {
  return patch(text, word, sizeof(word), false);
}
int jitcheck_stub_aarch64_insn_patch_text_nosync(void* text, u32 word) {
  return patch(text, word, sizeof(word), true);
}
int jitcheck_stub_aarch64_insn_write_literal_u64(void* text, u64 value) {
  return patch(text, value, sizeof(value), false);
}

int jitcheck_stub_aarch64_insn_patch_text(void** places, const u32* words, int count) {
  int error = 0;
  for (int i = 0; i < count && !error; i++)
    error = patch(places[i], words[i], sizeof(*words), true);
  return error;
}

int jitcheck_stub_aarch64_insn_read(const u32* text, u32* word) {
  if (glue_is_due_to_fail()) return -EFAULT;
  *word = *text;
  return 0;
}

int jitcheck_stub_set_memory_rw(unsigned long start, int pages) {
  if (glue_is_due_to_fail()) return -ENOMEM;
  jitcheck_host_protect_text(start, pages * PAGE_SIZE, true);
  return 0;
}

int jitcheck_stub_set_memory_ro(unsigned long start, int pages) {
  jitcheck_host_protect_text(start, pages * PAGE_SIZE, false);
  return 0;
}

int jitcheck_stub_set_memory_rox(unsigned long start, int pages) {
  return jitcheck_stub_set_memory_ro(start, pages);
}

#ifdef HAVE_bpf_arch_text_poke
// A kernel without ftrace asks the JIT to patch a function of its own, which the JIT must refuse.
int jitcheck_stub_bpf_arch_text_poke(void* place, int first_type, int second_type, void* old,
                                     void* new) {
  // A direct call would come here again.
  typeof(bpf_arch_text_poke)* volatile poke = bpf_arch_text_poke;
#ifdef HAVE_BPF_MOD_NOP
  const int error = poke(place, first_type, second_type, old, new);
#else
  const int error = poke(place, first_type, old, new);
#endif
  return error == -ENOTSUPP && jitcheck_host_trace(place, new) ? 0 : error;
}
#endif
