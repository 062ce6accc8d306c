// Plain statements in a row, run on unknown values, and the claim that other code does the same.
#pragma once

#include "solver/pieces/relation.hpp"
#include "solver/pieces/shared_memory.hpp"
#include "solver/pieces/statement.hpp"

namespace jitcheck::solver {

// What BPF statements have done, from the state in which the CPU starts.
class BpfRun {
 public:
  BpfRun(Path& path, Relation& relation, SharedMemory& memory, const MemorySide* model = nullptr)
      : memory(path, memory, model), path_(path), relation_(relation) {}

  // From that slot, until control leaves the statements or goes back.
  void run(std::span<const Statement> statements, std::size_t slot, const Arena& arena);
  // What that cell of the relation's registers should hold now.
  [[nodiscard]] Term value_in(std::size_t cell) const;
  [[nodiscard]] bool has_written(std::size_t cell) const { return written_.contains(cell); }

  // It forks for the divisors 0 and -1. A guard has other code for those, which the solver cannot
  // compare with a divider in time.
  bool splits_divisors = false;
  MemorySide memory;
  std::size_t exit = 0;  // the slot that comes next

 private:
  Term get(Term reg) { return value_in(relation_.cell_of(reg)); }
  Term second_operand(const Statement& statement);
  Term compute(const bpf::Form& form, Term dst, Term operand);
  std::size_t step(const Statement& statement, const Arena& arena);

  Path& path_;
  Relation& relation_;
  std::map<std::size_t, Term> written_;  // by cell
};

class Sequence {
 public:
  enum class Against : std::uint8_t { code, statements };

  // Runs the statements from that slot. The relation must have been entered.
  Sequence(Path& path, Relation& relation, std::span<const Statement> statements, std::size_t slot,
           Against against, const Arena& arena = {});

  // `next` is the address of the code for the slot that comes next.
  void require_of_code(const Code& code, Range words, Term next, const Leeway& leeway);
  // They end at the same slot, and number the other slots at which they leave alike.
  void require_of_statements(std::span<const Statement> others, const Leeway& leeway);

  [[nodiscard]] const BpfRun& source() const { return source_; }
  [[nodiscard]] const SharedMemory& memory() const { return memory_; }
  [[nodiscard]] const Relation& relation() const { return relation_; }

 private:
  void require_same_state(const std::function<Term(std::size_t)>& value_in, MemorySide& memory,
                          const Leeway& leeway);

  Path& path_;
  Relation& relation_;
  Arena arena_;
  std::size_t end_;
  SharedMemory memory_;
  BpfRun source_;
};

}  // namespace jitcheck::solver
