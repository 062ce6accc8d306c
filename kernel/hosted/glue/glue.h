// What the glue's files share. They are compiled as one, as each spends a second on the headers.
//
// A function jitcheck_stub_NAME takes the place of NAME, even where a header defines NAME inline.
// Each parameter gets the call's next argument of the same type, or zero, so that one stub fits all
// the signatures that NAME has had.
// A function jitcheck_before_NAME gets its arguments in the same way, and is called first.
#pragma once

#include <linux/bpf.h>
#include <linux/filter.h>

#include "abi.h"

// Marks a stub that does all that its original does for the JIT, so that any use of it is tested.
// A change in the use of any other stub is NOT CHECKED.
#define EXACT __attribute__((section("jitcheck_exact")))

#define GLUE_PROGRAM_HASH 0xd9421881
#define GLUE_CALLBACK_HASH 0x6a5e03c7
#define GLUE_OPERATION_HASH 0x3c71b0e5

extern struct jitcheck_machine glue_machine;
// Counts an allocation or another service that can fail, and says whether this one is to.
bool glue_is_due_to_fail(void);

// The function that is being compiled.
extern struct jitcheck_function* glue_current;

// Where a slot of the program as it was given lies, now that blinding may have moved it.
static inline unsigned int glue_slot_now(const struct bpf_prog* prog, unsigned int slot) {
  if (!prog->aux->linfo) return slot;
  return slot < prog->aux->nr_linfo ? prog->aux->linfo[slot].insn_off : prog->len;
}

// The IR pass in ir/emitter_calls.cpp calls this after the JIT has compiled `insn` of `prog` into
// the words from index `start` to index `end`.
void jitcheck_note_instruction(const struct bpf_prog* prog, const struct bpf_insn* insn,
                               unsigned int start, unsigned int end);

// Records that the code of `slot` has been emitted up to the word index `end`. A slot without code
// has the offset of the next, and code between two slots belongs to the later one. `position` is
// the instruction's index after blinding; it increases within one pass of the JIT.
static inline void glue_record_emission(unsigned int slot, unsigned int position,
                                        unsigned int start, unsigned int end) {
  struct jitcheck_function* function = glue_current;
  // A call that emits nothing may belong to a pass that only analyses. It counts only for a program
  // that has no code at all, such as a lone exit.
  if (start == end) {
    if (function->next_slot == 0) function->emitted_bytes = end * sizeof(u32);
    return;
  }
  const bool starts_pass = function->next_slot == 0 || position <= function->last_position;
  function->last_position = position;
  if (starts_pass) {
    function->next_slot = 0;
    function->emitted_bytes = start * sizeof(u32);
  }
  while (function->next_slot <= slot)
    function->slot_offsets[function->next_slot++] = function->emitted_bytes;
  function->emitted_bytes = end * sizeof(u32);
}

static inline void glue_report_results(struct jitcheck_function* function,
                                       const struct bpf_prog* prog) {
  while (function->slot_offsets && function->next_slot <= function->slot_count)
    function->slot_offsets[function->next_slot++] = function->emitted_bytes;
  function->prog = (unsigned long)prog;
  function->entry = (unsigned long)prog->bpf_func;
  function->length = prog->jited_len;
  function->fault_table = (unsigned long)prog->aux->extable;
#ifdef HAVE_jits_use_priv_stack
  if (prog->aux->priv_stack_ptr)
    function->private_stack =
        (unsigned long)prog->aux->priv_stack_ptr + glue_machine.this_cpu_offset;
#endif
}

// As a btf_func_model has them. It has no branches, so that the prover forks only where the JIT
// tells types apart.
static inline u8 glue_flags_of(const struct jitcheck_type* type) {
  u8 flags = 0;
#ifdef BTF_FMODEL_SIGNED_ARG
  flags |= type->is_signed * BTF_FMODEL_SIGNED_ARG;
#endif
#ifdef BTF_FMODEL_ARENA_ARG
  flags |= type->is_arena * BTF_FMODEL_ARENA_ARG;
  flags |= type->is_nullable * BTF_FMODEL_NULLABLE_ARG;
#endif
  return flags;
}
