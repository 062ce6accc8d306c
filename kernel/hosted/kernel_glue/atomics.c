// What arm64 has in assembly for CPUs that share memory. Here one thread runs, and no interrupt.
#include "kernel.h"

#define FETCHING(family, type, name, order, result)                                   \
  type jitcheck_stub_arch_##family##_fetch_##name##order(type operand, type* place) { \
    const type old = *place;                                                          \
    *place = (result);                                                                \
    return old;                                                                       \
  }
#define RETURNING(family, type, name, order, result)                                     \
  type jitcheck_stub_arch_##family##_##name##_return##order(type operand, type* place) { \
    const type old = *place;                                                             \
    return *place = (result);                                                            \
  }
#define IN_EACH_ORDER(define, family, type, name, result)                           \
  define(family, type, name, , result) define(family, type, name, _relaxed, result) \
      define(family, type, name, _acquire, result) define(family, type, name, _release, result)
#define OPERATION(family, type, name, result)                            \
  void jitcheck_stub_arch_##family##_##name(type operand, type* place) { \
    const type old = *place;                                             \
    *place = (result);                                                   \
  }                                                                      \
  IN_EACH_ORDER(FETCHING, family, type, name, result)                    \
  IN_EACH_ORDER(RETURNING, family, type, name, result)
#define FAMILY(family, type)                    \
  OPERATION(family, type, add, (old + operand)) \
  OPERATION(family, type, sub, (old - operand)) \
  OPERATION(family, type, or, (old | operand))  \
  OPERATION(family, type, andnot, (old & ~operand))

FAMILY(atomic, u32)
FAMILY(atomic64, u64)

#define EXCHANGES(order, bits)                                                         \
  u##bits jitcheck_stub___xchg_case_##order##bits(u##bits value, u##bits* place) {     \
    const u##bits old = *place;                                                        \
    *place = value;                                                                    \
    return old;                                                                        \
  }                                                                                    \
  u##bits jitcheck_stub___cmpxchg_case_##order##bits(u##bits* place, u##bits expected, \
                                                     u##bits value) {                  \
    const u##bits old = *place;                                                        \
    if (old == expected) *place = value;                                               \
    return old;                                                                        \
  }
#define EXCHANGES_OF(bits) \
  EXCHANGES(, bits) EXCHANGES(acq_, bits) EXCHANGES(rel_, bits) EXCHANGES(mb_, bits)

EXCHANGES_OF(32)
EXCHANGES_OF(64)

unsigned long jitcheck_stub_array_index_mask_nospec(unsigned long index, unsigned long size) {
  return index < size ? ~0UL : 0;
}

#define NOTHING(name) \
  long jitcheck_stub_##name(void) { return 0; }

// The kernel's own per-CPU variables lie where the library has them. They only count and guard.
NOTHING(__kern_my_cpu_offset)
NOTHING(__percpu_add_case_32)
NOTHING(__percpu_add_case_64)
NOTHING(__percpu_add_return_case_32)
NOTHING(migrate_disable)
NOTHING(migrate_enable)
NOTHING(arch_local_irq_save)
NOTHING(arch_local_irq_restore)
NOTHING(arch_local_irq_disable)
NOTHING(arch_local_irq_enable)
NOTHING(arch_local_save_flags)
NOTHING(arch_irqs_disabled)
NOTHING(arch_irqs_disabled_flags)

struct mutex text_mutex;

void jitcheck_stub_mutex_lock(struct mutex* lock) {
  // Others may be held for good, by an initcall that has stopped at a trap.
  if (lock == &text_mutex && lock->owner.counter)
    jitcheck_host_fail("takes text_mutex while it holds it");
  lock->owner.counter = 1;
}

void jitcheck_stub_mutex_unlock(struct mutex* lock) {
  if (lock == &text_mutex && !lock->owner.counter)
    jitcheck_host_fail("releases text_mutex while it does not hold it");
  lock->owner.counter = 0;
}

bool jitcheck_stub_mutex_is_locked(const struct mutex* lock) { return lock->owner.counter; }
