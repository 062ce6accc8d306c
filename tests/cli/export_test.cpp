// What is exported is only compiled here. tests/guest/ runs it.
#include "kernel/source/locate.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

using Exporting = Command;

constexpr const char* kCallingCase = R"(
-- program main
r6 = *(u32 *)(r1 +4)
r7 = map[int][0]+8
lock *(u64 *)(r7 +0) += r6
r6 %= 7
r1 = r6
call sub
if r0 > 0xfffffff0 goto exit
call 7
r1 = *(u64 *)(r7 +0)
r0 ^= r1
exit
sub:
r0 = r1
r0 s/= -3
exit
-- mem
01 02 03 04 05 06 07 08
-- region int 16
)";

TEST_F(Exporting, AConformanceFileFailsOnlyWithTheBug) {
  write("equal.case", kEqualCase);
  EXPECT_EQ(
      report("export equal.case --as conformance -o equal.data --plant jsgt-includes-equal", 0)
          .at("shows_failure"),
      true);
  EXPECT_EQ(report("run equal.data", 0).at("cases").at(0).at("status"), "pass");
  EXPECT_EQ(report("run equal.data --plant jsgt-includes-equal", 1).at("cases").at(0).at("status"),
            "fail");
  write("calls.case", kCallingCase);
  write("calls.data", jitcheck("export calls.case --as conformance").output);
  EXPECT_EQ(report("run calls.data", 0).at("cases").at(0).at("status"), "pass");
}

TEST_F(Exporting, ABranchThatTheVerifierWouldDecideGetsTwoRegisters) {
  write("self.case", "-- program main\nif r2 s> r2 goto pc+2\nr0 = 0\nexit\nr0 = 1\nexit\n");
  const Json made =
      report("export self.case --as selftest --kernel 7.3 --plant jsgt-includes-equal", 0);
  EXPECT_EQ(made.at("shows_failure"), true);
  EXPECT_FALSE(made.at("text").get<std::string>().contains("\"if r2 s> r2 "));
}

TEST_F(Exporting, AWrongAddressThatIsOnlyStoredIsAlsoUsed) {
  write("stored.case",
        "-- program main\nr1 = 0\ncall bpf_throw\nexit\n"
        ".exception_callback\n*(u64 *)(r10 -8) = r10\nr0 = 0\nexit\n");
  EXPECT_EQ(
      report("export stored.case --as selftest --kernel 7.3 --plant exception-callback-without-r10",
             0)
          .at("shows_failure"),
      true);
}

TEST_F(Exporting, AStackArgumentThatIsAnAddressBecomesANumber) {
  write("argument.case",
        "-- program main\n*(u64 *)(r11 -8) = r1\n*(u64 *)(r11 -16) = r1\n*(u64 *)(r11 -24) = r1\n"
        "*(u64 *)(r11 -32) = r1\n*(u64 *)(r11 -40) = r1\n*(u64 *)(r10 -16) = 0\ncall pc+2\n"
        "r0 = 0\nexit\n.function\nr0 = *(u64 *)(r11 +40)\nexit\n");
  EXPECT_EQ(report("export argument.case --as selftest --kernel 7.3 "
                   "--plant stack-argument-loaded-from-next-slot",
                   0)
                .at("shows_failure"),
            true);
}

TEST_F(Exporting, AWrongLoadFromAnUnwrittenSlotShows) {
  write("unwritten.case",
        "-- program main\nr4 = *(u16 *)(r10 -16)\n*(u64 *)(r11 -8) = 0\n*(u64 *)(r11 -16) = 0\n"
        "*(u64 *)(r11 -24) = 0\n*(u64 *)(r11 -32) = 0\ncall pc+2\nr0 = 0\nexit\n"
        ".function\nr0 = *(u64 *)(r11 +32)\nexit\n");
  EXPECT_EQ(report("export unwritten.case --as selftest --kernel 7.3 "
                   "--plant outgoing-area-ignored-by-loads",
                   0)
                .at("shows_failure"),
            true);
}

TEST_F(Exporting, AValueThatATimedLoopSpoilsAndOnlyAHelperGetsShows) {
  write("timer.case",
        "-- machine\nmay-goto-turns: 3\n-- program main\nr4 = 7\nmay_goto pc+1\ngoto pc-2\n"
        "call kfunc#0\nexit\n");
  EXPECT_EQ(
      report("export timer.case --as selftest --kernel 7.3 --plant timer-forgets-registers", 0)
          .at("shows_failure"),
      true);
}

TEST_F(Exporting, CProgramsAndSelftestsCompileWithNoWarning) {
  write("calls.case", kCallingCase);
  const std::string selftests =
      shell_word((tree::locate_tree("6.12") / "tools/testing/selftests/bpf/progs").string());
  for (const std::string& file :
       {std::string("calls.case"), known("tail-call-count-lost-on-return") + " --kernel 6.1"}) {
    report("export --as c -o program.c " + file, 0);
    report("export --as selftest -o selftest.c " + file, 0);
    const auto result = shell(
        "clang -Wall -Wextra -Werror program.c -o program; clang --target=bpf -mcpu=v4 -g "
        "-O2 -Wall -Werror -I/usr/include/$(uname -m)-linux-gnu -I" +
        selftests + " -c selftest.c");
    EXPECT_TRUE(result.ok) << result.errors;
  }
}

TEST_F(Exporting, CProgramsThatNeedBtfOrCapabilitiesCompileWithNoWarning) {
  for (const char* name : {"exception", "indirect-jump", "stack-arguments", "barrier", "context"}) {
    report("export --kernel 7.3 --as c -o program.c " + kind_of_case(name), 0);
    output_of("clang -Wall -Wextra -Werror -fsyntax-only program.c");
  }
}

TEST_F(Exporting, AWrongAddressIsMadeToShowInTheResult) {
  write("store.case",
        "-- program main\nr2 = map[jumps]\nr3 = 0\ntail_call\nr0 = 0\nexit\n-- program "
        "callee\n*(u64 *)(r10 -8) = 0\nr0 = 0\nexit\n-- array jumps 1\n0: callee\n");
  const Json made = report(std::string("export store.case --as test_bpf") + kFrameBottomBug, 0);
  EXPECT_EQ(made.at("shows_failure"), true);
  EXPECT_TRUE(mentions(made.at("text").get<std::string>(), "TAIL_CALL(1)"));
  EXPECT_TRUE(mentions(made.at("text").get<std::string>(), "BPF_LDX_MEM"));
  write("saved.case",
        "-- fails mismatch at step 3 of input 1: address\n" + read_file(path() / "store.case"));
  const Json on_fixed_tree = report("export saved.case --as test_bpf --kernel 6.1", 0);
  EXPECT_EQ(on_fixed_tree.at("warnings").size(), 1U);
  EXPECT_TRUE(mentions(on_fixed_tree.at("text").get<std::string>(), "BPF_LDX_MEM"));
}

TEST_F(Exporting, AFormatThatCannotExpressACaseSaysWhy) {
  const std::string counts = "export " + known("tail-call-count-lost-on-return");
  EXPECT_TRUE(mentions(error(counts + " --as test_bpf"), "has no subprograms"));
  EXPECT_TRUE(mentions(error(counts + " --as conformance"), "no maps"));
  EXPECT_TRUE(mentions(error(counts + " --as pascal"), "is none of"));
  EXPECT_TRUE(
      mentions(error("export --as test_bpf " + known("isb-with-reserved-option")), "classic"));
  for (const char* name : {"links", "kfuncs", "traced-result"})
    EXPECT_TRUE(
        mentions(error("export --kernel 7.3 --as c " + kind_of_case(name)), "try --as selftest"));
  write("nested.case",
        "-- machine\nmay-goto-turns: 2\n-- program main\nouter:\nr0 = 0\nmay_goto exit\ncall "
        "inner\ngoto outer\nexit\n"
        "inner:\nr0 = 0\nmay_goto +1\ngoto inner\nexit\n");
  EXPECT_TRUE(mentions(error("export nested.case --as c"), "a real count for may_goto"));
  write("address.case",
        "-- program main\nif r1 == r2 goto +0\nr0 = *(u64 *)(r10 -8)\nr0 += r5\nexit\n");
  EXPECT_TRUE(mentions(error("export address.case --as c"), "undefined"));
  EXPECT_TRUE(mentions(error("export address.case --as c -o address.case"), "the case itself"));
}

}  // namespace
}  // namespace jitcheck::tests
