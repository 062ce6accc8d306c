// One bug gives one finding, and two bugs give two.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

class Grouping : public Command {
 protected:
  // The tree has no base, so undoing a hunk cannot group them.
  std::vector<Json> findings_with(const std::vector<std::string>& plants,
                                  const std::string& command) {
    std::vector<fs::path> files;
    files.reserve(plants.size());
    for (const std::string& name : plants)
      files.push_back(project_path("corpus/plants/" + name + ".plant"));
    make_tree("linux", "7.3", files);
    return findings_of(report(command + " --kernel linux", 1), true);
  }

  void write_stack_cases() {
    write("cases/below.case", "-- program main\n*(u64 *)(r10 -8) = 0\nr0 = 0\nexit\n");
    write("cases/private.case",
          "-- program main\n.private_stack\n*(u64 *)(r10 -72) = 0\nr0 = 0\nexit\n");
  }
};

TEST_F(Grouping, AWrongFrameIsOneFindingWhereverItShows) {
  write_stack_cases();
  const auto found = findings_with({"frame-rounded-down"}, "run cases");
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].at("also").size(), 1U);
}

TEST_F(Grouping, ABugInEveryProgramDoesNotSwallowAnother) {
  write("cases/any.case", "-- program main\nr0 = 0\nexit\n");
  write("cases/swap.case", "-- program main\nr0 = 0x12345\nr0 = be16 r0\nexit\n");
  EXPECT_EQ(findings_with({"entry-not-patchable", "bswap16-keeps-upper-bits"}, "run cases").size(),
            2U);
}

TEST_F(Grouping, AKnownBugStaysKnownWhereANewOneHidesItsCase) {
  write("plain.case",
        replace_all(read_file(project_path("corpus/known/isb-with-reserved-option.case")),
                    "-- machine\n", "-- machine\noptions: none\n"));
  EXPECT_EQ(findings_with({"entry-pad-for-calls-only"}, "run plain.case").size(), 0U);
}

TEST_F(Grouping, TwoBugsOfAThrowEachHaveTheirOwnMessageBlameAndCase) {
  const std::string shadow = " --plant shadow-stack-left-after-throw";
  const std::string frame = " --plant exception-callback-without-r10";
  // The callback uses r10, but reaches no memory through it.
  write("cases/both.case",
        "-- machine\noptions: pac kcfi scs\n-- program main\nr1 = 0\ncall bpf_throw\nexit\n"
        ".exception_callback\nr2 = r10\nr0 = 0\nexit\n");
  const auto found = findings_of(report("run cases " + known("exception-callback-without-r10") +
                                            " --kernel 7.3" + shadow + frame,
                                        1),
                                 true);
  ASSERT_EQ(found.size(), 2U);
  for (const Json& finding : found) {
    const bool is_shadow = finding.at("message").get<std::string>().contains("shadow call stack");
    EXPECT_EQ(finding.dump().contains("does not set r10"), !is_shadow) << finding;
    const std::string run = "run --kernel 7.3 --out again " + finding.at("case").get<std::string>();
    report(run + (is_shadow ? frame : shadow), 0);
    report(run + (is_shadow ? shadow : frame), 1);
  }
}

TEST_F(Grouping, RandomUpperHalvesAreNotBlamedForAFailedAllocation) {
  const std::string leak =
      read_file(project_path("corpus/known/offsets-leak-when-load-fails.case"));
  for (int number = 30; number < 60; ++number)
    write(std::format("cases/{}.case", number),
          replace_all(leak, "failing-allocation: 38",
                      std::format("random-upper-halves: on\nfailing-allocation: {}", number)));
  EXPECT_TRUE(findings_of(report("run cases --kernel 6.1", 1), true).empty());
}

TEST_F(Grouping, ALoneFindingNamesTheHunkThatItNeeds) {
  write("equal.case", kEqualCase);
  const std::string harmless =
      edit("#include \"bpf_jit.h\"", "#include \"bpf_jit.h\"\nstruct moved;");
  const Json cures = findings_of(report("run equal.case" + harmless + kComparisonBug, 1), true)
                         .at(0)
                         .at("cured_without");
  ASSERT_EQ(cures.size(), 1U);
  const std::string place = cures[0];
  EXPECT_GT(parse_number(place.substr(place.rfind(':') + 1)), 500U) << place;
}

TEST_F(Grouping, RandomUpperHalvesAreNotBlamedForAKnownBugThatNeedsNone) {
  write("noisy.case",
        "-- machine\nprogram-type: sched_cls\nrandom-upper-halves: on\nway: verifier\n-- program "
        "main\n"
        "r2 = map[mem][0]+0\nr7 = addr_space_cast(r2, 0, 1)\nr4 = 61331\n"
        "r7 = atomic_fetch_or((u32 *)(arena r4 +129), r7)\n*(u8 *)(r10 -8) = r7\n"
        "r1 = map[table][0]+0\ncall bpf_map_lookup_elem\nexit\n-- mem 8\n-- region table 120\n-- "
        "map table array 4 24 5\n");
  EXPECT_TRUE(findings_of(report("run noisy.case --kernel 6.12", 1), true).empty());
}

TEST_F(Grouping, AKnownBugThatRemovesCodeIsKnownWhereItRemovesOnlyAJump) {
  write(
      "jump.case",
      "-- program main\ncall inner\nr4 = 1\nr1 = map[data][0]+0\nif r4 <= r0 goto pc+1\ngoto pc+1\n"
      "*(u64 *)(r1 +0) = 0\nexit\ninner:\nr3 = 0\nr2 = map[jumps]\ncall bpf_tail_call#12\nr0 = "
      "1\nexit\n"
      "-- program other\nr0 = 0\nexit\n-- array jumps 1\n0: other\n-- region data 8\n");
  const Json result = report("run jump.case --kernel 6.12", 1);
  EXPECT_TRUE(findings_of(result, true).empty());
  EXPECT_EQ(findings_of(result, false).at(0).at("fixed_by"), "e3245f899043");
}

using SlowGrouping = Grouping;

TEST_F(SlowGrouping, AMovedLineIsOneFindingThatNamesIt) {
  const auto found = findings_of(
      report("fuzz --runs 4000 --jobs 1 --seed 1 --kernel 7.3 --plant return-address-signed-late",
             1),
      true);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].at("cured_without").size(), 2U);
}

}  // namespace
}  // namespace jitcheck::tests
