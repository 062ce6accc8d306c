// What the commands make of bugs in the verifier's rewrites, and of changes to the verifier.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

constexpr const char* kFixups = "kernel/bpf/fixups.c";
constexpr const char* kShortCheck =
    "check --kernel 7.3 --rule insn/neg64 --jobs 1 --seed 1 --runs 3000";

class Verifier : public Command {
 protected:
  // Returns the option that applies the edits so far.
  std::string edit(const std::string& file, const std::string& fragment,
                   const std::string& replacement) {
    plant_ += std::format("-- in {}\n{}\n-- put\n{}\n", file, fragment, replacement);
    write("change.plant", plant_);
    return " --plant change.plant";
  }

  void expect_one_finding(const std::string& command, const std::string& file,
                          int most_instructions) {
    const auto found = findings_of(report(command, 1), true);
    ASSERT_EQ(found.size(), 1U) << Json(found).dump(2);
    EXPECT_EQ(found[0].at("blame").at(0).at("file"), file) << found[0].dump(2);
    EXPECT_LE(found[0].at("instructions"), most_instructions);
    EXPECT_EQ(found[0].at("verifier_accepts"), true);
  }

 private:
  std::string plant_;
};

TEST_F(Verifier, AWrongRewriteIsOneSmallFindingThatBlamesIt) {
  expect_one_finding(std::string(kShortCheck) + " --plant may-goto-backward-offset", kFixups, 12);
}

TEST_F(Verifier, ATailCallThatPassesItsOwnValueIsTestedOnTheDirectWayAlone) {
  write("own.case",
        "-- program main\nr1 = 5\nr2 = map[jumps]\nr3 = 0\ncall bpf_tail_call#12\nr0 = 0\nexit\n"
        "-- program next\nr0 = r1\nif r0 s> 5 goto exit\nr0 += 1\nexit\n-- array jumps 1\n0: "
        "next\n-- mem 8\n");
  EXPECT_EQ(report("run own.case --kernel 7.3", 0).at("cases").at(0).at("status"), "pass");
  EXPECT_EQ(report("run own.case --kernel 7.3 --plant jsgt-includes-equal", 1)
                .at("cases")
                .at(0)
                .at("status"),
            "fail");
}

// The verifier of 6.12 takes the loop for dead, as it does not follow the tail call.
TEST_F(Verifier, ALoopThatIsWronglyRemovedIsAFailureAndStillEnds) {
  write("loop.case", R"(-- machine
may-goto-turns: 3
-- program main
r0 = *(u64 *)(r1 +0)
if r0 != 0 goto out
*(u64 *)(r1 +0) = 1
call caller
if r0 == 0 goto out
again:
may_goto out
r0 += 1
goto again
out:
exit
.function
caller:
r2 = map[jumps]
r3 = 0
call bpf_tail_call#12
r0 = 0
exit
-- array jumps 1
0: main
-- mem 8
)");
  EXPECT_EQ(report("run loop.case --kernel 6.12", 1).at("cases").at(0).at("status"), "fail");
  EXPECT_EQ(report("run loop.case --kernel 7.3", 0).at("cases").at(0).at("status"), "pass");
}

TEST_F(Verifier, ARightRewriteIsAPassThatClaimsNothingOfTheAnalysis) {
  const Json result =
      report(std::format("{} --plant {}", kShortCheck,
                         in_project("tests/verifier-rewrites/may-goto-adds-minus-one.plant")),
             0);
  EXPECT_GE(result.at("review").at("changed_lines"), 1);
  EXPECT_TRUE(
      mentions(result.at("verdict").get<std::string>(), "analysis is sound is not checked"));
}

TEST_F(Verifier, WhatNoRunCanShowIsNotChecked) {
  edit(kFixups, "nospec |= nospec_next;", "nospec = nospec_next;");
  edit(kFixups, "prog->cb_access = 1;", "");
  edit(kFixups, "prog->dst_needed = 1;", "prog->dst_needed = 0;");
  const std::string plant =
      edit("kernel/bpf/cfg.c", "int bpf_check_cfg(struct bpf_verifier_env *env)\n{",
           "int bpf_check_cfg(struct bpf_verifier_env *env)\n{\n\tif (env->prog->len == 40) "
           "{\n\t\tverbose(env, \"forty\\n\");\n\t\treturn -EINVAL;\n\t}");
  const Json result = report(kShortCheck + plant, 3);
  for (const char* name : {"guards against speculation", "bpf_check_cfg", "bpf_do_misc_fixups"})
    EXPECT_EQ(std::ranges::count(result.at("not_checked"), name), 1) << result.at("gaps").dump(2);
  const std::string rejected = result.at("review").at("newly_rejected").at(0);
  EXPECT_TRUE(mentions(rejected, ".case: forty"));
}

TEST_F(Verifier, ARewriteThatRefusesAProgramIsAFinding) {
  write(
      "divide.case",
      "-- program main\nr0 = *(u64 *)(r1 +0)\nr0 s/= -1\nexit\n-- mem\n01 00 00 00 00 00 00 00\n");
  const std::string plant =
      edit(kFixups, "insn->off == 1 && insn->imm == -1) {",
           "insn->off == 1 && insn->imm == -1) {\nif (prog->len) return -EINVAL;");
  const Json finding = report("run divide.case --kernel 7.3" + plant, 1).at("findings").at(0);
  EXPECT_EQ(finding.at("kind"), "refusal");
  EXPECT_EQ(finding.at("blame").at(0).at("source"), "if (prog->len) return -EINVAL;");
}

TEST_F(Verifier, AFailureThatOnlyTheDirectWayProvokesIsNoKernelBug) {
  write("negate.case",
        "-- program main\nr0 = *(u64 *)(r1 +0)\nr0 = -r0\nexit\n-- mem\n01 00 00 00 00 00 00 00\n");
  const std::string run = "run negate.case --kernel 7.3";
  report(run + edit("arch/arm64/net/bpf_jit_comp.c", "emit(A64_NEG(is64, dst, dst), ctx);",
                    "emit(A64_NOP, ctx);"),
         1);
  const std::string plant = edit(kFixups, "if (env->insn_aux_data[i + delta].needs_zext)",
                                 "if (insn->code == (BPF_ALU64 | BPF_NEG)) *insn = "
                                 "BPF_ALU64_IMM(BPF_MUL, insn->dst_reg, -1);\n"
                                 "if (env->insn_aux_data[i + delta].needs_zext)");
  EXPECT_TRUE(mentions(report(run + plant, 3).at("cases").dump(), "jitcheck's own lowering"));
}

TEST_F(Verifier, AKnownBugThatIsBroughtBackIsNewThoughTheBaseRefusesItsCase) {
  const Json result = report("run --kernel 7.3 --plant blinded-backward-jump-wraps " +
                                 known("blinded-backward-jump-wraps"),
                             1);
  EXPECT_EQ(findings_of(result, true).size(), 1U);
}

TEST_F(Verifier, AFindingHasTheVerifiersOwnReasonAndLog) {
  const Json finding =
      report("run --kernel 7.3 " + known("ll-sc-overwrites-address"), 1).at("findings").at(0);
  EXPECT_EQ(finding.at("verifier_accepts"), false);
  EXPECT_TRUE(mentions(finding.at("verifier_log").get<std::string>(), "processed"));
}

TEST_F(Verifier, ACommandThatNeedsNoneDoesNotBuildIt) {
  const std::string plant = edit(kFixups, "prog->cb_access = 1;", "this is no C");
  report("diff --kernel 7.3 " + known("bswap32-keeps-upper-half") + plant, 0);
  EXPECT_TRUE(
      mentions(error("run --kernel 7.3 " + known("throw-in-loop-warns") + plant), "fixups.c"));
}

class SlowVerifierPlant : public Verifier, public testing::WithParamInterface<std::string> {};

TEST_P(SlowVerifierPlant, IsOneFindingInADefaultCheck) {
  // That jump must be 32,767 instructions long.
  const int most = GetParam() == "blinded-backward-jump-wraps" ? 32'800 : 12;
  const std::string plant = read_file(project_path("corpus/plants/" + GetParam() + ".plant"));
  expect_one_finding("check --kernel 7.3 --plant " + GetParam(),
                     plant.contains(kFixups) ? kFixups : "kernel/bpf/core.c", most);
}

INSTANTIATE_TEST_SUITE_P(Each, SlowVerifierPlant,
                         testing::Values("may-goto-backward-offset", "gotox-target-removed-as-nop",
                                         "blinded-backward-jump-wraps", "arena-store-not-blinded",
                                         "line-info-off-by-the-cfi-hash"),
                         test_name);

// The known guard skips the first tail call, whose empty slot this tree would have counted.
TEST_F(Verifier, ATailCallThatAGuardSkipsIsOneBugEvenIfOnlyTheCountShowsIt) {
  write("a.case",
        "-- machine\nloader: unprivileged\n-- program main\nr3 = 0x100000003 ll\nr2 = "
        "map[jumps]\ntail_call\n"
        "r1 = map[mem][0]\nr3 = 2\nr2 = map[jumps]\ntail_call\nr0 = 0\nexit\n"
        "-- program again\nr3 = 2\nr2 = map[jumps]\ntail_call\nr0 = 0\nexit\n-- array jumps 5\n2: "
        "again\n");
  EXPECT_TRUE(findings_of(report("run a.case --kernel 6.1", 1), true).empty());
}

using SlowVerifier = Verifier;

TEST_F(SlowVerifier, RightRewritesPassADefaultCheck) {
  expect_each_to_pass_a_check("tests/verifier-rewrites", 5);
}

}  // namespace
}  // namespace jitcheck::tests
