// What the tree's headers, BPF core and bpf_jit_supports_* hooks say that it has.
#include <asm/debug-monitors.h>
#include <asm/insn.h>
#include <linux/bpf_verifier.h>
#include <linux/sched.h>

#include "glue.h"

#define FEATURE(name, is_there) \
  if (is_there) facts->features[facts->feature_count++] = name

// bpf/feature.hpp has the names.
static void list_features(struct jitcheck_facts* facts) {
  // The extension's forms came in one series, and these have opcodes of their own.
  FEATURE("cpu-v4", bpf_opcode_in_insntable(0x91) && bpf_opcode_in_insntable(BPF_JMP32 | BPF_JA));
  FEATURE("may-goto", bpf_opcode_in_insntable(0xe5));
  FEATURE("indirect-jumps", bpf_opcode_in_insntable(BPF_JMP | BPF_JA | BPF_X));
#ifdef BPF_FETCH
  FEATURE("fetching-atomics", true);
#endif
#ifdef BPF_PROBE_MEM
  FEATURE("probed-loads", true);
#endif
#ifdef BPF_PROBE_ATOMIC
  FEATURE("arena-atomics", true);
#endif
#ifdef BPF_PROBE_MEM32SX
  FEATURE("arena-signed-loads", true);
#endif
#ifdef BPF_LOAD_ACQ
  FEATURE("ordered-accesses", true);
#endif
#ifdef BPF_PSEUDO_FUNC
  FEATURE("callbacks", true);
#endif
#ifdef BPF_NOSPEC
  FEATURE("speculation-barrier", true);
#endif
#ifdef HAVE_bpf_arch_text_poke
  FEATURE("patchable-entry", true);
#endif
#ifdef HAVE_get_spectre_bhb_loop_value
  FEATURE("branch-history-mitigation", IS_ENABLED(CONFIG_MITIGATE_SPECTRE_BRANCH_HISTORY));
#endif
#ifdef HAVE_bpf_jit_supports_subprog_tailcalls
  FEATURE("subprogram-tail-calls", bpf_jit_supports_subprog_tailcalls());
#endif
#ifdef HAVE_bpf_jit_supports_kfunc_call
  FEATURE("kfuncs", bpf_jit_supports_kfunc_call());
#endif
#ifdef HAVE_bpf_jit_supports_exceptions
  FEATURE("exceptions", bpf_jit_supports_exceptions());
#endif
#ifdef HAVE_bpf_jit_supports_arena
  FEATURE("arenas", bpf_jit_supports_arena());
#endif
#ifdef HAVE_bpf_jit_supports_percpu_insn
  FEATURE("per-cpu-addresses", bpf_jit_supports_percpu_insn());
#endif
#ifdef HAVE_bpf_jit_supports_private_stack
  FEATURE("private-stacks", bpf_jit_supports_private_stack());
#endif
#ifdef HAVE_bpf_jit_supports_timed_may_goto
  FEATURE("timed-may-goto", bpf_jit_supports_timed_may_goto());
#endif
#ifdef HAVE_bpf_jit_supports_stack_args
  FEATURE("stack-arguments", bpf_jit_supports_stack_args());
#endif
#ifdef HAVE_bpf_jit_supports_arena_args
  FEATURE("arena-arguments", bpf_jit_supports_arena_args());
#endif
// Such a verifier tells a barrier before an instruction from one after a store.
#ifdef HAVE_nospec_result
  FEATURE("spectre-v1-barrier", !bpf_jit_bypass_spec_v1());
#endif
#ifdef HAVE_bpf_prog_report_arena_violation
  FEATURE("arena-fault-reports", true);
#endif
#ifdef HAVE_bpf_rdonly_cast
  FEATURE("untrusted-casts", true);
#endif
#ifdef HAVE_percpu_array_map_direct_value_addr
  FEATURE("percpu-values", true);
#endif
#ifdef HAVE_bpf_iter_num_next
  FEATURE("number-iterators", true);
#endif
#ifdef HAVE_bpf_jit_supports_fsession
  FEATURE("sessions", bpf_jit_supports_fsession());
#endif
#ifdef HAVE_bpf_arch_uaddress_limit
  FEATURE("user-address-guard", true);
#endif
}

static void read_limits(struct jitcheck_facts* facts) {
  facts->tail_call_limit = MAX_TAIL_CALL_CNT;
  facts->stack_limit = MAX_BPF_STACK;
  facts->frame_limit = MAX_CALL_FRAMES;
  facts->argument_limit = MAX_BPF_FUNC_ARGS;
#ifdef BPF_PRIV_STACK_MIN_SIZE
  facts->least_private_stack = BPF_PRIV_STACK_MIN_SIZE;
#endif
}

void jitcheck_read_numbering(struct jitcheck_numbering* numbering) {
  numbering->auxiliary = BPF_REG_AX;
  numbering->tail_call = BPF_TAIL_CALL;
#ifdef BPF_REG_PARAMS
  numbering->parameters = BPF_REG_PARAMS;
#endif
#ifdef BPF_NOSPEC
  numbering->barrier = BPF_NOSPEC;
#endif
#ifdef BPF_PROBE_MEM
  numbering->probed = BPF_PROBE_MEM;
#endif
#ifdef BPF_PROBE_MEMSX
  numbering->probed_signed = BPF_PROBE_MEMSX;
#endif
#ifdef BPF_PROBE_MEM32
  numbering->arena = BPF_PROBE_MEM32;
#endif
#ifdef BPF_PROBE_MEM32SX
  numbering->arena_signed = BPF_PROBE_MEM32SX;
#endif
#ifdef BPF_PROBE_ATOMIC
  numbering->arena_atomic = BPF_PROBE_ATOMIC;
#endif
#ifdef BPF_ADDR_PERCPU
  numbering->this_cpu = BPF_ADDR_PERCPU;
#endif
}

void jitcheck_describe(struct jitcheck_facts* facts) {
  facts->array_size_offset = offsetof(struct bpf_array, map.max_entries);
  facts->array_slots_offset = offsetof(struct bpf_array, ptrs);
  facts->prog_size = sizeof(struct bpf_prog);
  facts->prog_entry_offset = offsetof(struct bpf_prog, bpf_func);
  facts->break_fault = AARCH64_BREAK_FAULT;
  facts->has_kcfi = JITCHECK_KCFI;
  facts->program_hash = GLUE_PROGRAM_HASH;
  facts->callback_hash = GLUE_CALLBACK_HASH;
  read_limits(facts);
  list_features(facts);
#ifdef HAVE_bpf_jit_inlines_helper_call
  facts->task_cpu_offset = offsetof(struct task_struct, thread_info.cpu);
#endif
}

int jitcheck_has_opcode(unsigned int opcode) { return bpf_opcode_in_insntable(opcode); }

int jitcheck_allows_in_arena(const void* slot) {
#ifdef HAVE_bpf_jit_supports_insn
  struct bpf_insn insn = *(const struct bpf_insn*)slot;
  return bpf_jit_supports_insn(&insn, true);
#else
  return true;
#endif
}

int jitcheck_inlines_helper(unsigned int id) {
#ifdef HAVE_bpf_jit_inlines_helper_call
  return bpf_jit_inlines_helper_call((s32)id);
#else
  return false;
#endif
}
