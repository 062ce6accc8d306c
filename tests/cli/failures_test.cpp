// An error, a signal or a resource limit never becomes a verdict.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

constexpr const char* kMinimalCheck = "check --runs 1 --rule insn/neg64 --seed 1";

class Failures : public Command {
 protected:
  Failures() { write("equal.case", kEqualCase); }

  std::string get_reported_verdict() {
    return report("report jitcheck-out --junit junit.xml", 0).at("verdict");
  }
  std::string read_junit() { return read_file(path() / "junit.xml"); }

  // Starts `command` with a plant that makes kbuild wait, and returns once it does.
  static std::string start_blocked_build(const std::string& command) {
    return std::format(R"sh(mkdir tmp; seconds=600.$$
        printf -- '-- in Makefile\nPHONY := __all\n-- put\nPHONY := __all $(shell sleep %s)\n' $seconds >block.plant
        TMPDIR=$PWD/tmp jitcheck {} --plant block.plant >stdout 2>stderr &
        is_building() {{ grep -qsa "^sleep.$seconds" /proc/[0-9]*/cmdline; }}
        await is_building
        )sh",
                       command);
  }
};

TEST_F(Failures, ReportFailsAfterAnUnmetExpectFixed) {
  report(std::string(kMinimalCheck) + " --base 6.12 --expect-fixed equal.case", 1);
  EXPECT_TRUE(get_reported_verdict().starts_with("FAIL: equal.case does not fail at the base"));
  EXPECT_TRUE(mentions(read_junit(), "<failure"));
}

TEST_F(Failures, ReportShowsAnErrorUntilALaterRunSucceeds) {
  report(kMinimalCheck, 0);
  report(kMinimalCheck + edit("#include \"bpf_jit.h\"", "#error broken"), 2);
  EXPECT_TRUE(get_reported_verdict().starts_with("ERROR: a run failed: "));
  EXPECT_TRUE(mentions(read_junit(), "<error"));
  report(kMinimalCheck, 0);
  EXPECT_TRUE(get_reported_verdict().starts_with("PASS"));
}

TEST_F(Failures, ReportDoesNotPassAfterFuzzingDiedOnAFullDisk) {
  report("fuzz --jobs 1 --seed 1 --runs 100", 0);
  EXPECT_TRUE(
      mentions(output_of("ulimit -f $(($(stat -c %s jitcheck-out/journal) / 1024 + 2)); "
                         "jitcheck fuzz --jobs 1 --seed 2 --runs 100000 2>&1 || echo status $?"),
               "status 2"));
  EXPECT_FALSE(get_reported_verdict().starts_with("PASS"));
  EXPECT_TRUE(mentions(read_junit(), "<error"));
}

TEST_F(Failures, DataLimitGivesAnErrorOrTheCorrectVerdict) {
  report("run equal.case", 0);
  std::set<std::string> bisect_statuses;
  for (const int kibibytes :
       {300'000, 2'000'000, 3'000'000, 4'000'000, 5'000'000, 9'000'000, 60'000'000}) {
    const auto get_status = [&](const char* command) {
      return output_of(std::format("ulimit -d {}; jitcheck {} >&2 && echo -n 0 || echo -n $?",
                                   kibibytes, command));
    };
    bisect_statuses.insert(get_status("run --bisect equal.case"));
    EXPECT_TRUE(mentions("0 2 3", get_status("prove --rule insn/neg64 --no-reuse"))) << kibibytes;
  }
  EXPECT_EQ(bisect_statuses, (std::set<std::string>{"0", "125"}));
}

TEST_F(Failures, SigtermDuringABuildGivesNotChecked) {
  report(kMinimalCheck, 0);
  EXPECT_EQ(output_of(start_blocked_build("check") + R"(kill -TERM $!; wait $! || echo status $?
      await '! is_building'; ls tmp)"),
            "status 3\n");
  EXPECT_TRUE(
      read_file(path() / "stdout").starts_with("NOT CHECKED: a signal ended the run early"));
  EXPECT_TRUE(get_reported_verdict().starts_with("NOT CHECKED"));
}

TEST_F(Failures, SigtermGivesAnErrorInOtherCommands) {
  EXPECT_EQ(
      output_of(start_blocked_build("run equal.case --json") + "kill -TERM $!; wait $! || echo $?"),
      "2\n");
  EXPECT_TRUE(Json::parse(read_file(path() / "stdout")).contains("error"));
}

TEST_F(Failures, SigkillLeavesNoProcessNoTemporaryFileAndNoPass) {
  for (const char* command : {"check", "check --each"}) {
    report(kMinimalCheck, 0);
    output_of(start_blocked_build(command) + R"sh(kill -KILL $!
        await '! is_building'; await 'rmdir tmp')sh");
    EXPECT_TRUE(get_reported_verdict().starts_with("NOT CHECKED")) << command;
  }
}

// With a timeout that no other run has, the base builder must prove every rule.
TEST_F(Failures, SigkillEndsTheBaseBuilder) {
  output_of(std::format(R"sh(timeout=$((1000 + $$))s
      jitcheck prove --timeout $timeout --jobs 1 {} 2>log &
      await 'grep "proving the unpatched tree" log'; kill -KILL $!
      await '! grep -qsa "prove.--timeout.$timeout" /proc/[0-9]*/cmdline'
      jitcheck prove --timeout $timeout --jobs 1 {} 2>log2 &
      await 'grep "proving the unpatched tree" log2'; kill -KILL $!)sh",
                        kComparisonBug, kComparisonBug));
  EXPECT_TRUE(mentions(read_file(path() / "log2"), "proving the unpatched tree"));
}

TEST_F(Failures, SigtermBeforeTheLimitOfFuzzingGivesNotChecked) {
  EXPECT_EQ(output_of(R"(jitcheck fuzz --jobs 1 --seed 1 --runs 100000000 >&2 &
      await 'ls jitcheck-out/corpus | grep .'; kill -TERM $!; wait $! || echo $?)"),
            "3\n");
}

TEST_F(Failures, NextRunRemovesOnlyAbandonedTemporaryDirectories) {
  EXPECT_EQ(
      output_of(
          R"(mkdir -p tmp/{jitcheck-scratch-killed/work,jitcheck-scratch-in-use,jitcheck-output}
      TMPDIR=$PWD/tmp flock --shared tmp/jitcheck-scratch-in-use jitcheck run equal.case >&2; ls tmp)"),
      "jitcheck-output\njitcheck-scratch-in-use\n");
  EXPECT_FALSE(fs::exists(path() / "jitcheck-out"));
}

TEST_F(Failures, VerdictNamesAPatchThatAppliesOnlyWithFuzz) {
  const std::string diff =
      "--- a/README\n+++ b/README\n@@ -1,2 +1,3 @@\n Linux kernel\n+Added.\n ============\n";
  write("exact.patch", diff);
  write("fuzzy.patch", replace_all(diff, "Linux kernel", "Other context"));
  for (const std::string command : {"run equal.case", kMinimalCheck}) {
    EXPECT_FALSE(mentions(
        report(command + " --patch exact.patch", 0).at("verdict").get<std::string>(), "with fuzz"));
    EXPECT_TRUE(
        mentions(report(command + " --patch fuzzy.patch", 0).at("verdict").get<std::string>(),
                 "'fuzzy.patch' applies only with fuzz"));
  }
}

TEST_F(Failures, BaselineAddAcceptsAnIdThatRunHasPrinted) {
  const std::string run = std::string("run equal.case") + kComparisonBug;
  const std::string id = findings_of(report(run, 1), true).at(0).at("id");
  report("baseline add " + id + " --note reported", 0);
  EXPECT_EQ(findings_of(report(run, 1), false).at(0).at("note"), "reported");
}

}  // namespace
}  // namespace jitcheck::tests
