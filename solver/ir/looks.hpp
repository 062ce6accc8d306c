// Sees when the JIT, while it deals with one instruction, looks at another.
//
// A *scan* is a loop that counts from one end of the program to the other. The innermost scan's
// counter is the current instruction, and a read of any other is a *look*. That needs no name from
// the JIT, and holds in an earlier pass of analysis too.
#pragma once

#include <functional>

#include "solver/ir/memory.hpp"
#include "support/random.hpp"

namespace jitcheck::solver::ir {

struct Look {
  std::size_t current = 0, seen = 0;  // slots
  bool reads_number = false;  // the offset or the immediate, and not only the first two bytes
};

// The eight bytes that a look finds. Nothing leaves it those of the program.
using View = std::function<std::optional<Term>(const Look&)>;

class Looks {
 public:
  // `subject` is the slot whose looks must not be missed.
  Looks(Range slots, std::size_t subject, View view)
      : slots_(slots), subject_(subject), view_(std::move(view)) {}

  // The JIT gets a copy of the slots.
  void follow_copy(Word to, Range from);
  // `depth` counts the calls under way. Returns whether the loop is a scan.
  bool pass_loop_head(std::size_t depth, const Block& head, Word counter, Word bound, bool goes_on);
  void leave(std::size_t depth);
  // Of a branch on an unknown value.
  void note_choice(Word choice) {
    if (current() == subject_) choices_ = scramble(choices_, choice);
  }
  // A digest of those that the JIT has taken for the subject.
  [[nodiscard]] Word choices() const { return choices_; }
  [[nodiscard]] bool has_looked_from_subject() const { return has_looked_from_subject_; }

  [[nodiscard]] bool is_in_program(Term address) const {
    return address.is_constant() && slots_.holds(address.constant());
  }
  [[nodiscard]] bool is_look(const Memory& memory, Word address) const;
  // What the JIT finds there, if it is not what memory has. The bytes lie in one slot.
  std::optional<Term> read(const Memory& memory, Word address, unsigned size,
                           const std::string& place);

 private:
  struct Loop {
    std::size_t depth;
    const Block* head;
    bool is_scan;
    Word counter;
  };

  [[nodiscard]] std::optional<Word> current() const;

  Range slots_;
  std::size_t subject_;
  View view_;
  std::vector<Loop> loops_;
  Word choices_ = 0;
  bool has_looked_from_subject_ = false;
};

}  // namespace jitcheck::solver::ir
