#include "triage/minimize/minimizer.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "bpf/case/parser.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/reference/interpreter.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "tests/harness/property.hpp"

namespace jitcheck::triage {
namespace {

// A fake JIT that gets one form wrong: a valid case fails if it runs that form.
StillFails fails_on(std::string_view name) {
  return [&form = bpf::form_named(name)](const bpf::Case& test_case) {
    for (const bpf::Trace& trace : interpret(test_case, {}, {100'000, 100'000}).traces) {
      for (const bpf::Step& step : trace.steps) {
        if (instruction_at(test_case, step.at).form == &form) return true;
      }
    }
    return false;
  };
}

bpf::Case cluttered_case() {
  return bpf::parse_case(R"(
-- machine
lse: off
images: far
-- program main
r2 = map[jumps]
r3 = 1
tail_call
exit
-- program unused
exit
-- program callee
r6 = *(u64 *)(r1 +8)
call sub
r0 += r6
exit
sub: r0 = 12345
if r0 == 3 goto +1
r0 *= 0x7654321
exit
-- array jumps 9
0: unused
1: callee
-- mem 64
-- input
seed: 1
-- input
mem: 01 02
)");
}

TEST(Minimizer, LeavesOnlyWhatTheFailureNeeds) {
  EXPECT_EQ(print_case(minimize(cluttered_case(), fails_on("mul64_imm"))),
            "-- jitcheck 1\n-- program main\nr0 *= 0\nexit\n");
}

TEST(Minimizer, KeepsTheCallThatAFailureNeeds) {
  const bpf::Case smallest = minimize(cluttered_case(), fails_on("call_local"));
  EXPECT_EQ(smallest.slot_count(), 3U) << print_case(smallest);
  EXPECT_EQ(smallest.programs.at(0).functions.size(), 2U);
}

TEST(Minimizer, StopsAtItsBudget) {
  std::size_t attempts = 0;
  const StillFails never = [&](const bpf::Case&) {
    ++attempts;
    return false;
  };
  EXPECT_EQ(minimize(cluttered_case(), never, [&] { return attempts == 7; }), cluttered_case());
  EXPECT_EQ(attempts, 7U);
}

TEST(Minimizer, ShrinksGeneratedCasesToAFewInstructionsThatStillFail) {
  const StillFails fails = fails_on("neg32");
  const generators::InstructionSet instructions({});
  Random random(1);
  for (int minimized = 0; minimized < 20;) {
    const bpf::Case test_case = build_case(generators::generate(random), instructions);
    if (test_case.slot_count() > 8000 || !fails(test_case)) continue;
    const bpf::Case smallest = bpf::parse_case(print_case(minimize(test_case, fails)));
    EXPECT_TRUE(fails(smallest));
    EXPECT_LE(smallest.slot_count(), 6U) << print_case(smallest);
    ++minimized;
  }
}

TEST(MinimizerProperties, ResultStillFailsAndIsNoLarger) {
  const generators::InstructionSet instructions({});
  EXPECT_TRUE(tests::holds(40, [&] {
    Random random = tests::any_random();
    const bpf::Case original = build_case(generators::generate_small(random), instructions);
    RC_PRE(!original.attachments);
    const auto steps = interpret(original, {}, {100'000, 100'000}).traces.at(0).steps;
    const StillFails still_fails =
        fails_on(instruction_at(original, random.pick(steps).at).form->name);
    const bpf::Case minimized = minimize(original, still_fails, [] { return false; });
    RC_ASSERT(still_fails(minimized));
    RC_ASSERT(minimized.size() <= original.size());
    RC_ASSERT(bpf::parse_case(print_case(minimized)).size() == minimized.size());
  }));
}

}  // namespace
}  // namespace jitcheck::triage
