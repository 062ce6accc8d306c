// The CPU and the loader, as the JIT asks after them.
#include <asm/cpucaps.h>
#include <asm/spectre.h>
#include <linux/arm-smccc.h>
#include <linux/cpumask.h>
#include <linux/percpu.h>

#include "glue.h"

struct jitcheck_machine glue_machine;

// One CPU is enough for per-CPU addresses to differ from plain ones.
unsigned long __per_cpu_offset[NR_CPUS];
struct cpumask __cpu_possible_mask = {{1}};
unsigned int nr_cpu_ids = 1;

bool __nospectre_bhb;

void jitcheck_set_machine(const struct jitcheck_machine* chosen) {
  glue_machine = *chosen;
  __per_cpu_offset[0] = chosen->this_cpu_offset;
}

static bool machine_has_capability(unsigned long capability) {
  switch (capability) {
#ifdef ARM64_ALWAYS_BOOT
    case ARM64_ALWAYS_BOOT:
    case ARM64_ALWAYS_SYSTEM: return true;
#endif
    case ARM64_HAS_LSE_ATOMICS: return glue_machine.lse;
    case ARM64_HAS_SB: return glue_machine.sb;
    case ARM64_HAS_VIRT_HOST_EXTN: return glue_machine.vhe;
    default: break;
  }
  // Either list of cases may be empty.
  // clang-format off
  switch (capability) {
    case ~0UL: JITCHECK_LRCPC_CASES
      return glue_machine.lrcpc;
    case ~1UL: JITCHECK_LRCPC2_CASES
      return glue_machine.lrcpc2;
    default:
      return glue_machine.other_capabilities;
  }
  // clang-format on
}

// This one asks by the numbers that user space knows.
EXACT bool jitcheck_stub_cpu_have_feature(unsigned int feature) {
  switch (feature) {
    case KERNEL_HWCAP_ATOMICS: return glue_machine.lse;
    case KERNEL_HWCAP_SB: return glue_machine.sb;
    case KERNEL_HWCAP_LRCPC: return glue_machine.lrcpc;
    case KERNEL_HWCAP_ILRCPC: return glue_machine.lrcpc2;
    default: return glue_machine.other_capabilities;
  }
}

// The number is an int in some trees and a long in others; the other parameter is zero.
#define CAPABILITY_TEST(name)                                                \
  EXACT bool jitcheck_stub_##name(unsigned int narrow, unsigned long wide) { \
    return machine_has_capability(narrow | wide);                            \
  }

CAPABILITY_TEST(cpus_have_cap)
CAPABILITY_TEST(cpus_have_const_cap)
CAPABILITY_TEST(cpus_have_final_cap)
CAPABILITY_TEST(cpus_have_final_boot_cap)
CAPABILITY_TEST(alternative_has_cap_likely)
CAPABILITY_TEST(alternative_has_cap_unlikely)
CAPABILITY_TEST(alternative_has_feature_likely)
CAPABILITY_TEST(alternative_has_feature_unlikely)

#define ANSWER(name, answer) \
  long jitcheck_stub_##name(void) { return answer; }

// clang-format off
EXACT ANSWER(system_uses_lse_atomics, glue_machine.lse)
ANSWER(system_capabilities_finalized, true)
ANSWER(cpu_mitigations_off, false)
ANSWER(arm64_get_spectre_v2_state, SPECTRE_MITIGATED)
ANSWER(supports_clearbhb, glue_machine.has_clearbhb)
ANSWER(get_spectre_bhb_loop_value, glue_machine.bhb_loop_turns)
ANSWER(is_spectre_bhb_fw_mitigated, glue_machine.bhb_by_hvc || glue_machine.bhb_by_smc)
ANSWER(arm_smccc_1_1_get_conduit, glue_machine.bhb_by_hvc ? SMCCC_CONDUIT_HVC : SMCCC_CONDUIT_SMC)

// A hosted bpf(2) has real capabilities and real arenas.
#ifndef JITCHECK_SYSTEM_CALL
ANSWER(capable, !glue_machine.unprivileged)
ANSWER(ns_capable, !glue_machine.unprivileged)
ANSWER(ns_capable_noaudit, !glue_machine.unprivileged)
ANSWER(bpf_token_capable, !glue_machine.unprivileged)
    // clang-format on

    EXACT u64 jitcheck_stub_bpf_arena_get_kern_vm_start(const void* arena) {
  return arena ? glue_machine.kernel_arena : 0;
}
EXACT u64 jitcheck_stub_bpf_arena_get_user_vm_start(const void* arena) {
  return arena ? glue_machine.user_arena : 0;
}

#endif

#if JITCHECK_KCFI
u32 cfi_bpf_hash = GLUE_PROGRAM_HASH;
u32 cfi_bpf_subprog_hash = GLUE_CALLBACK_HASH;
#endif
