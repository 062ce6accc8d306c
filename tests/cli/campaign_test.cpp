// Campaigns that go on for long, on a moving tree and a machine that fails.
#include "fuzz/corpus.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

class Campaigns : public Command {
 protected:
  static std::string fuzz(int seed, int runs) {
    return std::format("fuzz --jobs 1 --seed {} --runs {}", seed, runs);
  }

  static std::set<std::string> ids_in(const Json& findings) {
    std::set<std::string> ids;
    for (const Json& finding : findings) ids.insert(finding.at("id"));
    return ids;
  }

  // Those that the file `log` announces must be in the report, perhaps under another that stands
  // for their bug, and have their cases.
  void expect_announced(const Json& result) {
    std::size_t announced = 0;
    const std::string log = read_file(path() / "log");
    Json findings = result.at("findings");
    for (const Json& finding : result.at("findings"))
      findings.insert(findings.end(), finding.at("also").begin(), finding.at("also").end());
    const auto ids = ids_in(findings);
    for (const std::string_view line : split_lines(log)) {
      if (!line.starts_with("new finding ")) continue;
      ++announced;
      EXPECT_TRUE(ids.contains(std::string(split(split_words(line).at(2), ':').at(0)))) << line;
    }
    EXPECT_GT(announced, 0U);
    for (const Json& finding : findings)
      EXPECT_TRUE(fs::exists(path() / finding.at("case").get<std::string>()));
  }

  void kill_at_random(int rounds) {
    output_of(std::format(R"(
        RANDOM=1
        for round in $(seq {0}); do
          jitcheck fuzz --jobs 2 --seed $round {1} 2>>log &
          ((round != 1)) || await 'grep "^new finding" log'
          sleep $((RANDOM % 3)).$((RANDOM % 10))
          kill -9 $!
          wait $! || [ $? = 137 ]
        done)",
                          rounds, kComparisonBug));
    const Json killed = report("report jitcheck-out", 0);
    EXPECT_EQ(killed.at("ended"), false);
    EXPECT_EQ(killed.at("warnings"), Json::array());
    expect_announced(killed);
    expect_announced(report(fuzz(0, 10) + kComparisonBug, 1));
  }
};

TEST_F(Campaigns, ARunGoesOnFromTheLastAndMarksWhatIsFixed) {
  const auto first = findings_of(report(fuzz(1, 1500) + kComparisonBug, 1), true);
  const Json again = report(fuzz(1, 10) + kComparisonBug, 1);
  EXPECT_EQ(ids_in(findings_of(again, true)), ids_in(first));
  EXPECT_EQ(again.at("programs"), 10);

  const Json mended = report(fuzz(1, 10), 0);
  EXPECT_EQ(ids_in(mended.at("fixed")), ids_in(first));
  EXPECT_FALSE(fs::exists(path() / first.at(0).at("case").get<std::string>()));
  const Json whole = report("report jitcheck-out", 0);
  EXPECT_EQ(ids_in(whole.at("fixed")), ids_in(first));
  EXPECT_EQ(whole.at("programs"), 1520);
  EXPECT_EQ(whole.at("runs").at(0).at("patches").at(0).at("name"), "jsgt-includes-equal");

  EXPECT_EQ(ids_in(findings_of(report(fuzz(1, 0) + kComparisonBug, 1), true)), ids_in(first));
}

TEST_F(Campaigns, AFindingThatATreeCannotRunIsNotCalledFixed) {
  report("prove --rule insn/arena_stdw", 0);
  EXPECT_EQ(report("prove --rule insn/neg64 --kernel 6.1", 0).at("fixed"), Json::array());
  EXPECT_TRUE(mentions(report("report jitcheck-out", 0).at("not_run").dump(), "arena"));
}

TEST_F(Campaigns, AnAcceptedFindingIsKnown) {
  const std::string id =
      findings_of(report(fuzz(1, 1500) + kComparisonBug, 1), true).at(0).at("id");
  EXPECT_TRUE(mentions(error("baseline add absent-1"), id));
  report("baseline add " + id + " --note 'sent to the list\n-- asm'", 0);
  EXPECT_TRUE(mentions(report("report jitcheck-out", 0).at("verdict").get<std::string>(), "PASS"));
  EXPECT_TRUE(mentions(report(fuzz(2, 3000) + kComparisonBug, 0).at("findings").dump(),
                       "sent to the list"));
}

TEST_F(Campaigns, AFindingWithNoCaseCanBeAcceptedAndFixed) {
  const std::string prove = "prove --rule order/atomic64_xchg/llsc",
                    bug = " --plant order-xchg-without-release";
  const std::string id = findings_of(report(prove + bug, 1), true).at(0).at("id");
  report("baseline add " + id + " --note later --baseline accepted", 0);
  EXPECT_EQ(report(prove + bug + " --baseline accepted", 0).at("findings").at(0).at("note"),
            "later");
  EXPECT_EQ(ids_in(report(prove, 0).at("fixed")), std::set{id});
}

TEST_F(Campaigns, WorkersThatDieOrStopAreReplacedAndASecondRunIsRefused) {
  const std::string output = output_of(R"(
      jitcheck fuzz --jobs 1 --json >result 2>log &
      pids() { jitcheck report jitcheck-out --json | sed -n 's/^      "pid": \(.*\),/\1/p'; }
      count=1
      for signal in KILL STOP; do
        await '(($(pids | wc -l) == count))'
        kill -$signal $(pids | tail -1)
        count=$((count + 1))
      done
      await '(($(pids | wc -l) == 3))'
      jitcheck fuzz --runs 1 2>&1 || echo "status $?"
      kill -TERM $!
      wait $!)");
  EXPECT_TRUE(mentions(output, "another jitcheck is using this directory"));
  EXPECT_TRUE(mentions(output, "status 2"));
  EXPECT_TRUE(mentions(read_file(path() / "log"), "hangs"));
  EXPECT_TRUE(mentions(read_file(path() / "result"), "PASS"));
}

TEST_F(Campaigns, ARunThatOutlastsAnUpgradeNamesTheNewProgram) {
  const std::string output = output_of(std::format(R"sh(
      program=$(command -v jitcheck); cp "$program" copy; ln -s "$program-data" .
      exec 3<copy; rm copy
      /proc/self/fd/3 {} {} || true)sh",
                                                   fuzz(1, 1500), kComparisonBug));
  EXPECT_TRUE(mentions(output, "/copy run "));
}

TEST_F(Campaigns, AKillLosesNoAnnouncedFinding) { kill_at_random(3); }

TEST_F(Campaigns, AJournalThatCannotGrowEndsTheRunAndLosesNothing) {
  EXPECT_EQ(jitcheck(fuzz(1, 1500) + kComparisonBug + " 2>log").status, 1);
  const std::string output =
      output_of(std::format("ulimit -f $(($(stat -c %s jitcheck-out/journal) / 1024 + 1)); "
                            "jitcheck fuzz {} 2>&1 || echo status $?",
                            kComparisonBug));
  EXPECT_TRUE(mentions(output, "journal: cannot write"));
  EXPECT_TRUE(mentions(output, "status 2"));
  EXPECT_EQ(report("report jitcheck-out", 0).at("warnings"), Json::array());
  EXPECT_FALSE(findings_of(report(fuzz(1, 0) + kComparisonBug, 1), true).empty());
}

TEST_F(Campaigns, TheCorpusIsWeededAndCapped) {
  const fs::path corpus = path() / "jitcheck-out/corpus";
  report(fuzz(1, 500), 0);
  const auto files = fuzz::corpus_files(corpus);
  const fs::path redundant = corpus / std::string(40, 'a');
  write_file(redundant, read_file(files.back()) + "rest");
  write_file(corpus / "mine", read_file(files.back()) + "more");
  report(fuzz(1, 0), 0);
  EXPECT_FALSE(fs::exists(redundant));
  EXPECT_GT(fuzz::corpus_files(corpus).size(), files.size() / 2);
  fuzz::cap_corpus(corpus, 10);
  EXPECT_EQ(files_below(corpus).size(), 11U);
  EXPECT_TRUE(fs::exists(corpus / "mine"));
}

TEST_F(Campaigns, ShardsShareTheWorkAndMergeIntoTheWhole) {
  const auto shard = [&](const char* name) {
    return report(
        std::format("check --rule 'insn/xor*' --jobs 1 --seed 1 --runs 300 --shard {0}/2 --out {0}",
                    name),
        0);
  };
  const Json first = shard("1"), second = shard("2");
  EXPECT_EQ(first.at("rules").size(), 2U);
  EXPECT_NE(fuzz::corpus_files(path() / "1/corpus").back().filename(),
            fuzz::corpus_files(path() / "2/corpus").back().filename());
  EXPECT_TRUE(mentions(report("merge 1 -o all", 0).at("verdict").get<std::string>(),
                       "NOT CHECKED: 2 rules left"));
  const Json all = report("merge 1 2 -o all", 0);
  EXPECT_EQ(all.at("rules").size(), 4U);
  EXPECT_EQ(all.at("programs"), 600);
  EXPECT_EQ(ids_in(all.at("findings")), ids_in(first.at("findings")));
  EXPECT_EQ(ids_in(report(fuzz(1, 0) + " --out all", 0).at("findings")),
            ids_in(first.at("findings")));
  for (const char* bad : {"3/2", "1/0", "1", "a/b", "-1/2"})
    EXPECT_TRUE(mentions(error(std::format("fuzz --shard={}", bad)), "K/N"));
  EXPECT_TRUE(mentions(error("merge 1 absent -o more"), "no such directory"));
  EXPECT_FALSE(fs::exists(path() / "more"));
}

TEST_F(Campaigns, WorkersWithOnePidInTwoNamespacesAreTwo) {
  if (!shell("unshare --map-root-user --pid --fork true").ok)
    GTEST_SKIP() << "no user namespaces here";
  report(fuzz(1, 0), 0);
  // Side by side, or the kernel would use the first namespace's number again.
  output_of(R"(for out in 1 2; do
      unshare --map-root-user --pid --fork sh -c "jitcheck fuzz --jobs 1 --runs 1 --out $out; touch $out/done
        until [ -e 1/done -a -e 2/done ]; do sleep 0.1; done" &
    done; wait)");
  const Json workers = report("merge 1 2 -o both", 0).at("workers");
  ASSERT_EQ(workers.size(), 2U);
  EXPECT_EQ(workers[0].at("pid"), workers[1].at("pid"));
  EXPECT_EQ(workers[0].at("namespaces").at(3).at("name"), "pid");
  EXPECT_NE(workers[0].at("namespaces").at(3), workers[1].at("namespaces").at(3));
}

TEST_F(Campaigns, ThePlainFuzzerCrashesOnlyOnANewFinding) {
  EXPECT_TRUE(mentions(output_of("mkdir corpus; jitcheck-fuzzer -seed=1 -runs=500 corpus 2>&1"),
                       "Done 500 runs"));
  for (const std::string plant : {"jsgt-includes-equal", "jit-reads-null-image"}) {
    const auto result =
        shell("jitcheck-fuzzer -seed=1 -runs=20000 -exact_artifact_path=crash --plant=" + plant);
    EXPECT_FALSE(result.ok);
    EXPECT_TRUE(mentions(result.errors, "new finding"));
    EXPECT_EQ(findings_of(report("run crash --plant " + plant, 1), true).size(), 1U);
  }
}

using SlowCampaigns = Campaigns;

TEST_F(SlowCampaigns, AnAcceptedFindingHidesNoOther) {
  const std::string id =
      findings_of(report(fuzz(1, 1500) + kComparisonBug, 1), true).at(0).at("id");
  report("baseline add " + id, 0);
  EXPECT_EQ(
      findings_of(report(fuzz(3, 1500) + kComparisonBug + " --plant atomic-or-as-xor", 1), true)
          .size(),
      1U);
}

TEST_F(SlowCampaigns, FiftyKillsLoseNoAnnouncedFinding) { kill_at_random(50); }

TEST_F(SlowCampaigns, AFullDiskLosesNoAnnouncedFinding) {
  if (!shell("unshare --map-root-user --mount mount -t tmpfs none .").ok)
    GTEST_SKIP() << "no mount namespaces here";
  write("fill.sh", std::format(R"(
      mkdir disk; mount -t tmpfs -o size=30M none disk
      jitcheck fuzz --jobs 2 --seed 1 --out disk/out {} 2>log &
      until grep -q "^new finding" log; do sleep 0.1; done
      cat /dev/zero >disk/filler
      wait $!; echo status $?
      cp -r disk/out jitcheck-out)",
                               kComparisonBug));
  EXPECT_TRUE(mentions(output_of("unshare --map-root-user --mount sh fill.sh"), "status 2"));
  EXPECT_TRUE(mentions(read_file(path() / "log"), "No space left on device"));
  expect_announced(report(fuzz(1, 10) + kComparisonBug, 1));
}

}  // namespace
}  // namespace jitcheck::tests
