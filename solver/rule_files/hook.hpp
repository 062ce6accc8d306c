// Puts the C of rule files into a copy of the JIT. A rule's code goes into build_insn(), just
// before its switch, so that it has the JIT's own macros and variables. It runs only where the
// prover asks.
#pragma once

#include "kernel/source/sources.hpp"
#include "solver/ir/executor.hpp"
#include "solver/rule_files/rule_file.hpp"

namespace jitcheck::solver {

// Throws InputError if the JIT has no such place.
tree::Sources with_rules(tree::Sources sources, std::span<const RuleFile> files);

// The other side of that: one rule's C, in an executor that runs the edited JIT.
class Hook {
 public:
  // `number` is the file's place among those that were put in. Each name has a value.
  Hook(ir::Executor& executor, std::size_t number, const RuleFile& file,
       const std::map<std::string, Term>& values);

  Condition when();
  Term term(const std::string& code);
  // The rule then emits the code for these slots.
  void take_over(Range slots);

 private:
  ir::Executor& executor_;
  std::size_t number_;
  const RuleFile& file_;
};

}  // namespace jitcheck::solver
