// The concrete word type. Instruction semantics are templates over a word type and use only the
// operators and the functions below, which the solver's Term overloads.
#pragma once

#include <cstdint>
#include <utility>

namespace jitcheck {

using Word = std::uint64_t;

constexpr Word mask_of(unsigned bits) { return bits >= 64 ? ~Word{0} : (Word{1} << bits) - 1; }
constexpr std::int64_t as_signed(Word word) { return static_cast<std::int64_t>(word); }
constexpr Word as_word(std::int64_t number) { return static_cast<Word>(number); }

constexpr Word zero_extend(Word word, unsigned bits) { return word & mask_of(bits); }
constexpr Word sign_extend(Word word, unsigned bits) {
  return as_word(as_signed(word << (64 - bits)) >> (64 - bits));
}
constexpr Word field(Word word, unsigned lowest, unsigned bits) {
  return zero_extend(word >> lowest, bits);
}

// Shifts by 64 or more give what SMT-LIB's do, so that both word types agree.
constexpr Word shift_left(Word word, Word count) { return count < 64 ? word << count : 0; }
constexpr Word shift_right(Word word, Word count) { return count < 64 ? word >> count : 0; }
constexpr Word shift_right_signed(Word word, Word count) {
  return as_word(as_signed(word) >> (count < 64 ? count : 63));
}

// These read and give `bits` bits. Dividing by zero gives zero, in BPF as in A64.
constexpr Word multiply(Word left, Word right, unsigned bits) {
  return zero_extend(left * right, bits);
}
constexpr Word divide_unsigned(Word left, Word right, unsigned bits) {
  const Word divisor = zero_extend(right, bits);
  return divisor == 0 ? 0 : zero_extend(left, bits) / divisor;
}
constexpr Word divide_signed(Word left, Word right, unsigned bits) {
  const std::int64_t divisor = as_signed(sign_extend(right, bits));
  if (divisor == 0) return 0;
  if (divisor == -1) return zero_extend(0 - left, bits);
  return zero_extend(as_word(as_signed(sign_extend(left, bits)) / divisor), bits);
}

constexpr bool equal(Word left, Word right) { return left == right; }
constexpr bool less_unsigned(Word left, Word right) { return left < right; }
constexpr bool less_signed(Word left, Word right) { return as_signed(left) < as_signed(right); }
constexpr Word select(bool condition, Word if_true, Word if_false) {
  return condition ? if_true : if_false;
}

// What comparing two words of type W gives.
template <class W>
using Truth = decltype(equal(std::declval<W>(), std::declval<W>()));

template <class W>
W reverse_bytes(const W& word, unsigned bytes) {
  W reversed = field(word, 0, 8);
  for (unsigned byte = 1; byte < bytes; ++byte) {
    reversed = shift_left(reversed, 8) | field(word, 8 * byte, 8);
  }
  return reversed;
}

constexpr Word round_up(Word word, Word multiple) {
  return (word + multiple - 1) / multiple * multiple;
}

// The addresses from `start` up to, but not including, `start + size`.
struct Range {
  Word start = 0;
  Word size = 0;

  [[nodiscard]] constexpr Word end() const { return start + size; }
  [[nodiscard]] constexpr bool holds(Word address, Word bytes = 1) const {
    return address - start < size && bytes <= size - (address - start);
  }
  [[nodiscard]] constexpr bool overlaps(Word address, Word bytes) const {
    return size != 0 && (address - start < size || start - address < bytes);
  }
};

}  // namespace jitcheck
