#include "solver/rules/activation.hpp"

#include <gtest/gtest.h>

#include "kernel/source/locate.hpp"

namespace jitcheck::solver {
namespace {

// Where the code of the function's tail call ends, on each path.
std::set<Word> tail_call_ends(const ProofContext& context, bool r6_is_unknown,
                              std::optional<Code>* kept) {
  Graph graph;
  Smt smt(graph, Seconds(600), {});
  std::set<Word> ends;
  explore(graph, smt, [&](Path& path) {
    Outline outline{.tail_calls = true, .reaches_tail_call = true};
    if (r6_is_unknown) outline.shape.uses[0] = path.flag("uses_r6");
    outline.shape.uses[1] = true;
    outline.shape.uses[2] = true;
    ends.insert(Activation(context, path, outline, kept).after_tail_call().constant());
  });
  return ends;
}

TEST(Activation, KeepsOnlyCodeThatIsTheSameOnEveryPath) {
  const host::Build build{tree::Sources(tree::locate_tree("6.12"))};
  oracle::Oracle oracle(build);
  const ProofContext context = context_for(build, oracle);

  std::optional<Code> fixed;
  const std::set<Word> first = tail_call_ends(context, false, &fixed);
  EXPECT_TRUE(fixed);
  EXPECT_EQ(tail_call_ends(context, false, &fixed), first);

  std::optional<Code> varying;
  EXPECT_EQ(tail_call_ends(context, true, &varying).size(), 2U);
  EXPECT_FALSE(varying);
}

}  // namespace
}  // namespace jitcheck::solver
