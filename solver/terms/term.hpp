// The symbolic word type: the operations of support/word.hpp, on values that may be unknown.
#pragma once

#include <concepts>
#include <cstdint>

#include "support/word.hpp"

namespace jitcheck::solver {

struct Node;

// 64 bits. Equal terms are the same node, so == means "the same for every input, visibly".
class Term {
 public:
  Term(Word constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  static Term of(const Node* node) {
    Term term;
    term.node_ = node;
    return term;
  }

  [[nodiscard]] bool is_constant() const { return node_ == nullptr; }
  [[nodiscard]] Word constant() const { return constant_; }
  [[nodiscard]] const Node* node() const { return node_; }
  bool operator==(const Term&) const = default;

 private:
  Word constant_;
  const Node* node_ = nullptr;
};

// A term that is 0 or 1.
class Condition {
 public:
  template <std::same_as<bool> Bool>
  Condition(Bool truth) : bit_(truth ? 1 : 0) {}  // NOLINT(google-explicit-constructor)
  static Condition from_bit(Term bit) {
    Condition condition = false;
    condition.bit_ = bit;
    return condition;
  }

  [[nodiscard]] Term bit() const { return bit_; }
  [[nodiscard]] bool is_same_as(Condition other) const { return bit_ == other.bit_; }
  [[nodiscard]] bool is_surely(bool truth) const { return bit_ == Term(truth ? 1 : 0); }

 private:
  Term bit_;
};

// The operations below, where an operand is not a constant. Most of what a JIT computes is
// constant, so that case is inline.
namespace symbolic {
Term bit_and(Term left, Term right);
Term bit_or(Term left, Term right);
Term bit_xor(Term left, Term right);
Term add(Term left, Term right);
Term subtract(Term left, Term right);
Term shift_left(Term term, Term count);
Term shift_right(Term term, Term count);
Term shift_right_signed(Term term, Term count);
Term sign_extend(Term term, unsigned bits);
Term equal(Term left, Term right);
Term less_unsigned(Term left, Term right);
Term less_signed(Term left, Term right);
}  // namespace symbolic

inline bool are_constant(Term left, Term right) {
  return left.is_constant() && right.is_constant();
}

inline Term operator&(Term left, Term right) {
  return are_constant(left, right) ? left.constant() & right.constant()
                                   : symbolic::bit_and(left, right);
}
inline Term operator|(Term left, Term right) {
  return are_constant(left, right) ? left.constant() | right.constant()
                                   : symbolic::bit_or(left, right);
}
inline Term operator^(Term left, Term right) {
  return are_constant(left, right) ? left.constant() ^ right.constant()
                                   : symbolic::bit_xor(left, right);
}
inline Term operator+(Term left, Term right) {
  return are_constant(left, right) ? left.constant() + right.constant()
                                   : symbolic::add(left, right);
}
inline Term operator-(Term left, Term right) {
  return are_constant(left, right) ? left.constant() - right.constant()
                                   : symbolic::subtract(left, right);
}
inline Term operator~(Term term) { return term ^ ~Word{0}; }

inline Term shift_left(Term term, Term count) {
  return are_constant(term, count) ? jitcheck::shift_left(term.constant(), count.constant())
                                   : symbolic::shift_left(term, count);
}
inline Term shift_right(Term term, Term count) {
  return are_constant(term, count) ? jitcheck::shift_right(term.constant(), count.constant())
                                   : symbolic::shift_right(term, count);
}
inline Term shift_right_signed(Term term, Term count) {
  return are_constant(term, count) ? jitcheck::shift_right_signed(term.constant(), count.constant())
                                   : symbolic::shift_right_signed(term, count);
}
inline Term sign_extend(Term term, unsigned bits) {
  if (bits == 64) return term;
  return term.is_constant() ? jitcheck::sign_extend(term.constant(), bits)
                            : symbolic::sign_extend(term, bits);
}
inline Term zero_extend(Term term, unsigned bits) { return term & mask_of(bits); }
inline Term field(Term term, unsigned lowest, unsigned bits) {
  return zero_extend(shift_right(term, lowest), bits);
}

Term multiply(Term left, Term right, unsigned bits);
Term divide_unsigned(Term left, Term right, unsigned bits);
Term divide_signed(Term left, Term right, unsigned bits);

inline Condition equal(Term left, Term right) {
  return left == right || are_constant(left, right)
             ? left == right
             : Condition::from_bit(symbolic::equal(left, right));
}
inline Condition less_unsigned(Term left, Term right) {
  return are_constant(left, right) ? left.constant() < right.constant()
                                   : Condition::from_bit(symbolic::less_unsigned(left, right));
}
inline Condition less_signed(Term left, Term right) {
  return are_constant(left, right) ? jitcheck::less_signed(left.constant(), right.constant())
                                   : Condition::from_bit(symbolic::less_signed(left, right));
}
Term select(Condition condition, Term if_true, Term if_false);

inline Condition operator!(Condition condition) { return Condition::from_bit(condition.bit() ^ 1); }
inline Condition operator&&(Condition left, Condition right) {
  return Condition::from_bit(left.bit() & right.bit());
}
inline Condition operator||(Condition left, Condition right) {
  return Condition::from_bit(left.bit() | right.bit());
}
inline Condition operator!=(Condition left, Condition right) {
  return Condition::from_bit(left.bit() ^ right.bit());
}
inline Condition operator==(Condition left, Condition right) { return !(left != right); }

// Signed, and with both ends included.
inline Condition between(Term least, Term term, Term most) {
  return !less_signed(term, least) && !less_signed(most, term);
}

}  // namespace jitcheck::solver
