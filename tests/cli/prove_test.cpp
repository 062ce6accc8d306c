// Each family of rules is shown refuting planted bugs, and proving harmless rewrites.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

struct Refuted {
  std::string_view plant;
  std::string_view rule;
  bool has_case = true;
  std::string_view only_in{};
};

constexpr auto kRefuted = std::to_array<Refuted>({
    {"exact-rebased-offset", "rebase/ldxw"},
    {"rebased-offset-in-fallback", "rebase/ldxdw"},
    {"rebased-offset-on-old-base", "rebase/stxw"},
    {"fpb-before-tail-entry", "frame/prologue/tail-callee", true, "6.1"},
    {"exact-frame-depth", "frame/prologue/program"},
    {"frame-chain-broken", "insn/call_helper"},
    {"sp-not-restored", "frame/epilogue/program"},
    {"tail-call-index-signed", "frame/tail-call/program"},
    {"tail-call-limit-too-high", "frame/tail-call/program"},
    {"exact-xor-immediate", "insn/xor64_imm"},
    {"exact-jump-distance", "insn/jeq64_reg"},
    {"exact-branch-range", "insn/jeq64_reg"},
    {"exact-call-distance", "insn/call_helper", true, "6.12 7.3"},
    {"jsgt-includes-equal", "insn/jsgt32_imm"},
    {"stxr-status-is-data", "insn/atomic32_add/llsc"},
    {"exact-move-halfword", "encode/move32"},
    {"exact-shifted-immediate", "encode/add-sub-immediate", false},
    {"exact-pair-offset", "encode/operands", false},
    {"exact-immediate-field", "encode/immediate-field", false},
    {"imm64-sign-extended", "encode/move64"},
    {"logical-immediate-all-ones", "encode/logical-immediate"},
    {"order-lse-acquire-only", "order/atomic64_xchg/lse", false},
    {"order-barrier-for-stores-only", "order/atomic32_fetch_add/llsc", false},
    {"order-xchg-without-release", "order/atomic64_xchg/llsc", false},
    {"stack-argument-loaded-from-next-slot", "insn/ldx_arg", true, "7.3"},
    {"stack-argument-truncated", "insn/stx_arg", true, "7.3"},
    {"stack-argument-constant-unsigned", "insn/st_arg", true, "7.3"},
    {"stack-argument-register-as-temporary", "insn/mod64_imm", true, "7.3"},
    {"outgoing-area-rounded-down", "frame/prologue/program", true, "7.3"},
    {"outgoing-area-not-released", "frame/epilogue/subprogram", true, "7.3"},
    {"outgoing-area-ignored-by-loads", "rebase/ldxdw", true, "7.3"},
    {"outgoing-area-shifts-private-stack", "rebase/ldxb/private", true, "7.3"},
    {"arena-argument-null-converted", "insn/call_kfunc/arena", true, "7.3"},
    {"arena-argument-keeps-upper-half", "insn/call_kfunc/arena", true, "7.3"},
    {"arena-argument-in-r5-skipped", "insn/call_kfunc/arena", true, "7.3"},
    {"arena-cast-loses-top-bits", "insn/cast_user", true, "7.3"},
    {"arena-cast-skips-too-little", "insn/cast_user", true, "7.3"},
    {"arena-fault-direction-wrong", "insn/arena_stw", true, "7.3"},
    {"arena-fault-address-wrong", "insn/arena_stxw", true, "7.3"},
    {"private-stack-register-not-saved", "frame/epilogue/program/private", true, "7.3"},
    {"private-stack-over-guard", "frame/prologue/subprogram/private", true, "7.3"},
    {"load-acquire-too-narrow", "insn/load_acquire16", true, "7.3"},
    {"order-store-release-is-plain", "order/store_release64", false, "7.3"},
    {"arena-base-not-saved", "frame/epilogue/program/arena", true, "7.3"},
    {"exception-callback-without-r10", "frame/prologue/exception-callback", true, "7.3"},
    {"pair-of-stores-under-a-jump", "insn/stxdw", true, "7.3"},
    {"narrow-kfunc-argument-cut", "insn/call_kfunc/integers"},
    {"arena-base-loses-a-bit", "insn/arena_ldxdw", true, "6.12 7.3"},
});

class Prove : public testing::Test, protected Workspace {
 protected:
  Json prove(const std::string& arguments, int status) {
    const Outcome outcome = jitcheck("prove --json " + arguments);
    EXPECT_EQ(outcome.status, status) << arguments << "\n" << outcome.output << outcome.errors;
    return Json::parse(outcome.output);
  }

  void expect_refuted(std::string_view plant, std::string_view version) {
    const Refuted& row = *std::ranges::find(kRefuted, plant, &Refuted::plant);
    const std::string tree = std::format(" --kernel {} --plant {}", version, plant);
    SCOPED_TRACE(tree);
    const Json report = prove(std::format("--rule {}{}", row.rule, tree), 1);
    const Json& rule = report.at("rules").at(0);
    ASSERT_EQ(rule.at("status"), "refuted") << rule;
    std::size_t fresh = 0;
    for (const Json& finding : report.at("findings")) {
      if (!finding.at("new") || !rule.at("findings").dump().contains(finding.at("id").dump()))
        continue;
      ++fresh;
      ASSERT_EQ(finding.at("case").is_string(), row.has_case) << finding;
      if (row.has_case)
        EXPECT_EQ(jitcheck("run " + finding.at("case").get<std::string>() + tree).status, 1);
    }
    EXPECT_GT(fresh, 0U);
  }

  // Only a known bug may refute a rule.
  void expect_proved(const std::string& arguments) {
    const Json report = prove(arguments, 0);
    for (const Json& rule : report.at("rules")) EXPECT_EQ(rule.at("reason"), "") << rule;
    for (const Json& finding : report.at("findings")) {
      // A rewrite can move a limit, so that a known refusal's stored case passes. The base still
      // has it.
      if (arguments.contains("--plant") && finding.at("kind") == "refusal") continue;
      EXPECT_TRUE(finding.at("fixed_by").is_string()) << finding;
    }
  }
};

TEST_F(Prove, TheFrameBottomBugRefutesARuleThatHoldsWithoutIt) {
  EXPECT_EQ(
      prove("--kernel 6.1 --rule frame/prologue/tail-callee", 0).at("rules").at(0).at("status"),
      "proved");
  expect_refuted("fpb-before-tail-entry", "6.1");
}

TEST_F(Prove, OneImmediateInFourBillionIsFound) { expect_refuted("exact-xor-immediate", "6.12"); }
TEST_F(Prove, AMissingBarrierIsAFindingWithNoCase) {
  expect_refuted("order-xchg-without-release", "6.12");
}

TEST_F(Prove, AnOffsetThatIgnoresStackArgumentsIsRefuted) {
  expect_refuted("outgoing-area-ignored-by-loads", "7.3");
}

TEST_F(Prove, SomeRulesOfEachFamilyHold) {
  for (const std::string& version : trees_among()) {
    expect_proved(
        "--rule 'rebase/st*h' --rule 'insn/*mod32*' --rule insn/jset64_reg --rule 'insn/call_*' "
        "--rule 'encode/move*' --rule '*/atomic64_cmpxchg/*' --rule 'frame/*/subprogram' --rule "
        "'insn/st*' "
        "--kernel " +
        version);
  }
}

TEST_F(Prove, ABaseRegisterThatFewAccessesUseIsLearned) {
  const std::string plant =
      " --plant " +
      shell_word(project_path("tests/rewrites/rebase-only-frame-bottom.plant").string());
  expect_proved("--rule rebase/ldxw" + plant);
  expect_proved("--kernel 7.3 --rule rebase/ldxw/private" + plant);
}

TEST_F(Prove, AChangedLineThatOnlyAVeryLongJumpReachesIsNoError) {
  expect_proved("--rule insn/jeq64_imm --plant " +
                shell_word(project_path("tests/rewrites/compare-and-branch.plant").string()));
}

TEST_F(Prove, R10IsToldFromACopyOfIt) {
  expect_proved(std::format("--rule rebase/ldxw --plant '{}'",
                            project_path("tests/rewrites/copy-of-r10.plant").string()));
}

TEST_F(Prove, TheFramesOfArenasAndExceptionsAreCovered) {
  expect_refuted("arena-base-not-saved", "7.3");
  expect_refuted("exception-callback-without-r10", "7.3");
}

TEST_F(Prove, AnEpilogueAtEachExitAndASecondRegisterForR10AreDecided) {
  for (const char* name : {"epilogue-at-each-exit", "r10-in-two-registers"})
    expect_proved(std::format(
        "--rule insn/exit --rule frame/epilogue/program --rule insn/mov64_reg --plant '{}'",
        project_path(std::format("tests/rewrites/{}.plant", name)).string()));
}

TEST_F(Prove, ASecondCauseInARuleThatAKnownBugRefutesIsNew) {
  EXPECT_EQ(prove("--rule insn/jsgt32_imm", 0).at("rules").at(0).at("status"), "refuted");
  EXPECT_EQ(prove("--rule insn/jsgt32_imm --plant jsgt-includes-equal", 1)
                .at("rules")
                .at(0)
                .at("findings")
                .size(),
            2U);
}

TEST_F(Prove, AKnownBugExcusesARefutationWithNoCaseOnlyWhereItsCaseFails) {
  const fs::path both = project_path("corpus/plants/exact-branch-range.plant");
  const std::string text = read_file(both);
  write("encoder.plant", text.substr(text.rfind("-- in ")));
  make_tree("encoder", "6.12", {path() / "encoder.plant"});
  make_tree("both", "6.12", {both});
  const std::string rule = "--rule encode/conditional-branch --kernel ";
  EXPECT_EQ(prove(rule + "both --out known", 0).at("findings").at(0).at("fixed_by"),
            "1dd8be4ec722");
  prove(rule + "encoder --out new", 1);
}

TEST_F(Prove, AResultIsReusedOnlyWhereItsCodeIsTheSame) {
  const auto reused = [&](const std::string& arguments, int status) {
    std::vector<bool> flags;
    const Json report =
        prove("--jobs 1 --rule insn/neg64 --rule insn/xor64_imm " + arguments, status);
    for (const Json& rule : report.at("rules")) flags.push_back(rule.at("reused"));
    return flags;
  };
  const auto plant = [&](const std::string& fragment, const std::string& replacement) {
    write("edit.plant", std::format("-- in arch/arm64/net/bpf_jit_comp.c\n{}\n-- put\n{}\n",
                                    fragment, replacement));
    return "--plant edit.plant";
  };
  // This prepares the tree in the cache that all tests share.
  reused("", 0);
  EXPECT_EQ(reused("--no-reuse", 0), (std::vector{false, false}));
  start_without_proofs();
  EXPECT_EQ(reused("", 0), (std::vector{false, false}));
  EXPECT_EQ(reused("", 0), (std::vector{true, true}));
  // The values and lines of all later cases in that function move.
  const auto wrong = plant("emit(A64_NEG(is64, dst, dst), ctx);",
                           "if (dst != 3)\nemit(A64_NEG(is64, dst, dst), ctx);");
  EXPECT_EQ(reused(wrong, 1), (std::vector{false, true}));
  EXPECT_EQ(reused(wrong, 1), (std::vector{true, true}));
  EXPECT_EQ(reused("--plant exact-xor-immediate", 1), (std::vector{true, false}));
  EXPECT_EQ(reused("", 0), (std::vector{true, true}));
  // A variable at the top of that function counts only for the rules that use it.
  write("top.plant",
        "-- in arch/arm64/net/bpf_jit_comp.c\nconst bool is64 =\n-- put\n"
        "const bool is_wide = BPF_CLASS(code) != BPF_ALU;\nconst bool is64 =\n"
        "-- in arch/arm64/net/bpf_jit_comp.c\nA64_NEG(is64,\n-- put\nA64_NEG(is_wide,\n");
  EXPECT_EQ(reused("--plant top.plant", 0), (std::vector{false, true}));
  write("wrong.plant", replace_all(read_file(path() / "top.plant"), "!= BPF_ALU", "== BPF_ALU"));
  EXPECT_EQ(reused("--plant wrong.plant", 1), (std::vector{false, true}));
  // Both prologues call this encoder with the same constants, and each rule must count it as its
  // own.
  const std::string fragment = "return aarch64_insn_encode_immediate(AARCH64_INSN_IMM_7, insn,";
  write("pair.plant",
        std::format("-- in arch/arm64/lib/insn.c\n{0}\n-- put\nif (offset == {1}) insn = 0;\n{0}\n",
                    fragment, 496));
  EXPECT_EQ(reused("--plant pair.plant --waive '*'", 0), (std::vector{false, false}));
}

TEST_F(Prove, ARuleThatRunsOutOfTimeIsNoPass) {
  const Json report = prove("--rule insn/add64_imm --timeout 0s", 3);
  EXPECT_EQ(report.at("rules").at(0).at("status"), "unknown");
  EXPECT_TRUE(report.at("verdict").get<std::string>().starts_with("NOT CHECKED:"));
}

TEST_F(Prove, AWordWithNoMeaningIsAnErrorAndNoFinding) {
  write("crc.plant",
        "-- in arch/arm64/net/bpf_jit_comp.c\nemit(A64_NEG(is64, dst, dst), ctx);\n-- put\n"
        "emit(A64_NEG(is64, dst, dst), ctx); emit(0x1ac1401f, ctx); /* crc32b wzr, w0, w1 */\n");
  const Json rule = prove("--rule insn/neg64 --plant crc.plant", 3).at("rules").at(0);
  EXPECT_EQ(rule.at("status"), "error");
  EXPECT_TRUE(mentions(rule.at("reason").get<std::string>(), "crc32b"));
}

TEST_F(Prove, RulesAreListedAndSelectedByGlob) {
  EXPECT_EQ(jitcheck("prove --list --rule 'insn/neg*'").output, "insn/neg32\ninsn/neg64\n");
  EXPECT_TRUE(
      mentions(prove("--rule 'nothing/*'", 2).at("error").get<std::string>(), "matches no rule"));
}

TEST_F(Prove, QueriesAreWrittenForAnotherSolver) {
  prove("--rule insn/add64_imm --smt2 queries", 0);
  const auto files = files_below(path() / "queries/insn/add64_imm", {".smt2"});
  ASSERT_FALSE(files.empty());
  EXPECT_TRUE(mentions(read_file(files.back()), ":status unsat"));
  EXPECT_TRUE(mentions(read_file(files.back()), "(check-sat)"));
}

class SlowProof : public Prove, public testing::WithParamInterface<std::string> {};
class SlowRefutation : public SlowProof {};

TEST_P(SlowRefutation, IsFound) {
  const Refuted& row = *std::ranges::find(kRefuted, GetParam(), &Refuted::plant);
  for (const std::string& version : trees_among(row.only_in)) expect_refuted(row.plant, version);
}

TEST_P(SlowProof, Holds) {
  const std::string& name = GetParam();
  if (std::isdigit(name[0]) != 0) return expect_proved("--kernel " + name);
  for (const std::string& version : trees_among("6.12 7.3"))
    expect_proved(std::format("--kernel {} --plant '{}'", version,
                              project_path("tests/rewrites/" + name + ".plant").string()));
}

std::vector<std::string> refuted_plants() {
  std::vector<std::string> names;
  names.reserve(kRefuted.size());
  for (const Refuted& row : kRefuted) names.emplace_back(row.plant);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Each, SlowRefutation, testing::ValuesIn(refuted_plants()), test_name);
INSTANTIATE_TEST_SUITE_P(Each, SlowProof,
                         testing::Values("6.1", "6.12", "7.3", "other-register-for-r0",
                                         "other-callee-saved-registers", "other-frame",
                                         "unscaled-offsets", "compare-and-branch"),
                         test_name);

}  // namespace
}  // namespace jitcheck::tests
