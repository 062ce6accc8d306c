// Evaluates a DWARF location expression into a formula.
#pragma once

#include "probe/dwarf/binary.hpp"
#include "probe/formula.hpp"

namespace jitcheck::probe {

// The expression is right, but its value cannot be had at this address.
struct Unavailable {
  std::string why = "is optimized away";
};

// Where some of an object's bits are.
struct Piece {
  static constexpr Word kAllBits = Word{1} << 62;
  enum class Kind : std::uint8_t { missing, memory, value };
  Kind kind = Kind::missing;
  Formula formula;  // the address or the value
  Word bits = kAllBits;
  Unavailable lack;
};

// An address in a function that is not inlined.
struct Frame {
  const Binary& binary;
  Die function;
  Word address = 0;
  Word prologue_end = 0;
};

// The variable's pieces, lowest first.
std::vector<Piece> locate(const Die& variable, const Frame& frame);

// It has one place in the function's own frame, and so is not there until the prologue has run.
bool is_stored_by_prologue(const Die& parameter, const Die& function);

}  // namespace jitcheck::probe
