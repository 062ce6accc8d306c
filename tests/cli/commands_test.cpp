#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

constexpr const char* kGoodCase = "-- program main\nr0 = 1\nexit\n";
constexpr const char* kShortRun = " --jobs 1 --seed 1 --runs 1500";

class Checking : public Command {
 protected:
  void make_buggy_tree() {
    make_tree("buggy", "6.12", {project_path("corpus/plants/jsgt-includes-equal.plant")});
  }

  static std::size_t count_findings(const Json& report, bool is_new) {
    return findings_of(report, is_new).size();
  }

  // The reasons of the conformance cases that do not pass, by file name. All are skipped.
  std::map<std::string, std::string> conformance_skips(const std::string& directory,
                                                       const std::string& version) {
    const Json result = report("run " + shell_word(directory) + " --kernel " + version, 0);
    EXPECT_EQ(result.at("cases").size(), files_below(directory, {".data"}).size());
    std::map<std::string, std::string> skips;
    for (const Json& each : result.at("cases")) {
      if (each.at("status") == "pass") continue;
      EXPECT_EQ(each.at("status"), "skipped");
      skips[fs::path(each.at("name").get<std::string>()).stem()] = each.at("reason");
    }
    return skips;
  }
};

TEST_F(Checking, HelpNamesTheCommandsAndOptions) {
  const Outcome help = jitcheck("--help");
  EXPECT_EQ(help.status, 0);
  for (const char* word : {"check", "fuzz", "run", "Exit status"})
    EXPECT_TRUE(mentions(help.output, word));
  EXPECT_TRUE(mentions(jitcheck("fuzz --help").output, "--fail-fast"));
}

TEST_F(Checking, BadInputIsStatusTwoWithItsCause) {
  write("stale.patch", "--- a/Makefile\n+++ b/Makefile\n@@ -1 +1 @@\n-no such line\n+another\n");
  for (const auto& [arguments, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"frob", "'frob' is not a command"},
           {"fuzz --frob", "--frob"},
           {"fuzz --time soon", "is not a time"},
           {"fuzz --jobs 0", "from 1 to"},
           {"fuzz --kernel absent", "no such kernel tree"},
           {"fuzz --kernel .", "not a Linux source tree"},
           {"fuzz --patch stale.patch", "does not apply"},
           {"fuzz --plant absent", "no planted bug named 'absent'"},
           {"fuzz --base absent", "--base"},
           {"fuzz --baseline absent", "absent: cannot list"},
           {"run absent.case", "no such file"},
           {"run .", "there is no .case"}}) {
    EXPECT_TRUE(mentions(error(arguments), cause));
  }
}

TEST_F(Checking, AJitThatDoesNotCompileShowsTheCompilersMessage) {
  write("typo.plant",
        "-- in arch/arm64/net/bpf_jit_comp.c\nA64_NEG(is64, dst, dst)\n-- put\nA64_NEG(is64, dst, "
        "dts)\n");
  const std::string message = error("check --plant typo.plant");
  EXPECT_TRUE(mentions(message, "arch/arm64/net/bpf_jit_comp.c:"));
  EXPECT_TRUE(mentions(message, "undeclared identifier 'dts'"));
}

TEST_F(Checking, AKernelFunctionThatIsNotSuppliedIsAnErrorAndNoFinding) {
  write("needy.plant",
        "-- in arch/arm64/net/bpf_jit_comp.c\nctx.prog = prog;\n-- put\nctx.prog = prog; "
        "schedule();\n");
  EXPECT_TRUE(mentions(error("check --plant needy.plant"), "needs the function schedule()"));
}

TEST_F(Checking, AnErrorInAWorkerSavesTheCaseThatRepeatsIt) {
  const std::string line = "emit(A64_NEG(is64, dst, dst), ctx);";
  const std::string plant = edit(line, line + " if (i > 20) schedule();");
  const std::string message = error("fuzz --jobs 1 --seed 1 --runs 5000" + plant);
  const std::vector<fs::path> saved = files_below(path() / "jitcheck-out/unchecked");
  ASSERT_EQ(saved.size(), 1U) << message;
  EXPECT_TRUE(mentions(message, saved[0].filename().string()));
  EXPECT_TRUE(mentions(error("run " + saved[0].string() + plant), "needs the function schedule()"));
}

TEST_F(Checking, RunGivesTheWorstStatusOfItsCases) {
  write("pass.case", kGoodCase);
  write("skipped.case", "-- program main\nr0 = 1\nr0 <<= 64\nexit\n");
  write("fail.case", std::string(kGoodCase) + "-- result\n2\n");
  write("malformed.case", "-- program main\nr0 = \n");
  write("endless.case", "-- program main\ngoto pc-1\n");
  EXPECT_EQ(report("run skipped.case", 3).at("cases").at(0).at("status"), "skipped");
  EXPECT_EQ(report("run pass.case skipped.case", 0).at("cases").at(0),
            (Json{{"name", "pass.case"}, {"status", "pass"}, {"reason", ""}}));
  EXPECT_EQ(report("run pass.case fail.case", 1).at("cases").at(1).at("status"), "fail");
  EXPECT_TRUE(mentions(error("run fail.case malformed.case"), "malformed.case:2:"));
  EXPECT_TRUE(mentions(error("run endless.case"), "has not ended"));
  EXPECT_EQ(report("run .", 2).at("cases").size(), 5U);
}

TEST_F(Checking, CheckPassesOnEachTreeAndListsItsKnownBugs) {
  for (const std::string& version : trees_among()) {
    const Outcome outcome =
        jitcheck(std::format("check --rule 'frame/epilogue/*' --kernel {0} --out {0}-out{1} --json",
                             version, kShortRun));
    ASSERT_EQ(outcome.status, 0) << outcome.output << outcome.errors;
    EXPECT_TRUE(mentions(outcome.errors, "corruptions of emitted code were seen"));
    const Json result = Json::parse(outcome.output);
    EXPECT_EQ(result.at("programs"), 1500);
    EXPECT_GT(result.at("executions"), 1500);
    EXPECT_GT(result.at("cpu_seconds"), 0);
    // The tail-call count that 6.1 loses.
    EXPECT_EQ(result.at("findings").dump().contains("66ff4d61dc12"), version == "6.1");
  }
}

TEST_F(Checking, TheRegressionCaseFailsOnlyWithItsBug) {
  const std::string run =
      "run --kernel 6.1 " + in_project("corpus/regressions/frame-bottom-across-tail-call.case");
  EXPECT_EQ(jitcheck(run).status, 0);
  const Outcome planted = jitcheck(run + " --plant fpb-before-tail-entry");
  EXPECT_EQ(planted.status, 1);
  EXPECT_TRUE(mentions(planted.output, "reads 8 bytes at r10-8, not 8 bytes at r10-16"));
  EXPECT_TRUE(mentions(planted.output, "A64_SUB_I(1, fpb, fp, ctx->fpb_offset)"));
}

TEST_F(Checking, AFindingIsSavedAsACaseThatRunReplays) {
  const Json finding =
      report("fuzz --plant atomic-or-as-xor --jobs 2 --seed 1 --runs 20000 --fail-fast", 1)
          .at("findings")
          .at(0);
  EXPECT_EQ(finding.at("kind"), "mismatch");
  EXPECT_EQ(finding.at("new"), true);
  EXPECT_LE(finding.at("instructions"), 12);
  const std::string run = "run " + finding.at("case").get<std::string>();
  EXPECT_EQ(report(run + " --plant atomic-or-as-xor", 1).at("findings").at(0).at("id"),
            finding.at("id"));
  EXPECT_EQ(report(run, 0).at("findings"), Json::array());
}

TEST_F(Checking, AFindingIsKnownIfTheBaseOrTheBaselineHasIt) {
  make_buggy_tree();
  const auto fuzz = [&](const std::string& options, int status) {
    return report("fuzz --kernel buggy " + options + kShortRun, status);
  };
  EXPECT_NE(count_findings(fuzz("--out first", 1), true), 0U);
  EXPECT_NE(count_findings(fuzz("--out second --base 6.12", 1), true), 0U);
  EXPECT_NE(count_findings(fuzz("--out third --base buggy", 0), false), 0U);
  EXPECT_NE(count_findings(fuzz("--out fourth --baseline first/findings", 0), false), 0U);
}

TEST_F(Checking, AnEmptyBaselineMakesAKnownBugNew) {
  make_directory(path() / "none");
  const std::string run =
      "run --kernel 6.1 " + in_project("corpus/known/tail-call-count-lost-on-return.case");
  EXPECT_EQ(count_findings(report(run, 1), false), 1U);
  EXPECT_EQ(count_findings(report(run + " --baseline none", 1), true), 1U);
  EXPECT_NE(count_findings(
                report("check --kernel 6.1 --rule insn/neg64 --runs 0 --baseline none", 1), true),
            0U);
}

TEST_F(Checking, HeadIsTheBaseOfATreeWithUncommittedChanges) {
  make_buggy_tree();
  write("equal.case", kEqualCase);
  write("buggy/notes", "");
  ASSERT_TRUE(
      run_command({{"sh", "-ec",
                    "export GIT_CONFIG_GLOBAL=/dev/null; git init -q; git add notes arch/arm64/net;"
                    "git -c user.name=T -c user.email=t@example.org commit -qm first"},
                   path() / "buggy"})
          .ok);
  EXPECT_EQ(count_findings(report("run equal.case --kernel buggy", 1), true), 1U);
  write("buggy/notes", "edited");
  EXPECT_EQ(count_findings(report("run equal.case --kernel buggy", 1), false), 1U);
}

TEST_F(Checking, OneJobWithASeedAndACountRepeatsExactly) {
  const auto campaign = [&](const std::string& seed) {
    fs::remove_all(path() / "jitcheck-out");
    Json result = report("fuzz --plant jsgt-includes-equal --jobs 1 --runs 1500 --seed " + seed, 1);
    result.erase("cpu_seconds");
    result.erase("seed");
    for (const char* directory : {"corpus", "findings"}) {
      for (const fs::path& file : files_below(path() / "jitcheck-out" / directory)) {
        result[directory + file.filename().string()] = std::hash<std::string>()(read_file(file));
      }
    }
    return result;
  };
  const Json first = campaign("7");
  EXPECT_EQ(campaign("7"), first);
  EXPECT_NE(campaign("8"), first);
}

TEST_F(Checking, TheConformanceSuitePassesButForWhatATreeLacks) {
  const char* directory = std::getenv("JITCHECK_CONFORMANCE_DIR");
  if (directory == nullptr || *directory == '\0')
    GTEST_SKIP() << "JITCHECK_CONFORMANCE_DIR is not set";

  const auto recent = conformance_skips(directory, "6.12");
  for (const fs::path& file : files_below(directory, {".data"})) {
    const std::string name = file.stem();
    const bool shifts_too_far =
        name.contains("sh") && (name.ends_with("-imm-high") || name.ends_with("-imm-neg"));
    EXPECT_EQ(recent.contains(name), name == "callx" || shifts_too_far) << name;
  }
  for (const auto& [name, reason] : recent) EXPECT_TRUE(mentions(reason, "not valid in Linux"));

  const auto older = conformance_skips(directory, "6.1");
  EXPECT_GT(older.size(), recent.size());
  for (const auto& [name, reason] : older) {
    if (recent.contains(name)) continue;
    EXPECT_TRUE(mentions(reason, "verifier does not allow"));
    const std::array extension{"s/=", "s%=", "(s8", "(s16", "(s32", "bswap", "gotol"};
    EXPECT_TRUE(std::ranges::any_of(extension, [&](const char* mark) {
      return reason.contains(mark);
    })) << reason;
  }
}

}  // namespace
}  // namespace jitcheck::tests
