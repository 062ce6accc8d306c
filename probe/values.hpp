// From a variable's type and pieces to the numbers that an expression stands for.
#pragma once

#include "probe/dwarf/location.hpp"
#include "probe/dwarf/types.hpp"
#include "probe/expression.hpp"

namespace jitcheck::probe {

// One number or string to read.
struct Fetch {
  std::string name;
  Type type;
  Formula word;       // that holds it; for a string, its address
  unsigned size = 0;  // in bytes, of the part of the word that counts
  unsigned shift = 0, bits = 0;
  bool is_string = false;
  std::optional<Unavailable> lack;

  [[nodiscard]] bool is_part_of_word() const { return bits != size * 8; }
  [[nodiscard]] Formula value() const {
    return word.with(Formula::Op::shift_right, shift).narrowed(bits, type.is_signed());
  }
};

constexpr std::size_t kMostFetches = 128;  // as kprobe_events allows

// A struct or an array gives one for each number in it, up to kMostFetches and one more. Throws
// InputError if the expression does not fit the type.
std::vector<Fetch> fetches_for(const Expression& expression, const Type& type,
                               std::vector<Piece> pieces);

}  // namespace jitcheck::probe
