// Runs the JIT symbolically, from the same entry as the hosted JIT.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "bpf/isa/encoding.hpp"
#include "bpf/reference/lowering.hpp"
#include "solver/ir/executor.hpp"
#include "solver/ir/program.hpp"
#include "solver/ir/stretch.hpp"
#include "solver/path.hpp"

namespace jitcheck::solver {

// Bounds how far a jump over some slots can go. Every compilation checks it.
constexpr Word kMostWordsForASlot = 64;

// A bpf::Slot whose fields may be unknown.
struct Slot {
  Term opcode, dst, src, off, imm;

  // As it lies in memory.
  [[nodiscard]] Term bytes() const {
    return opcode | shift_left(dst, 8) | shift_left(src, 12) |
           shift_left(zero_extend(off, 16), 16) | shift_left(imm, 32);
  }
};

Slot slot_for(const bpf::Slot& slot);
Slot slot_for(const bpf::Instruction& instruction);

// A bpf::CType whose fields may be unknown.
struct CType {
  Term size = sizeof(Word);
  Condition is_signed = false, is_arena = false, is_nullable = false;
};

struct Kfunc {
  Term imm;  // of its call
  CType result;
  std::vector<CType> arguments;
  Term argument_count;  // it takes only that many of them
};

struct Arena {
  Term kernel = bpf::Machine().kernel_arena;
  Term user = bpf::Machine().user_arena;
};

struct FunctionSource {
  std::vector<Slot> slots;
  Term stack_depth = 0;
  Condition tail_call_reachable = false;
  std::map<std::size_t, Word> markers;  // the words of the slots that stretch it
  bpf::Traits traits;
  Term incoming_arguments = 0, outgoing_arguments = 0;  // on the stack
  std::vector<Kfunc> kfuncs;
  Arena arena;  // that of a program's first function counts
  std::vector<std::uint32_t> indirect_targets;
  // If there is a view, it decides what the JIT finds when it looks from one slot to another.
  ir::View view;
  // In place of a view: it finds zeros, as in the second half of a wide instruction, which nothing
  // is fused with.
  bool hides_neighbours = false;
  std::size_t subject = 0;
  // Without it, Code has no private stack, and the path need not fork for each size of one.
  bool wants_private_stack = true;
};

// A main function that only calls that one, which must come next.
FunctionSource caller_of(const FunctionSource& subprogram);

// A function's code. Words are counted from the start of its image, leaving out any stretch.
struct Code {
  std::vector<Term> words;
  std::vector<std::size_t> starts;  // of each slot, and then of the epilogue
  std::size_t entry = 0;
  Term image;
  Term prog;
  Range private_stack;               // without its guards
  std::map<std::size_t, Term> gaps;  // the further words that lie before a word

  [[nodiscard]] Term address_of(std::size_t word) const;
  [[nodiscard]] bool is_constant() const;
  // The words of those slots.
  [[nodiscard]] Range words_of(std::size_t slot, std::size_t count = 1) const {
    return {starts[slot], starts[slot + count] - starts[slot]};
  }
  // The code of that slot has a return of its own.
  [[nodiscard]] bool returns_in(std::size_t slot) const;
};

struct Compilation {
  std::vector<Code> functions;  // none if the JIT refuses
  std::string refused_at;
  std::shared_ptr<const ir::Executor> executor;  // with the memory that the JIT has left
  // As ir::Looks has them, if there is a view or the neighbours are hidden.
  Word choices = 0;
  bool has_looked_from_subject = false;
};

// What a CPU has is unknown, so that a path forks where a JIT asks.
inline Condition has_vhe(Path& path) { return path.flag("vhe"); }
inline Condition has_sb(Path& path) { return path.flag("sb"); }
inline Condition has_lrcpc2(Path& path) { return path.flag("lrcpc2"); }
inline Condition has_lrcpc(Path& path) { return path.flag("lrcpc") || has_lrcpc2(path); }
inline Condition has_other_capabilities(Path& path) { return path.flag("other_capabilities"); }

// Tells the glue of such a CPU, before anything else is called.
void set_machine(ir::Executor& executor, Path& path, const Arena& arena, bool lse = true);

Compilation compile(const ir::Program& jit, Path& path,
                    const std::vector<FunctionSource>& functions, bool lse = true,
                    const ir::Stretch& stretch = {},
                    const std::function<void(ir::Executor&)>& prepare = {});

}  // namespace jitcheck::solver
