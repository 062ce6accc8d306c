// What jitcheck says that it covers, and what it does not.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

using Covering = Command;

TEST_F(Covering, InfoSaysWhatATreeHasAndWhatIsNotRun) {
  const Json older = report("info --kernel 6.1", 0), newer = report("info --kernel 6.12", 0);
  EXPECT_EQ(older.at("features").at("arenas"), false);
  EXPECT_EQ(newer.at("features").at("arenas"), true);
  EXPECT_EQ(older.at("empty_slot_counts"), true);
  EXPECT_EQ(newer.at("empty_slot_counts"), false);
  EXPECT_EQ(newer.at("registers").at("r0"), "x7");
  EXPECT_TRUE(newer.at("functions_not_run").empty());
  EXPECT_EQ(newer.at("unknown_instructions"), Json::array());
}

TEST_F(Covering, InfoGivesTheNumbersAndHooksOfTheNewestTree) {
  const Json newest = report("info --kernel 7.3", 0);
  for (const auto& [feature, is_there] : newest.at("features").items())
    EXPECT_EQ(is_there, true) << feature;
  EXPECT_EQ(newest.at("registers").at("r11"), "x9");
  EXPECT_EQ(newest.at("argument_limit"), 12);
  EXPECT_EQ(newest.at("frame_limit"), 16);
  EXPECT_TRUE(mentions(newest.at("hooks").at("checked").dump(), "bpf_jit_supports_fsession"));
  EXPECT_EQ(newest.at("signatures").at("function").at(0), "u64 ()");
  EXPECT_EQ(newest.at("hooks").at("unknown"), Json::array());
}

using SlowCovering = Covering;

TEST_F(SlowCovering, TheNumbersOfRegistersAndModesComeFromTheTree) {
  write("renumbered.plant", R"(
-- in include/linux/filter.h
(MAX_BPF_REG + 1)
-- put
(MAX_BPF_REG + 2)
-- in include/linux/filter.h
#define MAX_BPF_EXT_REG		(MAX_BPF_REG + 2)
-- put
#define MAX_BPF_EXT_REG (MAX_BPF_REG + 3)
-- in include/linux/filter.h
#define BPF_TAIL_CALL	0xf0
-- put
#define BPF_TAIL_CALL 0xe8
-- in kernel/bpf/core.c
BUILD_BUG_ON(BPF_REG_PARAMS + 2 != MAX_BPF_JIT_REG);
-- put
)");
  make_tree("linux", "7.3", {path() / "renumbered.plant"});
  write("plain", "CONFIG_ARM64=y\nCONFIG_BPF_JIT=y\n");
  EXPECT_EQ(report("info --kernel linux --config plain", 0).at("auxiliary_register"), 13);
  report(
      "check --kernel linux --config plain --rule insn/add64_reg --rule frame/tail-call/program "
      "--runs 500 --seed 1 --jobs 1",
      0);
}

TEST_F(Covering, WhatALaterTreeAddsIsNotCheckedEvenWithNoBase) {
  write("later.plant", R"(
-- in arch/arm64/net/bpf_jit_comp.c
bool bpf_jit_supports_kfunc_call(void)
-- put
bool bpf_jit_supports_callx(void);
bool bpf_jit_supports_callx(void) { return true; }
bool bpf_jit_supports_kfunc_call(void)
-- in arch/arm64/net/bpf_jit_comp.c
case BPF_JMP | BPF_TAIL_CALL:
-- put
case BPF_JMP | BPF_CALL | BPF_X:
  emit(A64_BLR(dst), ctx);
  break;
case BPF_JMP | BPF_TAIL_CALL:
-- in include/linux/filter.h
#define MAX_BPF_STACK	512
-- put
#define MAX_BPF_STACK 2048
-- in include/linux/bpf_verifier.h
INSN_F_SPI_MASK + 1 >= MAX_BPF_STACK / 8
-- put
true
)");
  make_tree("linux", "6.12", {path() / "later.plant"});
  const Json result = report("prove --kernel linux --rule insn/neg64", 3);
  for (const char* part : {"bpf_jit_supports_callx", "opcode 0x8d", "513 to 2048 bytes of stack"})
    EXPECT_TRUE(mentions(result.at("not_checked").dump(), part));
  EXPECT_EQ(result.at("findings"), Json::array());
}

TEST_F(Covering, AChangeThatIsNotRunIsNoPass) {
  write("verifier.plant",
        "-- in kernel/bpf/verifier.c\n\"infinite loop detected at insn %d\\n\"\n-- put\n\"loop at "
        "%d\\n\"\n");
  write("trampoline.plant",
        "-- in arch/arm64/net/bpf_jit_comp.c\nretaddr_off = stack_size + 8;\n-- put\nretaddr_off = "
        "stack_size;\n");
  const Json result =
      report("prove --rule insn/neg64 --plant trampoline.plant --plant verifier.plant", 3);
  EXPECT_TRUE(result.at("verdict").get<std::string>().starts_with("NOT CHECKED:"));
  EXPECT_TRUE(mentions(result.at("not_checked").dump(), "prepare_trampoline"));
  EXPECT_TRUE(mentions(result.at("not_checked").dump(), "is_state_visited"));
}

TEST_F(Covering, CoverageGrowsWithTheRunAndListsTheRest) {
  const auto coverage = [&](const char* runs) {
    return report(std::format("fuzz --coverage --jobs 1 --seed 1 --runs {0} --out {0}", runs), 0)
        .at("coverage");
  };
  const Json little = coverage("1"), more = coverage("1500");
  EXPECT_GT(more.at("lines_reached"), little.at("lines_reached"));
  EXPECT_GT(more.at("branches_reached"), little.at("branches_reached"));
  EXPECT_TRUE(mentions(little.at("not_reached").dump(), "A64_MUL"));
  EXPECT_FALSE(mentions(more.at("not_reached").dump(), "A64_MUL"));
}

TEST_F(Covering, AConfigDecidesTheOptions) {
  write("plain",
        "\xef\xbb\xbf"
        "CONFIG_ARM64=y\r\n\r\nCONFIG_BPF_JIT=y\r\n# CONFIG_ARM64_BTI_KERNEL is not set\r\n");
  write("prose", "This is no configuration.\n");
  EXPECT_EQ(report("info --config plain", 0).at("options"), Json{"none"});
  EXPECT_TRUE(mentions(error("info --config prose"), "prose:1:"));
}

}  // namespace
}  // namespace jitcheck::tests
