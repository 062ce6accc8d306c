// From a failing input to a report: minimize and explain.
#include "bpf/case/parser.hpp"
#include "generators/recipe.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

using Findings = Command;

// Its first input shows the planted bug, and with lse off its second a known one.
constexpr const char* kTwoBugs = R"(
-- machine
lse: off
images: far
-- program main
r6 = *(u64 *)(r1 +0)
r7 = 100
r7 *= r6
if r6 s> 5 goto other
r0 = r7
exit
other:
r1 = atomic64_fetch_add((u64 *)(r1 +0), r1)
r0 = 0
exit
-- mem 8
-- input
mem: 05
-- input
mem: 06
)";

TEST_F(Findings, TheFrameBottomBugIsOneSmallFindingThatBlamesThePrologue) {
  const Json found = frame_bottom_finding();
  EXPECT_LE(found.at("instructions"), 12);
  EXPECT_EQ(found.at("verifier_accepts"), true);
  EXPECT_TRUE(mentions(shell(found.at("replay")).output, found.at("id").get<std::string>()));
  const Json explained =
      report("explain " + found.at("case").get<std::string>() + kFrameBottomBug, 0)
          .at("findings")
          .at(0);
  const Json& blame = explained.at("blame").at(0);
  EXPECT_EQ(blame.at("function"), "build_prologue");
  EXPECT_TRUE(mentions(blame.at("arm64").get<std::string>(), "sub x27"));
  EXPECT_EQ(blame.at("callers").at(0).at("function"), "bpf_int_jit_compile");
  EXPECT_NE(explained.at("expected"), explained.at("actual"));
}

TEST_F(Findings, ABranchThatMissesItsTargetHasOneIdWhateverItCompares) {
  write("late.plant",
        "-- in arch/arm64/net/bpf_jit_comp.c\nA64_B_(jmp_cond, jmp_offset)\n-- put\n"
        "A64_B_(jmp_cond, jmp_offset + 1)\n");
  std::set<std::string> ids;
  for (const char* condition : {"r1 != 0", "w2 s< 0x1234567", "r1 >= r1"}) {
    write("branch.case", std::format("-- asm\nr0 = 1\nr2 = 0\nif {} goto far\nr0 = 2\nfar:\n"
                                     "r0 += 1\nr0 += 2\nexit\n-- mem 8\n",
                                     condition));
    const Json found = report("explain branch.case --plant late.plant", 0).at("findings").at(0);
    EXPECT_EQ(found.at("blame").size(), 1U);
    ids.insert(found.at("id"));
  }
  EXPECT_EQ(ids.size(), 1U);
}

TEST_F(Findings, ExplainListsACaseThatPasses) {
  write("add.case", "-- program main\nr0 = 1\nr0 += 4096\nexit\n");
  const Json result = report("explain add.case", 0);
  EXPECT_EQ(result.at("findings"), Json::array());
  const Json& part = result.at("listing").at(0).at("parts").at(2);
  EXPECT_EQ(part.at("bpf"), "r0 += 4096");
  EXPECT_EQ(part.at("code").at(0).at("arm64"), "add x7, x7, #1, lsl #12");
  EXPECT_EQ(part.at("code").at(0).at("emitted_by").at("function"), "build_insn");
  EXPECT_TRUE(mentions(jitcheck("explain add.case").output, "add x7, x7, #1, lsl #12"));
}

TEST_F(Findings, MinimizeDoesNotSlideIntoAKnownBug) {
  write("two.case", kTwoBugs);
  const Json small = report(std::string("minimize two.case -o small.case") + kComparisonBug, 0)
                         .at("findings")
                         .at(0);
  EXPECT_EQ(small.at("new"), true);
  EXPECT_LE(small.at("instructions"), 6);
  EXPECT_EQ(bpf::read_case(path() / "small.case").machine, bpf::Machine{});
  EXPECT_EQ(report(std::string("run small.case") + kComparisonBug, 1).at("findings").at(0).at("id"),
            small.at("id"));
  EXPECT_EQ(report("run small.case", 0).at("findings"), Json::array());
  EXPECT_TRUE(mentions(error("minimize small.case -o again.case"), "nothing to minimize"));
  EXPECT_FALSE(fs::exists(path() / "again.case"));
}

TEST_F(Findings, MinimizeDropsASubprogramTogetherWithItsAddress) {
  write("address.case", R"(
-- program main
r2 = subprog[pc+6]
r3 = 0
r2 = map[jumps]
tail_call
r0 = 0
exit
.function
r0 = 0
exit
-- program callee
r0 = *(u64 *)(r10 -8)
exit
-- array jumps 1
0: callee
)");
  report(std::string("minimize address.case -o small.case") + kFrameBottomBug, 0);
  EXPECT_EQ(bpf::read_case(path() / "small.case").programs.at(0).functions.size(), 1U);
}

TEST_F(Findings, AnotherFaultDoesNotMakeARightRefusalWrong) {
  write("far.case", "-- asm\nr0 = 1\nif r0 == 1 goto pc+30000\n.repeat 30000\ntail_call\nexit\n");
  const Json result = report("run far.case", 3);
  EXPECT_TRUE(mentions(result.at("cases").at(0).at("reason").get<std::string>(), "rightly"));
  const Json findings = report("run far.case --plant jit-leaks-offsets", 1).at("findings");
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_TRUE(mentions(findings.at(0).at("message").get<std::string>(), "leaks memory"));
  EXPECT_EQ(report("run far.case --plant image-left-writable --kernel 6.1", 3).at("findings"),
            Json::array());
}

TEST_F(Findings, MinimizeTakesAFuzzersFileOnWhichTheJitCrashes) {
  const std::string recipe = in_project("tests/samples/version-1.recipe");
  write("null.plant",
        "-- in arch/arm64/net/bpf_jit_comp.c\nemit(A64_LSLV(is64, dst, dst, src), ctx);\n-- "
        "put\nemit(ctx->image[0], ctx);\n");
  const Json small =
      report("minimize " + recipe + " -o small.case --plant null.plant", 0).at("findings").at(0);
  EXPECT_EQ(small.at("kind"), "crash");
  EXPECT_LE(small.at("instructions"), 8);
}

TEST_F(Findings, AnInterruptedMinimizeLeavesACaseThatStillFails) {
  const auto result = shell(std::format(
      "{} minimize {} -o best.case & until [ -e best.case ]; do sleep 0.1; done; kill -TERM $!; "
      "wait $!",
      shell_word(jitcheck_program().string()), known("backward-branch-refused-far-into-image")));
  EXPECT_TRUE(result.ok) << result.errors;
  EXPECT_TRUE(mentions(result.output, "interrupted"));
  EXPECT_EQ(report("run best.case", 1).at("findings").at(0).at("kind"), "refusal");
}

TEST_F(Findings, AreOrderedByConsequenceWithRejectedOnesLast) {
  std::vector<std::string> order;
  const Json result = report("run " + in_project("corpus/known"), 1);
  for (const Json& finding : result.at("findings"))
    order.push_back(finding.at("consequence").get<std::string>() +
                    (finding.at("verifier_accepts") ? "" : ", rejected"));
  order.erase(std::ranges::unique(order).begin(), order.end());
  EXPECT_EQ(order, (std::vector<std::string>{"memory or control flow", "wrong value", "refusal",
                                             "encoding only", "memory or control flow, rejected"}));
}

using SlowFindings = Command;

TEST_F(SlowFindings, ThreeBugsTogetherGiveThreeWhoseIdsOutliveSeedsAndMovedLines) {
  write("moved.plant",
        "-- in arch/arm64/net/bpf_jit_comp.c\n#include \"bpf_jit.h\"\n-- put\n#include "
        "\"bpf_jit.h\"\n\n\nstruct moved;\n");
  const auto ids = [&](const std::string& options) {
    std::set<std::string> found;
    for (const Json& finding :
         findings_of(report(std::format("fuzz --jobs 1 --runs 8000 --plant atomic-or-as-xor{}{} {}",
                                        kFrameBottomBug, kComparisonBug, options),
                            1),
                     true))
      found.insert(finding.at("id"));
    return found;
  };
  const auto first = ids("--seed 1 --out first");
  EXPECT_EQ(first.size(), 3U);
  EXPECT_EQ(ids("--seed 2 --out second --plant moved.plant"), first);
}

}  // namespace
}  // namespace jitcheck::tests
