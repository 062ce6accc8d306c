// The oracle and blame, without the command line.
#include <gtest/gtest.h>

#include "bpf/case/parser.hpp"
#include "kernel/source/locate.hpp"
#include "kernel/source/plant.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/paths.hpp"
#include "triage/blame/diagnose.hpp"

namespace jitcheck::oracle {
namespace {

constexpr const char* kStraightLineCase =
    "-- program main\nr0 = 1\nr0 += 2\n*(u64 *)(r10 -8) = r0\nexit\n";
constexpr const char* kJumpToStartCase =
    "-- program main\nfirst:\nr0 = *(u8 *)(r1 +0)\nr0 += 1\n*(u8 *)(r1 +0) = r0\nif r0 < 3 goto "
    "first\nexit\n-- mem\n00\n";

std::optional<Failure> examine_with_plant(const std::string& plant, const char* case_text,
                                          Ways ways) {
  tree::Sources sources(tree::locate_tree("7.3"));
  if (!plant.empty())
    apply_plant(sources, tests::project_path("corpus/plants/" + plant + ".plant"));
  Oracle oracle(host::Build(sources), ways);
  return examine(oracle, bpf::parse_case(case_text));
}

TEST(OracleOnPlants, BlamesTheInstructionWhoseCodeIsWrong) {
  constexpr const char* kSwapCase = "-- program main\nr0 = 0x12345\nr0 = be16 r0\nr0 += 1\nexit\n";
  EXPECT_FALSE(examine_with_plant("", kSwapCase, Ways::direct_only));
  const Failure failure =
      examine_with_plant("bswap16-keeps-upper-bits", kSwapCase, Ways::direct_only).value();
  EXPECT_EQ(failure.divergence.kind, FindingKind::mismatch);
  EXPECT_EQ(failure.divergence.expected, "0x4524");
  EXPECT_EQ(failure.culprit.value().index, 1U);
  EXPECT_EQ(failure.shown_at.value().index, 3U);
}

TEST(OracleOnPlants, WrongLineInfoIsReportedAsSuchAndNotAsWrongCode) {
  EXPECT_FALSE(examine_with_plant("line-info-in-words", kStraightLineCase, Ways::direct_only));
  EXPECT_EQ(examine_with_plant("line-info-in-words", kStraightLineCase, Ways::all)
                .value()
                .divergence.evidence,
            Divergence::Evidence::line_addresses);
}

TEST(OracleOnPlants, WrongOffsetTableBreaksOnlyAJumpToTheFirstInstruction) {
  EXPECT_FALSE(examine_with_plant("offset-table-holds-ends", kStraightLineCase, Ways::all));
  EXPECT_FALSE(examine_with_plant("", kJumpToStartCase, Ways::direct_only));
  const Failure failure =
      examine_with_plant("offset-table-holds-ends", kJumpToStartCase, Ways::direct_only).value();
  EXPECT_EQ(failure.culprit.value().index, 3U) << failure.divergence.message;
}

}  // namespace
}  // namespace jitcheck::oracle
