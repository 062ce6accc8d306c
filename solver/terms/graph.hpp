// What terms are made of. A term is known bit by bit, so that a field taken out of an encoded word
// is the very term that went in; and sums are kept in a normal form, so that SP - size + size is
// SP.
#pragma once

#include <array>
#include <bitset>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "solver/terms/term.hpp"

namespace jitcheck::solver {

enum class Operation : std::uint8_t {
  variable,
  bit_and,
  bit_or,
  bit_xor,
  add,
  subtract,
  multiply,
  divide_unsigned,
  divide_signed,
  shift_left,
  shift_right,
  shift_right_signed,
  select,
  equal,
  less_unsigned,
  less_signed,
  sign_extend,  // only as a key of the memo
};

// What a term is a function of.
struct Dependence {
  enum Kind : std::uint8_t {
    input = 1,
    stretch = 2,  // see solver/ir/stretch.hpp
    slot_stretch = 4,
    placement = 8,  // moves an object as a stretch does, but the JIT may loop over its address
  };
  using Variables = std::bitset<256>;  // a bit each, by index modulo that
  Variables variables;
  std::uint8_t kinds = 0;

  void add(const Dependence& other) {
    variables |= other.variables;
    kinds |= other.kinds;
  }
};

// A variable, or an operation on the low `width` bits of its operands.
struct Source {
  Operation operation = Operation::variable;
  unsigned width = 64;
  std::array<Term, 3> operands;
  Dependence dependence;
  std::string name;
  std::size_t variable = 0;  // its index in an Assignment

  [[nodiscard]] bool compares() const { return operation >= Operation::equal; }
};

// 0, 1, or one bit of a source. Its lowest bit negates it.
using Bit = std::uint32_t;
using Bits = std::array<Bit, 64>;

constexpr Bit bit_of(std::size_t source, unsigned position) {
  return static_cast<Bit>(((source * 64) + position + 1) * 2);
}
constexpr std::size_t source_of(Bit bit) { return ((bit / 2) - 1) / 64; }
constexpr unsigned position_of(Bit bit) { return ((bit / 2) - 1) % 64; }

// Neighbouring bits of a term that are a constant, a slice of a source, or copies of one bit.
struct BitRange {
  unsigned position = 0;
  unsigned length = 0;
  Bit first = 0;
  bool repeats = true;
};

// A constant plus multiples of terms that are no sums, modulo 2^64.
struct Sum {
  Word constant = 0;
  std::map<std::size_t, Word> multiples;  // by Node::index
};

class Graph;

struct Node {
  Graph* graph = nullptr;
  std::size_t index = 0;
  Bits bits{};
  std::vector<BitRange> ranges;
  Dependence dependence;
  Sum sum;
  std::int64_t least = 0;  // bounds of its value, taken as signed
  std::int64_t most = 0;
};

// A value for each variable; those past its end are zero.
using Assignment = std::vector<Word>;

// Owns the terms of one proof.
class Graph {
 public:
  // The same name gives the same term.
  Term variable(const std::string& name, unsigned width, Dependence::Kind kind = Dependence::input);
  // The input whose name is the stem and then the number. Each path asks for hundreds of these, so
  // the name is spelt out only once.
  Term numbered_variable(const std::string& stem, std::size_t number, unsigned width);

  [[nodiscard]] Term term_of(const Source& variable) const {
    return variable_terms_[variable.variable];
  }

  // `sum` says what it adds up to, if the caller knows.
  Term from_bits(const Bits& bits, const Sum* sum = nullptr);
  // The bits of the result, zero-extended.
  Bits apply(Operation operation, unsigned width, Term first, Term second, Term third = 0);

  // Paths are explored by running again, which must give the same terms, and quickly.
  template <class Compute>
  Term memoized(Operation operation, Term first, Term second, Term third, Compute compute) {
    const Key key{operation, 0, {first, second, third}};
    auto& [recent_key, recent] = recent_results_[Hash()(key) >> (64 - kRecentBits)];
    if (recent_key == key) return recent;
    const auto known = results_.find(key);
    recent =
        known != results_.end() ? known->second : results_.emplace(key, compute()).first->second;
    recent_key = key;
    return recent;
  }

  // No two graphs of a process have the same.
  [[nodiscard]] std::size_t serial() const { return serial_; }

  [[nodiscard]] const Source& source(std::size_t index) const { return sources_[index]; }
  [[nodiscard]] const Node& node(std::size_t index) const { return nodes_[index]; }
  [[nodiscard]] std::size_t source_count() const { return sources_.size(); }
  [[nodiscard]] const std::map<std::string, std::size_t>& variables() const { return variables_; }

  // Set by the path being explored. It may answer with an earlier term that is equal on that path.
  std::function<Term(Operation, unsigned bits, Term left, Term right, Term result)> share_product;

 private:
  struct Key {
    Operation operation = Operation::variable;
    unsigned width = 0;
    std::array<Term, 3> operands;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const;
    std::size_t operator()(const Bits& bits) const;
  };

  [[nodiscard]] Bits bits_of_source(std::size_t index) const;

  std::deque<Source> sources_;
  std::deque<Node> nodes_;
  std::map<std::string, std::size_t> variables_;  // their sources
  std::vector<Term> variable_terms_;              // by Source::variable
  // By width and stem, and then by number. A constant stands for one that has not been asked for.
  std::array<std::unordered_map<std::string, std::vector<Term>>, 65> numbered_;
  std::unordered_map<Key, std::size_t, Hash> sources_by_key_;
  std::unordered_map<Bits, const Node*, Hash> nodes_by_bits_;
  std::unordered_map<Key, Term, Hash> results_;
  // One path asks for much the same as the last, and a flat table is far quicker than that map.
  static constexpr unsigned kRecentBits = 12;
  std::vector<std::pair<Key, Term>> recent_results_{std::size_t{1} << kRecentBits};
  static inline std::size_t graph_count = 0;
  std::size_t serial_ = ++graph_count;
};

Bits bits_of(Term term);
inline Bit literal_of(Condition condition) {
  const Term bit = condition.bit();
  return bit.is_constant() ? static_cast<Bit>(bit.constant()) : bit.node()->bits[0];
}
inline Dependence dependence_of(Term term) {
  return term.is_constant() ? Dependence{} : term.node()->dependence;
}

}  // namespace jitcheck::solver
