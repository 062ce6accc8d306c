#include "bpf/reference/verifier/forecast.hpp"

#include <gtest/gtest.h>

#include "bpf/case/editing.hpp"
#include "bpf/case/parser.hpp"
#include "bpf/reference/verifier/form_rules.hpp"
#include "bpf/reference/verifier/mend.hpp"
#include "tests/harness/errors.hpp"

namespace jitcheck::bpf {
namespace {

Case with_code(const std::string& code) {
  return parse_case("-- array jumps 1\n-- mem 16\n-- program main\n" +
                    replace_all(code, ",", "\n"));
}

constexpr std::array<std::pair<const char*, const char*>, 7> kMendable{{
    {"exit", "r0 may not have been set"},
    {"if r2 == 0 goto +1, r3 = 1, r0 = r3, exit", "r3 may not have been set"},
    {"r1 *= 3, r0 = 0, exit", "cannot be done with the pointer in r1"},
    {"r1 = r10, r1 -= 8, r0 = 0, exit", "subtracted from a pointer to the stack"},
    {"*(u32 *)(r10 -6) = 0, r0 = 0, exit", "misaligned"},
    {"r1 = 0, r2 = map[jumps], r3 = 0, tail_call, r0 = 0, exit", "needs the context"},
    {"r0 = 0, exit, exit", "unreachable"},
}};

bool is_portable(const Case& test_case) {
  const Forecast forecast = forecast_verifier(test_case);
  return !forecast.rejection && !forecast.leak;
}

TEST(Forecast, NamesTheRuleThatACaseBreaksAndMendsIt) {
  for (const auto& [code, reason] : kMendable) {
    const auto rejection = forecast_verifier(with_code(code)).rejection;
    ASSERT_TRUE(rejection) << code;
    EXPECT_TRUE(tests::mentions(rejection->reason, reason));
    EXPECT_TRUE(is_portable(mend(with_code(code), {}).value())) << code;
  }
}

TEST(Forecast, AnAddressCanBecomeANumberBeforeItIsCopied) {
  const Case given = with_code("r2 = r10\nr0 = r2\nr0 *= 3\nexit\n");
  const auto copies_a_number = [](const Case& each) {
    const Code& code = each.programs[0].functions[0].code;
    return code.at(code.size() - 3) == copy_of(0, 2);
  };
  EXPECT_FALSE(copies_a_number(mend(given, {}).value()));
  EXPECT_TRUE(is_portable(mend_keeping(given, {}, copies_a_number).value()));
}

TEST(Forecast, FollowsPointersThroughSpillsAndCalls) {
  EXPECT_TRUE(
      is_portable(with_code("*(u64 *)(r10 -8) = r1, r1 = r10, call sub, exit, sub: "
                            "r1 = *(u64 *)(r1 -8), r0 = *(u8 *)(r1 +15), exit")));
  EXPECT_TRUE(
      forecast_verifier(with_code("*(u64 *)(r10 -8) = r1, r0 = *(u32 *)(r10 -8), exit")).rejection);
}

TEST(Forecast, TellsLeaksAndTheKernelsOwnCodeFromRejections) {
  const Forecast leaking = forecast_verifier(with_code("r0 = r1, exit"));
  EXPECT_TRUE(leaking.leak && !leaking.rejection);
  const Case probing = with_code("r0 = *(u8 *)(probe r1 +0), exit");
  EXPECT_TRUE(kernel_made_part(probing) && !forecast_verifier(probing).rejection);
}

}  // namespace
}  // namespace jitcheck::bpf
