// `prove` on a user's own programs, and the same proof inside `check`.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

class ProgramProofs : public Command {
 protected:
  void compile_xdp() {
    output_of("clang -target bpfel -O2 -g -c -o xdp.o " +
              in_project("tests/samples/imports/xdp.bpf.c"));
  }

  std::string signed_as_unsigned() {
    return edit("jmp_cond = A64_COND_GT;", "jmp_cond = A64_COND_HI;");
  }

  std::string remark_on(const std::string& arguments, int status) {
    return report("prove " + arguments, status).at("rules").at(0).at("remark");
  }
};

TEST_F(ProgramProofs, LoopsCallsTailCallsAndArenasAreProved) {
  for (const std::string& version : trees_among())
    report(std::format("prove --kernel {} {} {}", version, in_project("corpus/regressions"),
                       in_project("tests/samples/version-1.case")),
           0);
  report("prove --kernel 7.3 " + in_project("tests/samples/version-2.case"), 0);
}

TEST_F(ProgramProofs, ABugThatRunsMissIsRefutedWithAnInput) {
  compile_xdp();
  report("prove xdp.o", 0);
  const std::string plant = signed_as_unsigned();
  report("run xdp.o" + plant, 0);
  const std::string remark = remark_on("xdp.o --out out" + plant, 1);
  for (const char* part : {"s> ", "from r", "b.hi", "with an input on which it goes wrong"})
    EXPECT_TRUE(mentions(remark, part));
  report("run out/inputs" + plant, 1);
  report("run out/inputs", 0);
}

TEST_F(ProgramProofs, ABugThatAProgramDoesNotMeetLeavesItProved) {
  write("a.case", "-- program main\nr0 = 0\nif r2 s< 5 goto exit\nr0 = 1\nexit\n");
  report("prove a.case" + signed_as_unsigned(), 0);
}

TEST_F(ProgramProofs, AStateThatNoInputGivesIsStillShown) {
  write("a.case", "-- program main\nr0 = 0\nif r2 s> 5 goto exit\nr0 = 1\nexit\n");
  const Json result = report("prove a.case" + signed_as_unsigned(), 1);
  EXPECT_TRUE(
      mentions(result.at("rules").at(0).at("remark").get<std::string>(), "no input was found"));
  EXPECT_TRUE(result.at("findings").at(0).at("case").is_string());
}

TEST_F(ProgramProofs, AWrongFrameOrAMissingBarrierRefutesOne) {
  write("frame.case", "-- program main\n*(u64 *)(r10 -8) = 1\nr0 = 0\nexit\n");
  EXPECT_TRUE(mentions(remark_on("frame.case --plant sp-not-restored", 1), "it is not always so"));
  write("order.case",
        "-- machine\nlse: off\n-- program main\nr0 = 0\nr0 = atomic64_xchg((u64 *)(r1 +0), "
        "r0)\nexit\n-- mem 8\n");
  report("run order.case --plant order-xchg-without-release", 0);
  EXPECT_TRUE(
      mentions(remark_on("order.case --plant order-xchg-without-release", 1), "fully ordered"));
}

TEST_F(ProgramProofs, AKnownBugRefutesOneToo) {
  const Json result = report("prove " + known("arena-store-overwrites-address"), 1);
  EXPECT_FALSE(findings_of(result, false).empty());
  EXPECT_TRUE(findings_of(result, true).empty());
}

TEST_F(ProgramProofs, ItSaysWhatWasProvedOfRewrites) {
  write("a.case",
        "-- machine\nway: verifier\n-- program main\nr0 = *(u64 *)(r1 +0)\nr2 = *(u64 *)(r1 "
        "+8)\nr0 s/= r2\nexit\n-- mem 16\n");
  EXPECT_TRUE(mentions(remark_on("a.case --kernel 7.3", 0),
                       "the tree's verifier has rewritten 1 instruction"));
  EXPECT_TRUE(mentions(remark_on("a.case --kernel 7.3", 0), "Each rewrite is proved too"));
  EXPECT_TRUE(mentions(remark_on("--kernel 7.3 " + in_project("tests/samples/version-3.case"), 0),
                       "3 only run"));
}

// The verifier removes the throw, and keeps its callback.
TEST_F(ProgramProofs, WhatTheVerifierHasRemovedIsNotAskedFor) {
  write("a.case",
        "-- machine\nway: verifier\n-- program main\nr0 = 0\nif r0 == 0 goto exit\nr1 = 1\ncall "
        "bpf_throw\nexit\n"
        ".exception_callback\nr0 = 1\nexit\n");
  for (const std::string& version : trees_among("6.12 7.3"))
    report("prove a.case --kernel " + version, 0);
}

TEST_F(ProgramProofs, TheShadowCallStackIsFollowedThroughAThrow) {
  write("a.case",
        "-- machine\noptions: pac kcfi scs\n-- program main\nr1 = 1\ncall "
        "bpf_throw\nexit\n.exception_callback\nr0 = 1\nexit\n");
  report("prove a.case --kernel 7.3", 0);
  report("prove a.case --kernel 7.3" + edit("if (scs_is_enabled())", "if (0)"), 1);
}

TEST_F(ProgramProofs, WhatHasNoCodeIsNotChecked) {
  report("prove " + in_project("tests/samples/attachments-v4.case"), 3);
  write("a.case", "-- program main\nr0 = 1\nr0 s/= 3\nexit\n");
  report("prove a.case --kernel 6.1", 3);
  EXPECT_TRUE(mentions(error("prove a.case --rule 'insn/*'"), "built-in rules"));
}

TEST_F(ProgramProofs, RunAndExportTakeTheUsersPacket) {
  compile_xdp();
  const std::string plant = signed_as_unsigned();
  write("bad.hex", "08 06 00 00 00 00 00 00\r\nFF ff ff ff ff ff ff ff\r\n");
  write("good.bin", std::string("\x08\x06\0\0\0\0\0\0\x01\0\0\0\0\0\0\0", 16));
  report("run xdp.o --packet bad.hex" + plant, 1);
  report("run xdp.o --packet good.bin" + plant, 0);
  EXPECT_EQ(report("export xdp.o --as c --packet bad.hex" + plant, 0).at("shows_failure"), true);
  const Json passing = report("export xdp.o --as c --packet bad.hex", 0);
  EXPECT_EQ(passing.at("shows_failure"), false);
  EXPECT_EQ(passing.at("warnings"), Json::array());
  write("odd.hex", "08 0");
  EXPECT_TRUE(mentions(error("run xdp.o --packet odd.hex"), "odd.hex: it has an odd number"));
}

TEST_F(ProgramProofs, RunTakesTheUsersContext) {
  write("a.log",
        "0: (79) r2 = *(u64 *)(r1 +0)\n1: (b7) r0 = 1\n2: (65) if r2 s> 0x5 goto pc+1\n3: (b7) r0 "
        "= 2\n4: (95) exit\n");
  write("a.case",
        "-- program main\nr2 = *(u64 *)(r1 +0)\nr0 = 1\nif r2 s> 5 goto exit\nr0 = 2\nexit\n-- mem "
        "8\n");
  write("negative", "ffffffffffffffff");
  write("small", "0100000000000000");
  const std::string plant = signed_as_unsigned();
  for (const std::string file : {"a.log", "a.case"}) {
    report(std::format("run {} --context negative{}", file, plant), 1);
    report(std::format("run {} --context small{}", file, plant), 0);
  }
  EXPECT_TRUE(mentions(error("run a.log --packet small"), "reads no packet"));
}

using SlowProgramProofs = ProgramProofs;

TEST_F(SlowProgramProofs, DebiansXdpObjectsAreProved) {
  EXPECT_GE(report("prove --kernel 7.3 /usr/lib/*/bpf", 0).at("rules").size(), 5U);
}

// The rules compile short programs, and no run has that value.
TEST_F(SlowProgramProofs, CheckCatchesOneValueInALongProgram) {
  const std::string plant =
      edit("case BPF_ALU64 | BPF_XOR | BPF_X:",
           "case BPF_ALU64 | BPF_XOR | BPF_X:\nif (ctx->prog->len > 40) {\nemit(A64_CMP_I(1, dst, "
           "0x7b5), ctx);\n"
           "emit(A64_B_(A64_COND_NE, 2), ctx);\nemit(A64_ADD_I(1, dst, dst, 1), ctx);\n}");
  report("fuzz --kernel 6.1 --runs 2000 --seed 1 --jobs 1 --out fuzzed" + plant, 0);
  report("prove --kernel 6.1 --out proved" + plant, 0);
  EXPECT_TRUE(mentions(
      report("check --kernel 6.1 --runs 2000 --seed 1 --jobs 1" + plant, 1).at("findings").dump(),
      "^="));
}

}  // namespace
}  // namespace jitcheck::tests
