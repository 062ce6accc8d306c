// A path that is missed, or an answer that is kept for the wrong one, would give a false proof.
#include "solver/path.hpp"

#include <gtest/gtest.h>

#include <set>

namespace jitcheck::solver {
namespace {

TEST(Paths, EachPossibleOneIsTakenOnce) {
  Graph graph;
  Smt smt(graph, Seconds(600), {});
  std::multiset<Word> seen;
  explore(graph, smt, [&](Path& path) {
    const Term number = path.variable("number", 32);
    path.assume(less_unsigned(number, 100));
    seen.insert(path.decide(less_unsigned(number, 3)) ? path.choose(number)
                                                      : 3 + path.choose(shift_right(number, 6)));
  });
  EXPECT_EQ(seen, (std::multiset<Word>{0, 1, 2, 3, 4}));
}

TEST(Paths, AssumptionsThatCannotHoldAreAnError) {
  Graph graph;
  Smt smt(graph, Seconds(600), {});
  const auto rule = [](Path& path) {
    path.assume(less_unsigned(path.variable("number", 32), 3));
    path.assume(equal(path.variable("number", 32), 7));
  };
  EXPECT_THROW(explore(graph, smt, rule), NotUnderstood);
}

TEST(Paths, ARuleThatForksOnSomethingElseWhenItIsRunAgainIsAnError) {
  Graph graph;
  Smt smt(graph, Seconds(600), {});
  Word limit = 3;
  const auto rule = [&](Path& path) {
    path.decide(less_unsigned(path.variable("number", 32), limit++));
  };
  EXPECT_THROW(explore(graph, smt, rule), ToolError);
}

TEST(Paths, SharedWorkIsDoneOnceForEachWayThroughIt) {
  Graph graph;
  Smt smt(graph, Seconds(600), {});
  unsigned done = 0;
  std::multiset<Word> seen;
  explore(graph, smt, [&](Path& path) {
    const Term number = path.variable("number", 3);
    const Word high = path.choose(shift_right(number, 2));
    const Word middle = path.shared_with_later_paths(0, [&] {
      ++done;
      return path.choose(field(number, 1, 1));
    });
    EXPECT_TRUE(path.is_certain(equal(field(number, 1, 1), middle)));
    seen.insert((high * 4) + (middle * 2) + path.choose(number & 1));
  });
  EXPECT_EQ(seen, (std::multiset<Word>{0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(done, 4U);
}

TEST(Paths, ATermBecomesAVariableOnlyWhereItAlwaysEqualsIt) {
  Graph graph;
  Smt smt(graph, Seconds(600), {});
  std::size_t paths = 0;
  explore(graph, smt, [&](Path& path) {
    ++paths;
    const Term imm = sign_extend(path.variable("imm", 32), 32);
    const Term wide = select(equal(imm, 0x1234), 0, imm), narrow = zero_extend(wide, 32);
    const bool may_differ = path.decide(less_signed(0x1233, imm));
    EXPECT_EQ(path.as_variable(wide), may_differ ? wide : imm);
    EXPECT_EQ(path.as_variable(narrow), may_differ ? narrow : zero_extend(imm, 32));
  });
  EXPECT_EQ(paths, 2U);
}

TEST(Queries, ACoreAnswersOnlyQueriesThatHaveAllOfIt) {
  Graph graph;
  Smt smt(graph, Seconds(600), {});
  Queries queries(graph, smt);
  const Term number = graph.variable("number", 32);
  const Condition is_small = less_unsigned(number, 100), is_odd = equal(number & 1, 1);
  const Condition is_large = less_unsigned(1000, number);
  EXPECT_FALSE(queries.is_possible(std::array{is_odd, is_small}, is_large, ""));
  EXPECT_FALSE(queries.is_possible(std::array{is_small}, is_large, ""));
  EXPECT_TRUE(queries.is_possible(std::array{is_odd}, is_large, ""));
}

// A proof with no time at all can answer only what another has asked.
TEST(Queries, AnotherProofGetsTheAnswersToTheSameConditionsAlone) {
  const auto ask = [](Answers& answers, Seconds time, Word bound, const char* name = "number") {
    Graph graph;
    if (time == Seconds(0)) graph.variable("numbered before it", 8);
    Smt smt(graph, time, {});
    const Term number = graph.variable(name, 32);
    return Queries(graph, smt, &answers)
        .is_possible(std::array{less_unsigned(number, bound)}, less_unsigned(1000, number), "");
  };
  Answers first, second;
  EXPECT_FALSE(ask(first, Seconds(600), 100));
  EXPECT_TRUE(ask(first, Seconds(600), 1002));
  const std::string added = first.take_added();
  second.merge(added.substr(0, 50));
  EXPECT_THROW(ask(second, Seconds(0), 100), OutOfTime);
  second.merge(added);
  EXPECT_FALSE(ask(second, Seconds(0), 100));
  EXPECT_TRUE(ask(second, Seconds(0), 1002));
  EXPECT_THROW(ask(second, Seconds(0), 1001), OutOfTime);
  EXPECT_THROW(ask(second, Seconds(0), 100, "other"), OutOfTime);
}

}  // namespace
}  // namespace jitcheck::solver
