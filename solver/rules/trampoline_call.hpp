// The symbolic state of one call that goes through a trampoline.
#pragma once

#include <map>

#include "bpf/case/attachments/attachments.hpp"
#include "kernel/hosted/machine_code.hpp"
#include "solver/cpu.hpp"

namespace jitcheck::solver {

// The stack is at a fixed address, and all values are unknown.
class TrampolineCall : Bus {
 public:
  // Runs the compiler's own caller up to its call, which shows where each argument goes.
  TrampolineCall(Path& path, const host::MachineCode& targets, const bpf::Attachments& attachments);

  RegisterFile registers;
  std::vector<Term> passed;  // by word

  Departure run(const Code& code, std::size_t first) {
    return run_code(path_, registers, *this, code, first, {0, code.words.size()});
  }
  // Changes all that a C function may.
  void return_from_function(Term result);

  [[nodiscard]] Term at_call(unsigned reg) const { return at_call_[reg]; }
  Word stack_pointer() { return path_.choose(registers.get(arm64::kStackPointer)); }
  Term stack_word(Word address);
  void set_stack_word(Word address, Term value) { stack_.insert_or_assign(address, value); }
  // What a function that is called now finds as that word of its arguments.
  Term argument(std::size_t word);
  // As such a function may.
  void spoil_stack_arguments();

 private:
  Term load(Term address, arm64::Access access) override;
  void store(Term address, arm64::Access access, Term value) override;
  void end_instruction(Term sp_before, Term sp_after) override;
  Word stack_address(Term address, unsigned size);
  void find_arguments();

  struct Place {
    bool is_on_stack = false;
    Word number = 0;  // of its register, or its offset from SP
  };

  Path& path_;
  std::array<Term, arm64::kRegisterCount> at_call_;
  std::vector<Place> places_;
  std::map<Word, Term> stack_;
  Word lowest_access_ = ~Word{0};  // of this instruction
  Word callers_frame_ = ~Word{0};
};

}  // namespace jitcheck::solver
