// The symbolic executor for the JIT's LLVM IR.
#pragma once

#include <string>

#include "solver/ir/arithmetic.hpp"
#include "solver/ir/looks.hpp"
#include "solver/ir/memory.hpp"
#include "solver/ir/stretch.hpp"

namespace jitcheck::solver::ir {

// Runs the JIT's IR along one path. Undefined behaviour, a WARN or a BUG is a ClaimViolation.
class Executor {
 public:
  Executor(const Program& program, Path& path, Stretch stretch = {});

  // Throws NotUnderstood if there is no such function.
  Term call(std::string_view name, const std::vector<Term>& arguments);

  // Nothing ends the watch. Returns the one before.
  std::optional<Looks> watch(std::optional<Looks> looks) {
    return std::exchange(looks_, std::move(looks));
  }

  // Per-CPU memory is then as Memory::allocate_unread() makes it.
  void leave_percpu_unread() { leaves_percpu_unread_ = true; }

  [[nodiscard]] Memory& memory() { return memory_; }
  // The calls that led to the JIT's latest message.
  [[nodiscard]] const std::string& last_logged_at() const { return last_logged_at_; }
  [[nodiscard]] std::size_t markers_met() const { return markers_met_; }

 private:
  using Values = std::vector<Value>;
  using Arguments = std::span<const Value>;
  struct Frame {
    Frame(const Program& whole, const Function& called);
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame() { program.spare_locals.push_back(std::move(locals)); }

    [[nodiscard]] Arguments arguments() const { return {locals.data(), function.parameters}; }

    const Program& program;
    const Function& function;
    Values locals;  // one that has not been set holds a value of some earlier call
    std::vector<Word> allocations;
  };

  Value run(Frame& frame);
  Value run_or_recall(Word callee, Frame& frame);
  Term run_host(const std::string& name, Arguments arguments);
  void note_choice(Word choice);
  void step(Frame& frame, const Instruction& instruction);
  void make_call(Frame& frame, const Instruction& instruction);
  Term load(Term address, unsigned size, const std::string& place);
  void store(const Frame& frame, const Instruction& instruction);
  void copy(Term to, Term from, Term size, const std::string& place);
  void tell_of_loop(const Frame& frame, const Block& head);
  std::size_t choose_successor(Frame& frame, const Block& block);

  Term used(const Frame& frame, const Instruction& instruction, std::size_t operand);
  static void read_phis(const Frame& frame, std::size_t from, std::size_t to, Values& values);

  // A branch whose sides all come together again having changed nothing needs no fork.
  bool is_idle_branch(Frame& frame, std::size_t block, Values& phis);
  bool is_idle_way(Frame& frame, std::size_t from, std::size_t to, std::size_t join,
                   std::optional<Values>& phis, unsigned& budget);
  bool step_idly(Frame& frame, const Instruction& instruction);

  const Program& program_;
  Path& path_;
  Stretch stretch_;
  Memory memory_;
  std::optional<Looks> looks_;
  std::vector<const Instruction*> calls_;
  std::vector<Word> choices_;  // of the branches on unknown values
  std::uint64_t steps_ = 0;
  std::size_t images_ = 0;
  bool leaves_percpu_unread_ = false;
  std::optional<Term> pending_words_;  // from a marker that is about to be counted
  std::size_t markers_met_ = 0;
  std::string last_logged_at_;
};

}  // namespace jitcheck::solver::ir
