// Each difference from the base that bears on the JIT is exercised, or else is NOT CHECKED.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

constexpr const char* kJit = "arch/arm64/net/bpf_jit_comp.c";
constexpr const char* kNegation = "emit(A64_NEG(is64, dst, dst), ctx);";
// These have one build each, which is all that most gaps need.
constexpr const char* kProve = "prove --rule insn/neg64";
constexpr const char* kCheck = "check --rule insn/neg64 --jobs 1 --seed 1 --runs 800";

class Changing : public Command {
 protected:
  void edit(const std::string& file, const std::string& fragment, const std::string& replacement) {
    plant_ += std::format("-- in {}\n{}\n-- put\n{}\n", file, fragment, replacement);
    write("change.plant", plant_);
  }

  Json review(const std::string& command, int status) {
    return report(command + " --plant change.plant", status);
  }

  void expect_gaps(const std::string& command, const std::set<std::string>& names) {
    const Json result = review(command, 3);
    EXPECT_EQ(result.at("not_checked").get<std::set<std::string>>(), names)
        << result.at("gaps").dump(2);
  }

 private:
  std::string plant_;
};
using SlowChanging = Changing;

TEST_F(Changing, DeletionsAndLostFeaturesAreNamedAndCanBeWaived) {
  edit(kJit, "void bpf_jit_free(", "static __maybe_unused void unused_free(");
  edit(kJit, "bpf_jit_supports_kfunc_call(void)\n{\n\treturn true;",
       "bpf_jit_supports_kfunc_call(void) { return false;");
  expect_gaps(kProve, {"bpf_jit_free", "kfuncs"});
  expect_gaps(std::string(kProve) + " --waive kfuncs", {"bpf_jit_free"});
  const Json waived = review(std::string(kProve) + " --waive kfuncs --waive 'arch/*'", 0);
  EXPECT_EQ(waived.at("waived").size(), 2U);
  EXPECT_TRUE(mentions(report("report", 0).at("verdict").get<std::string>(), "waived: kfuncs"));
}

TEST_F(Changing, DealingsWithCodeThatIsNotRunAreNamed) {
  edit(kJit, "prog->aux->jit_data = NULL;", "");
  edit(kJit, "sizeof(*jit_data), GFP_KERNEL)", "sizeof(*jit_data), GFP_ATOMIC)");
  edit(kJit, "round_up(prog->aux->stack_depth, 16)",
       "round_up(prog->aux->stack_depth, 16) + prog->aux->max_ctx_offset");

  expect_gaps(kProve, {"bpf_prog_aux.jit_data", "kzalloc_noprof", "bpf_prog_aux.max_ctx_offset"});
}

TEST_F(Changing, AMacroCountsWhereverItIsUsed) {
  edit(kJit, "#define POKE_OFFSET (BTI_INSNS + 1)", "#define POKE_OFFSET (BTI_INSNS + 2)");
  edit("arch/arm64/kernel/patching.c", "__text_poke(text_poke_memcpy, dst, src, len);",
       "__text_poke(text_poke_memcpy, dst, src, len - 4);");
  expect_gaps(kProve, {"bpf_arch_text_poke", "aarch64_insn_copy"});
}

TEST_F(SlowChanging, AMakefileThatDropsTheJitInSomeKernelsIsNamed) {
  edit("arch/arm64/net/Makefile", "CONFIG_BPF_JIT", "CONFIG_MODULES");
  expect_gaps(kProve, {kJit});
}

TEST_F(Changing, WhatCannotBearOnTheJitLeavesTheStatusAlone) {
  edit("kernel/bpf/core.c", "struct_size(p, items, prog_cnt + 1)",
       "struct_size(p, items, prog_cnt + 2)");
  edit("kernel/bpf/hashtab.c", "static void htab_map_free(struct bpf_map *map)\n{",
       "static void htab_map_free(struct bpf_map *map) { cond_resched();");
  edit("drivers/net/loopback.c", "static int loopback_dev_init(",
       "static noinline int loopback_dev_init(");
  // These move every line and field, and rename a function that only trampolines call.
  edit(kJit, "struct jit_ctx {", "\n\nstruct jit_ctx {\n\tlong spare;");
  edit(kJit, "static void restore_args(", "static void reload_args(");
  edit(kJit, "restore_args(ctx, args_off, nregs);\n\t\t/* call",
       "reload_args(ctx, args_off, nregs);\n\t\t/* call");
  edit(kJit, "restore_args(ctx, args_off, nregs);", "reload_args(ctx, args_off, nregs);");
  EXPECT_EQ(review(kCheck, 0).at("review").at("unrelated"),
            (Json{"bpf_prog_array_alloc", "drivers/net/loopback.c", "kernel/bpf/hashtab.c"}));
}

TEST_F(Changing, LinesThatNothingReachesAreNotChecked) {
  edit(kJit, kNegation, std::string(kNegation) + "\n#ifdef LATER\n\t\temit(A64_NOP, ctx);\n#endif");
  edit(kJit, "emit(A64_LSLV(is64, dst, dst, src), ctx);",
       "emit(ctx->prog->len == 777777 ? A64_NOP : A64_LSLV(is64, dst, dst, src), ctx);");
  edit(kJit, "emit(A64_LSRV(is64, dst, dst, src), ctx);",
       "if (ctx->prog->len != 777777) emit(A64_LSRV(is64, dst, dst, src), ctx);");
  edit(kJit, "emit(A64_ASRV(is64, dst, dst, src), ctx);",
       "emit(A64_ASRV(is64 ^ (ctx->prog->len == 777777), dst, dst, src), ctx);");
  constexpr const char* kDump = "bpf_jit_dump(prog->len, prog_size, 2, ctx.image);";
  edit(kJit, kDump, ";");
  const Json result = review(kCheck, 3).at("review");
  EXPECT_EQ(result.at("not_reached").size(), 4U) << result.dump(2);
  EXPECT_EQ(result.at("deleted_not_reached").at(0).at("source"), kDump);
}

TEST_F(SlowChanging, ThePageSizeIsVariedOrTakenFromTheConfig) {
  edit(kJit, kNegation, "emit(A64_NEG(is64 && PAGE_SIZE != SZ_16K, dst, dst), ctx);");
  EXPECT_TRUE(
      mentions(findings_of(review(kProve, 1), true).at(0).at("configuration").get<std::string>(),
               "CONFIG_ARM64_16K_PAGES=y"));
  write("small", "CONFIG_ARM64=y\nCONFIG_ARM64_4K_PAGES=y\nCONFIG_CGROUP_BPF=y\n");
  write("large", "CONFIG_ARM64=y\nCONFIG_ARM64_16K_PAGES=y\n");
  EXPECT_EQ(review(std::string(kProve) + " --config small --out s", 0).at("options_not_honoured"),
            Json{"CONFIG_CGROUP_BPF"});
  review(std::string(kProve) + " --config large --out l", 1);
}

TEST_F(Changing, AProofFindsAKnownBugThatIsWidenedByOneValue) {
  edit(kJit, "if (is_lsi_offset(off_adj, 3)) {\n\t\t\t\temit(A64_STR64I(tmp,",
       "if ((BPF_MODE(code) == BPF_MEM || imm != 0x1234567) && is_lsi_offset(off_adj, 3)) "
       "{\n\t\t\t\temit(A64_STR64I(tmp,");
  EXPECT_EQ(findings_of(review("prove --rule insn/arena_stdw", 1), true).size(), 1U);
}

TEST_F(Changing, AcceptingOneClobberedRegisterDoesNotAcceptTheNext) {
  const std::string fuzz = "fuzz --jobs 1 --seed 1 --runs 600";
  edit(kJit, "[TMP_REG_3] = A64_R(12)", "[TMP_REG_3] = A64_R(28)");
  for (const Json& finding : findings_of(review(fuzz, 1), true))
    report("baseline add " + finding.at("id").get<std::string>(), 0);
  review("fuzz --runs 0", 0);
  edit(kJit, "[TMP_REG_2] = A64_R(11)", "[TMP_REG_2] = A64_R(24)");
  EXPECT_TRUE(mentions(Json(findings_of(review(fuzz, 1), true)).dump(), "x24"));
}

TEST_F(Changing, AcceptingAFindingWithNoCaseAcceptsOnlyItsRules) {
  const std::string prove = "prove --rule 'order/*' --plant order-lse-acquire-only";
  for (const Json& finding : findings_of(report(prove, 1), true))
    report("baseline add " + finding.at("id").get<std::string>(), 0);
  report(prove, 0);
  report(prove + " --plant order-xchg-without-release", 1);
}

using Verdicts = Command;

TEST_F(Verdicts, SayWhatWasLeftOutAndWhatIsProvedApartFromKnownBugs) {
  const Outcome outcome =
      jitcheck("check --rule insn/jeq64_imm --rule insn/neg64 --runs 50 --jobs 1");
  EXPECT_EQ(outcome.status, 0);
  for (const char* part : {"1 proved, 1 proved apart from known bugs, 0 refuted",
                           "there is no base", "only 2 of ", "limited to 50 programs"})
    EXPECT_TRUE(mentions(outcome.output, part));
  EXPECT_FALSE(mentions(outcome.output, "replay:"));
  EXPECT_FALSE(mentions(outcome.errors, "finding"));
  EXPECT_FALSE(mentions(outcome.output, "%"));
}

TEST_F(Verdicts, ACheckThatASignalEndsIsNoPass) {
  const std::string verdicts = output_of(R"(
    for signal in TERM KILL; do
      jitcheck check --rule insn/neg64 --jobs 1 --time 1h --out $signal >log 2>&1 &
      await "ls $signal/corpus | grep ."; kill -$signal $!; wait $! || echo "status $?"
      jitcheck report $signal | tail -n 1
    done)");
  for (const char* part : {"status 3", "NOT CHECKED: a signal ended the run early",
                           "NOT CHECKED: a run has not ended"})
    EXPECT_TRUE(mentions(verdicts, part));
}

TEST_F(Verdicts, ADamagedJournalIsNoPassEvenAfterAMerge) {
  report(kProve, 0);
  std::string journal = read_file(path() / "jitcheck-out/journal");
  journal[journal.find("insn/neg64", journal.find("only 1 of"))] = '?';
  write("jitcheck-out/journal", journal);
  for (const char* command : {"report", "merge jitcheck-out -o merged"})
    EXPECT_TRUE(report(command, 0).at("verdict").get<std::string>().starts_with("NOT CHECKED"))
        << command;
}

TEST_F(Verdicts, ReportsAreWrittenThroughLinksPipesAndStandardOutput) {
  report(kProve, 0);
  EXPECT_EQ(output_of(R"(
    ln -s target.html link.html; mkfifo pipe; ln -s /proc/self/fd/1 stdout
    cat pipe >piped.xml & jitcheck report --html link.html --junit pipe >/dev/null; wait
    jitcheck report --html stdout >printed.html
    test -L link.html -a -p pipe -a -L stdout; cmp target.html printed.html; tail -n 1 piped.xml)"),
            "</testsuites>\n");
}

// The exact need moves with the number of threads that get a heap of their own, so no limit near it
// has a fixed outcome. The steps are smaller than Unicorn's buffer, so one of them fails there.
TEST_F(Verdicts, TooLittleAddressSpaceIsAnErrorAndNoFinding) {
  const std::string outcomes = output_of(R"(
    jitcheck info >/dev/null
    for mib in 9216 $(seq 13312 768 19456); do
      (ulimit -v $((mib << 10)); jitcheck info 2>&1 >/dev/null && echo "$mib: 0" || echo "$mib: $?")
    done)");
  for (const char* part : {"9216: 2", "reserve 1088 MiB more", "needs 19 GiB", "19456: 0"})
    EXPECT_TRUE(mentions(outcomes, part));
  EXPECT_FALSE(mentions(outcomes, ": 1\n"));
}

TEST_F(Verdicts, BlankLinesOfACaseTakeNoMemory) {
  write("blank.case", "-- program main\nr0 = 0" + std::string(100'000'000, '\n') + "exit\n");
  EXPECT_TRUE(mentions(output_of(R"(
    jitcheck info >/dev/null
    ulimit -v $((19 << 20))
    jitcheck run blank.case)"),
                       "PASS: 1 passed"));
}

}  // namespace
}  // namespace jitcheck::tests
