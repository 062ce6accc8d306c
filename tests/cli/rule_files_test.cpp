// `prove` on a user's own rules.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

constexpr const char* kAddRule =
    "-- jitcheck rule 1\n-- bpf\nrD += k\n-- when\nk > 0 && k < 4096\n-- emit\nemit(A64_ADD_I(1, "
    "rD, rD, k), ctx);\n";

class RuleFiles : public Command {
 protected:
  std::string rule_with(const std::string& from, const std::string& to) {
    write("a.rule", replace_all(kAddRule, from, to));
    return "prove a.rule";
  }
};

TEST_F(RuleFiles, EachShippedOneGivesItsExpectedResult) {
  for (const std::string& version : trees_among("6.12 7.3")) {
    const Json rules =
        report(std::format("prove --kernel {} {} {}", version, in_project("corpus/rules"),
                           in_project("tests/samples/version-1.rule")),
               1)
            .at("rules");
    EXPECT_GT(rules.size(), 15U);
    for (const Json& rule : rules)
      EXPECT_EQ(rule.at("status"),
                rule.at("name").get<std::string>().contains("rules/wrong/") ? "refuted" : "proved")
          << rule;
  }
}

TEST_F(RuleFiles, ARefutationShowsTheValuesBothResultsAndTheWords) {
  const Json finding = report(rule_with("(1, rD", "(0, rD"), 1).at("findings").at(0);
  for (const char* part : {"with k = 1, rD = r", "from r", "add w", "in Unicorn: r"})
    EXPECT_TRUE(mentions(finding.at("origin").get<std::string>(), part));
  EXPECT_NE(finding.at("expected"), finding.at("actual"));
}

TEST_F(RuleFiles, TwoNamesMayBeOneRegister) {
  const std::string rule =
      "-- jitcheck rule 1\n-- bpf\nrD = rA\nrD += rB\n-- becomes\nrD = rB\nrD += rA\n";
  write("any.rule", rule);
  write("apart.rule", rule + "-- when\nrD != rA && rD != rB\n");
  const Json rules = report("prove any.rule apart.rule", 1).at("rules");
  EXPECT_EQ(rules.at(0).at("status"), "refuted");
  EXPECT_EQ(rules.at(1).at("status"), "proved");
}

TEST_F(RuleFiles, AMistakeNamesTheFileAndTheLine) {
  for (const auto& [from, to, message] : std::to_array<std::array<const char*, 3>>({
           {"rule 1", "rule 2", "a.rule:1: this jitcheck reads"},
           {"-- when", "-- if", "a.rule:4: a rule has no section"},
           {"rD += k", "rD +== k", "a.rule:3: 'rD +== k' is not"},
           {"rD += k", "lock *(u64 *)(rD + 0) += rS", "a.rule:3: a rule may have"},
           {"rD += k", "rD += k\ngoto -2", "a.rule:4: a jump goes to"},
           {"rD += k", "rD += tmp", "a.rule:3: the name tmp"},
           {"-- emit\nemit(A64_ADD_I(1, rD, rD, k), ctx);", "-- becomes\nrE += k",
            "a.rule:7: 'rE' is no register"},
           {"-- emit\n", "", "a.rule:1: a rule needs"},
           {"k < 4096", "k < 0", "a.rule:5: this condition holds for no"},
           {"k < 4096", "(1 << k) > 0", "a.rule:5: it is not always so"},
           {"k < 4096", "k < limit", "a.rule:5:"},
           {"ctx);", "ctx)", "a.rule:7:"},
       }))
    EXPECT_TRUE(mentions(error(rule_with(from, to)), message));
}

TEST_F(RuleFiles, OneReadsTheSameHoweverItIsSavedOrNamed) {
  const std::string text = replace_all(
      replace_all(kAddRule, "-- bpf\nrD += k", "\n--\tBPF\n\n\tRD\t+=  k  # add"), "\n", "\r\n");
  const std::string name = "a \"b\\ %s.txt";
  write(name, "\xef\xbb\xbf" + text);
  EXPECT_EQ(report("prove " + shell_word(name), 0).at("rules").at(0).at("status"), "proved");
}

TEST_F(RuleFiles, OneThatIsOutOfTimeIsNotChecked) {
  write("a.rule",
        "-- jitcheck rule 1\n-- bpf\nrD /= rA\nrD /= rB\n-- when\nrD != rA && rD != rB\n-- "
        "becomes\nrD /= rB\nrD /= rA\n");
  EXPECT_EQ(report("prove a.rule --timeout 1s", 3).at("rules").at(0).at("status"), "unknown");
}

using SlowRuleFiles = RuleFiles;

TEST_F(SlowRuleFiles, ASecondSolverAgreesOnEachQuery) {
  for (const std::string& version : trees_among("6.12 7.3")) {
    const std::string options = std::format(" --kernel {0} --smt2 queries/{0}", version);
    report("prove " + in_project("corpus/rules") + options, 1);
    report(
        "prove --rule insn/add64_imm --rule insn/jsgt32_reg --rule insn/smod64_reg --rule "
        "rebase/ldxh --rule encode/move32 "
        "--rule insn/atomic32_cmpxchg/llsc --rule frame/epilogue/program --rule poke/call" +
            options,
        0);
  }
  // It checks each answer against the file's :status, and fails if they differ.
  const std::string answers =
      output_of("find queries -name '*.smt2' -print0 | xargs -0 -P 2 -n 1 cvc5 --bitblast=eager");
  const auto lines = filled_lines(answers);
  EXPECT_EQ(lines.size(), files_below(path() / "queries", {".smt2"}).size());
  EXPECT_TRUE(
      std::ranges::all_of(lines, [](const Line& line) { return line.text.ends_with("sat"); }));
  std::cout << lines.size() << " queries\n";
}

}  // namespace
}  // namespace jitcheck::tests
