// The rest of the kernel around the JIT.
#include "glue.h"

void* jitcheck_stub_aarch64_insn_copy(void* text, const void* from, size_t size) {
#ifdef JITCHECK_SYSTEM_CALL
  if (glue_is_due_to_fail()) return NULL;
#endif
  jitcheck_host_copy_text(text, from, size);
  return text;
}

#define FLUSHER(name)                                                 \
  void jitcheck_stub_##name(unsigned long start, unsigned long end) { \
    jitcheck_host_note_flushed(start, end);                           \
  }

FLUSHER(flush_icache_range)
FLUSHER(__flush_icache_range)
FLUSHER(caches_clean_inval_pou)

#define PRINTER(name)                                                                             \
  EXACT int jitcheck_stub_##name(                                                                 \
      const char* format, int narrow0, int narrow1, int narrow2, int narrow3, long wide0,         \
      long wide1, long wide2, const char* pointer0, const char* pointer1, const char* pointer2) { \
    const struct jitcheck_log_arguments arguments = {{narrow0, narrow1, narrow2, narrow3},        \
                                                     {wide0, wide1, wide2},                       \
                                                     {pointer0, pointer1, pointer2}};             \
    jitcheck_host_log(format, &arguments);                                                        \
    return 0;                                                                                     \
  }
PRINTER(printk)
PRINTER(_printk)
PRINTER(__warn_printk)

#define RETURNS_ZERO(name) \
  long jitcheck_stub_##name(void) { return 0; }

// Nothing here runs concurrently.

#ifndef JITCHECK_SYSTEM_CALL
RETURNS_ZERO(mutex_lock)
RETURNS_ZERO(mutex_unlock)
#endif
RETURNS_ZERO(_cond_resched)
RETURNS_ZERO(__cond_resched)
RETURNS_ZERO(___ratelimit)
RETURNS_ZERO(bpf_prog_dev_bound_moved)

// The stubs of a struct_ops lie on the host, with no hash before them.
EXACT u32 jitcheck_stub_cfi_get_func_hash(const void* function) {
  return function ? GLUE_OPERATION_HASH : 0;
}

// Blinding's constants. The sequence starts again for each case, so that a case repeats.
u32 jitcheck_stub_get_random_u32(void) {
  static u32 state = 1;
  state = (state * 0x2c9277b5) + 0xac564b05;
  return state ^ (state >> 15);
}

// The kernel has these in assembly or in lib/.
EXACT u32 jitcheck_stub___arch_bitrev32(u32 word) { return __builtin_bitreverse32(word); }
EXACT unsigned int jitcheck_stub___sw_hweight8(u32 word) { return __builtin_popcount(word); }
EXACT unsigned int jitcheck_stub___sw_hweight16(u32 word) { return __builtin_popcount(word); }
EXACT unsigned int jitcheck_stub___sw_hweight32(u32 word) { return __builtin_popcount(word); }
EXACT unsigned long jitcheck_stub___sw_hweight64(u64 word) { return __builtin_popcountll(word); }

EXACT unsigned long jitcheck_stub__find_next_bit(const unsigned long* bits, unsigned long size,
                                                 unsigned long at) {
  // A hosted verifier is told of more CPUs than this mask has room for. Only the first is there.
  if (bits == cpumask_bits(cpu_possible_mask) && at != 0) return size;
  while (at < size && !((bits[at / 64] >> (at % 64)) & 1)) at++;
  return at < size ? at : size;
}
EXACT void* jitcheck_stub_memcpy(void* to, const void* from, size_t size) {
  return __builtin_memmove(to, from, size);
}
EXACT void* jitcheck_stub_memmove(void* to, const void* from, size_t size) {
  return __builtin_memmove(to, from, size);
}
EXACT void* jitcheck_stub_memset(void* to, int byte, size_t size) {
  return __builtin_memset(to, byte, size);
}

// SanitizerCoverage calls this when the library is loaded.
unsigned char* jitcheck_counters[2];

void jitcheck_keep_counters(unsigned char* start, unsigned char* end) {
  jitcheck_counters[0] = start;
  jitcheck_counters[1] = end;
}
