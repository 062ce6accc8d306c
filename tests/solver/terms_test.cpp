// Terms are simplified as they are built, so a wrong simplification could give a false proof.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "generators/edges.hpp"
#include "solver/path.hpp"
#include "tests/harness/property.hpp"

namespace jitcheck {
namespace {

using namespace solver;

constexpr unsigned kOperations = 18;

template <class W>
W operate(unsigned operation, const W& left, const W& right, const W& third, unsigned number) {
  const unsigned bits = number % 2 == 0 ? 64 : 32;
  switch (operation) {
    case 0: return left + right;
    case 1: return left - right;
    case 2: return left & right;
    case 3: return left | right;
    case 4: return left ^ right;
    case 5: return shift_left(left, W(number));
    case 6: return shift_right(left, W(number));
    case 7: return shift_right_signed(left, W(number));
    case 8:
      return shift_left(left, right & 127) ^ shift_right_signed(third, right & 127) ^
             shift_right(right, left & 127);
    case 9: return sign_extend(left, number + 1);
    case 10: return zero_extend(left, number + 1);
    case 11: return select(equal(left, right), third, W(1));
    case 12: return select(less_unsigned(left, right), third, right);
    case 13: return select(less_signed(left, right), W(number), third);
    case 14: return left + W(number) - right + third;
    case 15: return multiply(left, right, bits);
    case 16: return divide_unsigned(left, right, bits);
    default: return divide_signed(left, right, bits);
  }
}

// Random expressions, each as a term and as the number that it should give.
struct Expressions {
  Expressions(Random& random, std::size_t count) {
    for (const char* name : {"a", "b", "c"}) {
      const unsigned width = random.pick(std::array{1, 4, 10, 16, 32, 63, 64});
      terms.push_back(graph.variable(name, width));
      values.push_back(zero_extend(generators::edge_value(random), width));
    }
    assignment = values;
    for (int constants = 0; constants < 2; ++constants)
      terms.emplace_back(values.emplace_back(generators::edge_value(random)));
    while (terms.size() < count) {
      const auto operation = static_cast<unsigned>(random.below(kOperations));
      const auto number = static_cast<unsigned>(random.below(64));
      const std::array at{random.below(terms.size()), random.below(terms.size()),
                          random.below(terms.size())};
      terms.push_back(operate(operation, terms[at[0]], terms[at[1]], terms[at[2]], number));
      values.push_back(operate(operation, values[at[0]], values[at[1]], values[at[2]], number));
    }
  }
  Graph graph;
  std::vector<Term> terms;
  std::vector<Word> values;
  Assignment assignment;
};

TEST(Terms, GiveWhatWordsGive) {
  EXPECT_TRUE(tests::holds(20'000, [] {
    Random random = tests::any_random();
    const Expressions made(random, 40);
    const Model model(made.graph, made.assignment);
    for (std::size_t index = 0; index < made.terms.size(); ++index)
      RC_ASSERT(model(made.terms[index]) == made.values[index]);
  }));
}

TEST(Terms, MeanTheSameToZ3) {
  EXPECT_TRUE(tests::holds(300, [] {
    Random random = tests::any_random();
    const Expressions made(random, 25);
    Condition differs = false;
    std::vector<Condition> query;
    for (std::size_t index = 0; index < made.terms.size(); ++index) {
      const Condition is_equal = equal(made.terms[index], made.values[index]);
      if (index < made.assignment.size()) query.push_back(is_equal);
      differs = differs || !is_equal;
    }
    Smt smt(made.graph, Seconds(600), {});
    RC_ASSERT(std::holds_alternative<Model>(smt.solve(query, "", {})));
    query.push_back(differs);
    RC_ASSERT(std::holds_alternative<Smt::Core>(smt.solve(query, "", {})));
  }));
}

}  // namespace
}  // namespace jitcheck
