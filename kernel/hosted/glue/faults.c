// Stands where the kernel's fault handler does: finds the entry, and calls the tree's own handler.
#include <asm/extable.h>
#include <asm/ptrace.h>
#ifdef HAVE_ex_handler_bpf
#include <asm/asm-extable.h>
#endif

#include "glue.h"

// By bisection, as in the kernel, so that a table that is out of order misses entries here too.
static const struct exception_table_entry* find_fault_entry(const struct bpf_prog_aux* aux,
                                                            unsigned long pc) {
  unsigned int first = 0;
  unsigned int end = aux->extable ? aux->num_exentries : 0;
  while (first < end) {
    const unsigned int middle = first + ((end - first) / 2);
    const struct exception_table_entry* entry = &aux->extable[middle];
    const unsigned long address = (unsigned long)&entry->insn + entry->insn;
    if (address == pc) return entry;
    if (address < pc) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  return NULL;
}

static bool call_handler(const struct exception_table_entry* entry, struct pt_regs* state) {
#ifdef HAVE_ex_handler_bpf
  return entry->type == EX_TYPE_BPF && ex_handler_bpf(entry, state);
#else
  return arm64_bpf_fixup_exception(entry, state);
#endif
}

static struct jitcheck_fault_report* fault_report;

void jitcheck_stub_bpf_prog_report_arena_violation(bool is_write, unsigned long address,
                                                   unsigned long pc) {
  jitcheck_host_note_fault_report();
  fault_report->count++;
  fault_report->is_write = is_write;
  fault_report->address = address;
  fault_report->pc = pc;
}

unsigned long jitcheck_handle_fault(unsigned long prog, struct jitcheck_registers* registers,
                                    struct jitcheck_fault_report* report) {
  fault_report = report;
  const struct exception_table_entry* entry =
      find_fault_entry(((struct bpf_prog*)prog)->aux, registers->pc);
  struct pt_regs state = {};
  __builtin_memcpy(&state.user_regs, registers, sizeof(*registers));
  if (!entry || !call_handler(entry, &state)) return 0;
  __builtin_memcpy(registers, &state.user_regs, sizeof(*registers));
  return (unsigned long)entry;
}
