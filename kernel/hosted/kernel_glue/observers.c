// Watches the verifier rewrite a program and hand its functions to the JIT.
#include <linux/bpf_verifier.h>

#include "kernel.h"

// Of the program that is being loaded, as far as the JIT has seen them.
static struct jitcheck_function* functions;
static unsigned int function_count;

struct jitcheck_function* glue_current;

void glue_start_load(void) {
  for (unsigned int i = 0; i < function_count; i++) jitcheck_host_free(functions[i].slot_offsets);
  jitcheck_host_free(functions);
  functions = NULL;
  function_count = 0;
}

int jitcheck_has_compiled(void) { return function_count != 0; }

// Every load gets this far, unless it fails first.
void jitcheck_before_check_attach_btf_id(struct bpf_verifier_env* verifier) {
  jitcheck_host_note_verifier(&verifier->prog, offsetof(struct bpf_prog, insnsi));
}

// The count that may_goto starts with would take the emulator minutes, so the case gives its own.
static bool shorten_count(struct bpf_insn* insn) {
  if (insn->code != (BPF_ST | BPF_MEM | BPF_DW) || insn->dst_reg != BPF_REG_FP) return false;
  const long turns = glue_loader.may_goto_turns;
#ifdef HAVE_BPF_MAX_TIMED_LOOPS
  // The emulator's timer gives the other half.
  if (insn->imm == BPF_MAX_TIMED_LOOPS) {
    if (turns >= 0) insn->imm = (s32)(turns - (turns / 2));
    return true;
  }
#endif
#ifdef HAVE_BPF_MAX_LOOPS
  if (insn->imm == BPF_MAX_LOOPS) {
    if (turns >= 0) insn->imm = (s32)turns;
    return true;
  }
#endif
  return false;
}

void jitcheck_before_bpf_patch_insn_single(struct bpf_prog* prog, u32 offset,
                                           struct bpf_insn* patch, u32 count) {
  bool sets_count = false;
  for (u32 i = 0; i < count; i++) {
    // A patch may repeat the program's own instruction, which only looks like the count.
    if (*(const u64*)&patch[i] != *(const u64*)&prog->insnsi[offset])
      sets_count |= shorten_count(&patch[i]);
  }
  jitcheck_host_note_patch(offset, patch, count, sets_count);
}

void jitcheck_before_bpf_remove_insns(u32 offset, u32 count) {
  jitcheck_host_note_removal(offset, count);
}

// The program is the last of one or two arguments.
void jitcheck_before_bpf_int_jit_compile(struct bpf_prog* first, struct bpf_prog* second) {
  const struct bpf_prog* prog = second ? second : first;
  const unsigned int index = prog->aux->func_idx;
  if (index >= function_count) {
    struct jitcheck_function* more = jitcheck_host_allocate((index + 1) * sizeof(*more), true);
    if (functions) __builtin_memcpy(more, functions, function_count * sizeof(*more));
    jitcheck_host_free(functions);
    functions = more;
    function_count = index + 1;
  }
  glue_current = &functions[index];
  jitcheck_host_note_compiling(index, prog->len);
}

void jitcheck_note_instruction(const struct bpf_prog* prog, const struct bpf_insn* insn,
                               unsigned int start, unsigned int end) {
  const unsigned long position = insn - prog->insnsi;
  if (position >= prog->len) return;
  // An older JIT blinds the program itself, so only now is its length known.
  if (glue_current->slot_count != prog->len) {
    jitcheck_host_free(glue_current->slot_offsets);
    glue_current->slot_offsets = jitcheck_host_allocate((prog->len + 1) * sizeof(u32), true);
    glue_current->slot_count = prog->len;
    glue_current->next_slot = 0;
  }
  glue_record_emission(position, position, start, end);
}

// The JIT calls this once it has finished a function.
void jitcheck_before_bpf_prog_fill_jited_linfo(struct bpf_prog* prog) {
  glue_current->prog = (unsigned long)prog;
}

void jitcheck_describe_program(int descriptor, struct jitcheck_program* program) {
  const struct bpf_prog* whole = glue_object_of(descriptor);
  for (struct jitcheck_function* function = functions; function < functions + function_count;
       function++) {
    // The JIT has told nothing of a function that it has not finished.
    const struct bpf_prog* prog =
        function->prog ? (const void*)function->prog
                       : (whole->aux->func ? whole->aux->func[function - functions] : whole);
    if (!function->prog || function->slot_count != prog->len) {
      jitcheck_host_free(function->slot_offsets);
      function->slot_offsets = NULL;
    }
    function->slots = prog->insnsi;
    function->slot_count = prog->len;
    function->stack_depth = prog->aux->stack_depth;
    glue_report_results(function, prog);
  }
  *program = (struct jitcheck_program){function_count, functions, whole->aux->nr_linfo,
                                       (unsigned long)whole->aux->linfo,
                                       (unsigned long)whole->aux->jited_linfo};
#ifdef HAVE_exception_boundary
  program->exception_callback = (unsigned long)whole->aux->bpf_exception_cb;
#endif
}

// These only name a program for those who look at a running kernel, and take longer than its load.
RETURNS_ZERO(bpf_prog_calc_tag)

void jitcheck_stub_bpf_prog_ksym_set_name(struct bpf_prog* prog) { prog->aux->ksym.name[0] = '?'; }

// No case asks for a random number.
RETURNS_ZERO(bpf_user_rnd_init_once)
