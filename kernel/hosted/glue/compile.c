// Stands where the verifier does: makes a struct bpf_prog of each function and calls the JIT.
#include <linux/bpf_verifier.h>

#include "glue.h"

typedef struct bpf_prog* prog_step(struct bpf_prog*);
typedef struct bpf_prog* prog_step_with_verifier(struct bpf_verifier_env*, struct bpf_prog*);

#define TAKES_VERIFIER(step) __builtin_types_compatible_p(typeof(step), prog_step_with_verifier)

struct jitcheck_function* glue_current;

static void tell_of_indirect_targets(struct bpf_verifier_env* verifier) {
#ifdef HAVE_bpf_insn_is_indirect_target
  for (unsigned int i = 0; i < glue_current->indirect_target_count; i++)
    verifier->insn_aux_data[glue_slot_now(verifier->prog, glue_current->indirect_targets[i])]
        .indirect_target = true;
#endif
}

static void tell_of_stack_arguments(struct bpf_verifier_env* verifier) {
#ifdef BPF_REG_PARAMS
  struct bpf_subprog_info* function = &verifier->subprog_info[verifier->prog->aux->func_idx];
  function->arg_cnt = MAX_BPF_FUNC_REG_ARGS + glue_current->incoming_arguments;
  function->stack_arg_cnt = glue_current->incoming_arguments + glue_current->outgoing_arguments;
  function->max_out_stack_arg_cnt = glue_current->outgoing_arguments;
#endif
}

// A JIT that fuses instructions must know where jumps land.
static void tell_of_jump_targets(struct bpf_verifier_env* verifier, const unsigned int* slots,
                                 unsigned long count) {
  for (unsigned int i = 0; i < count; i++) {
    struct bpf_insn_aux_data* target =
        &verifier->insn_aux_data[glue_slot_now(verifier->prog, slots[i])];
#ifdef HAVE_jmp_point
    target->jmp_point = true;
#endif
#ifdef HAVE_bpf_is_jump_target
    target->jump_target = true;
#endif
  }
}

// Each function has a verifier of its own here, so its slots count from 0. No verifier sees a
// classic program.
static struct bpf_prog* call_jit_with_verifier(prog_step_with_verifier* jit,
                                               struct bpf_prog* prog) {
  if (glue_current->classic) return jit(NULL, prog);
  struct bpf_verifier_env* verifier = jitcheck_host_allocate(sizeof(*verifier), true);
  verifier->prog = prog;
  verifier->insn_aux_data =
      jitcheck_host_allocate(prog->len * sizeof(struct bpf_insn_aux_data), true);
  tell_of_jump_targets(verifier, glue_current->jump_targets, glue_current->jump_target_count);
  tell_of_jump_targets(verifier, glue_current->indirect_targets,
                       glue_current->indirect_target_count);
  tell_of_indirect_targets(verifier);
  tell_of_stack_arguments(verifier);
  prog = jit(verifier, prog);
  jitcheck_host_free(verifier->insn_aux_data);
  jitcheck_host_free(verifier);
  return prog;
}

static struct bpf_prog* call_jit(struct bpf_prog* prog) {
  void* jit = (void*)bpf_int_jit_compile;
  return TAKES_VERIFIER(bpf_int_jit_compile) ? call_jit_with_verifier(jit, prog)
                                             : ((prog_step*)jit)(prog);
}

// Where blinding takes the verifier, the core calls it. Elsewhere the JIT does.
static struct bpf_prog* blind_and_call_jit(struct bpf_prog* prog) {
  void* blind = (void*)bpf_jit_blind_constants;
  if (!glue_machine.blinding || !TAKES_VERIFIER(bpf_jit_blind_constants)) return call_jit(prog);
  struct bpf_prog* blinded = ((prog_step_with_verifier*)blind)(NULL, prog);
  if (IS_ERR(blinded)) return prog;
  blinded = call_jit(blinded);
  struct bpf_prog* kept = blinded->jited ? blinded : prog;
  bpf_jit_prog_release_other(kept, kept == prog ? blinded : prog);
  return kept;
}

// The core moves line records along with their instructions, so they show where each has gone.
static void ask_for_blinding(struct bpf_prog* prog) {
#ifdef HAVE_blinding_requested
  prog->blinding_requested = 1;
#endif
  bpf_jit_harden = 2;
  prog->aux->nr_linfo = prog->len;
  prog->aux->linfo = jitcheck_host_allocate(prog->len * sizeof(struct bpf_line_info), true);
  for (unsigned int i = 0; i < prog->len; i++) prog->aux->linfo[i].insn_off = i;
}

static void describe_to_jit(struct bpf_prog_aux* aux, const struct jitcheck_function* function) {
  aux->stack_depth = function->stack_depth;
  aux->num_exentries = function->faulting_accesses;
#ifdef HAVE_tail_call_reachable
  aux->tail_call_reachable = function->tail_call_reachable;
#endif
#ifdef HAVE_exception_boundary
  aux->exception_boundary = function->exception_boundary;
  aux->exception_cb = function->exception_callback;
#endif
#ifdef HAVE_jits_use_priv_stack
  aux->jits_use_priv_stack = function->has_private_stack;
#endif
#ifdef HAVE_bpf_arena_get_kern_vm_start
  aux->arena = function->has_arena ? (void*)aux : NULL;  // a JIT cannot look inside
#endif
}

static bool loads_function(const struct bpf_insn* insn) {
#ifdef BPF_PSEUDO_FUNC
  return insn->code == (BPF_LD | BPF_IMM | BPF_DW) && insn->src_reg == BPF_PSEUDO_FUNC;
#else
  return false;
#endif
}

static void set_loaded_address(struct bpf_insn* insn, u64 address) {
  insn[0].imm = (s32)address;
  insn[1].imm = (s32)(address >> 32);
}

// What stands for a callback's address in the first pass.
static u64 unknown_address(void) {
#ifdef HAVE_MODULES_VADDR
  return MODULES_VADDR;
#else
  return (1ULL << 32) | 1;
#endif
}

static struct bpf_prog* new_prog(const struct jitcheck_function* function, bool has_subprograms) {
  const unsigned long bytes = function->slot_count * sizeof(struct bpf_insn);
  const unsigned long size = sizeof(struct bpf_prog) + bytes;
  // Blinding copies whole pages. Otherwise the exact size shows a write past the end.
  struct bpf_prog* prog =
      jitcheck_host_allocate(glue_machine.blinding ? round_up(size, PAGE_SIZE) : size, true);
  prog->pages = DIV_ROUND_UP(size, PAGE_SIZE);
  prog->aux = jitcheck_host_allocate(sizeof(*prog->aux), true);
  prog->aux->prog = prog;
  describe_to_jit(prog->aux, function);
  prog->type = function->classic ? BPF_PROG_TYPE_UNSPEC : BPF_PROG_TYPE_SCHED_CLS;
  prog->len = function->slot_count;
  prog->jit_requested = 1;
  prog->is_func = has_subprograms;
  __builtin_memcpy(prog->insnsi, function->slots, bytes);
  for (unsigned int i = 0; has_subprograms && i < prog->len; i++) {
    if (loads_function(&prog->insnsi[i])) set_loaded_address(&prog->insnsi[i], unknown_address());
  }
  if (glue_machine.blinding) ask_for_blinding(prog);
  return prog;
}

// Whatever the JIT has left hanging on it is then a leak.
static void free_refused(struct bpf_prog* prog) {
  jitcheck_host_free(prog->aux->linfo);
  jitcheck_host_free(prog->aux);
  jitcheck_host_free(prog);
}

static void link_subprograms(struct bpf_prog* prog, struct bpf_prog** progs, unsigned int count) {
  for (unsigned int i = 0; i < prog->len; i++) {
    struct bpf_insn* insn = &prog->insnsi[i];
    if (loads_function(insn)) set_loaded_address(insn, (u64)progs[insn->off]->bpf_func);
    if (insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_CALL)
      insn->imm = (s32)((long)progs[insn->off]->bpf_func - (long)__bpf_call_base);
  }
  prog->aux->func = progs;
  prog->aux->func_cnt = count;
#ifdef HAVE_real_func_cnt
  prog->aux->real_func_cnt = count;
#endif
}

// Subprograms are compiled a second time, once their addresses are known.
static bool compile_again(struct jitcheck_function* functions, struct bpf_prog** progs,
                          unsigned int count) {
  for (unsigned int i = 0; i < count; i++) link_subprograms(progs[i], progs, count);
  for (unsigned int i = 0; i < count; i++) {
    const void* entry = progs[i]->bpf_func;
    glue_current = &functions[i];
    if (call_jit(progs[i]) != progs[i] || progs[i]->bpf_func != entry) return false;
  }
  return true;
}

int jitcheck_compile(struct jitcheck_function* functions, unsigned int count) {
  struct bpf_prog* progs_on_stack[1];
  struct bpf_prog** progs =
      count == 1 ? progs_on_stack : jitcheck_host_allocate(count * sizeof(*progs), true);

  for (unsigned int i = 0; i < count; i++) {
    glue_current = &functions[i];
    struct bpf_prog* prog = new_prog(glue_current, count > 1);
    prog->aux->func_idx = i;
#ifdef HAVE_main_prog_aux
    prog->aux->main_prog_aux = i == 0 ? prog->aux : progs[0]->aux;
#endif
    progs[i] = blind_and_call_jit(prog);
    if (!progs[i]->jited) {
      free_refused(progs[i]);
      if (count > 1) jitcheck_host_free(progs);
      return false;
    }
    functions[i].prog = (unsigned long)progs[i];
  }
  if (count > 1 && !compile_again(functions, progs, count)) return false;
  for (unsigned int i = 0; i < count; i++) glue_report_results(&functions[i], progs[i]);
  return true;
}

void jitcheck_note_instruction(const struct bpf_prog* prog, const struct bpf_insn* insn,
                               unsigned int start, unsigned int end) {
  const unsigned long position = insn - prog->insnsi;
  if (position < prog->len)
    glue_record_emission(jitcheck_slot_of((unsigned long)prog, (unsigned long)insn), position,
                         start, end);
}

// Line info is checked in cases that go through the verifier.
void jitcheck_stub_bpf_prog_fill_jited_linfo(void) {}

void jitcheck_stub_bpf_prog_update_insn_ptrs(const struct bpf_prog* prog, const u32* offsets,
                                             const u8* image) {
  for (unsigned int i = 0; i < glue_current->indirect_target_count; i++)
    glue_current->target_addresses[i] =
        (unsigned long)image + offsets[glue_slot_now(prog, glue_current->indirect_targets[i])];
}

const struct jitcheck_function* jitcheck_function_at_work(void) { return glue_current; }

long jitcheck_slot_of(unsigned long prog_address, unsigned long instruction) {
  const struct bpf_prog* prog = (const void*)prog_address;
  if (instruction < (unsigned long)prog->insnsi) return -1;
  const unsigned long now = (const struct bpf_insn*)instruction - prog->insnsi;
  if (now >= prog->len) return -1;
  long slot = min(now, glue_current->slot_count - 1);
  while (slot > 0 && glue_slot_now(prog, slot) > now) slot--;
  return slot;
}
