// When a check with no limit of its own stops.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

using Stopping = Command;

TEST_F(Stopping, FailFastFindsAPlainBugBeforeAnyProofOrFurtherBuild) {
  const Json result = report(std::string("check --fail-fast --seed 1") + kComparisonBug, 1);
  EXPECT_EQ(findings_of(result, true).size(), 1U);
  EXPECT_EQ(findings_of(result, true).at(0).at("cured_without").size(), 1U);
  EXPECT_TRUE(result.at("rules").empty());
}

using SlowStopping = Command;

TEST_F(SlowStopping, AChangeThatIsExercisedEndsTheFuzzingAndOneThatIsNotDoesNot) {
  const std::string negation = "emit(A64_NEG(is64, dst, dst), ctx);";
  const auto programs = [&](const std::string& added, const char* out, int status) {
    const std::string check = std::format("check --seed 1 --out {}", out);
    return report(check + edit(negation, negation + added), status).at("programs");
  };
  const std::uint64_t exercised = programs(" emit(A64_NOP, ctx);", "first", 0);
  EXPECT_GE(exercised, 9000U);
  EXPECT_GT(programs("\nif (ctx->prog->len == 765432)\nemit(A64_NOP, ctx);", "second", 3),
            exercised);
}

}  // namespace
}  // namespace jitcheck::tests
