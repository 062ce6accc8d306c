// Finding ids, `-- fails` lines and accepted findings are as release 0.2.0 wrote them.
#include <ranges>

#include "bpf/case/parser.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

fs::path get_release_sample(const fs::path& name) {
  return project_path("tests/samples/release-0.2.0" / name);
}

// The rows of a sample table that start with `tree`, each without that column.
std::vector<std::vector<std::string>> read_sample_rows(const char* name, const std::string& tree) {
  std::vector<std::vector<std::string>> rows;
  const std::string text = read_file(get_release_sample(name));
  for (const std::string_view line : split_lines(text)) {
    const auto words = split_words(line);
    if (words.at(0) == tree) rows.emplace_back(words.begin() + 1, words.end());
  }
  return rows;
}

class GoldenFindings : public Command {
 protected:
  // Maps the id of each finding, and of each that is grouped under it, to its `-- fails` line.
  std::map<std::string, std::string> run_and_list_findings(const std::string& arguments) {
    std::map<std::string, std::string> signatures;
    const Json result = report("run " + arguments, 1);
    for (const Json& finding : result.at("findings")) {
      Json group = finding.at("also");
      group.push_back(finding);
      for (const Json& member : group)
        signatures[member.at("id")] =
            bpf::read_case(path() / member.at("case").get<std::string>()).fails;
    }
    return signatures;
  }

  void expect_plant_id(const std::string& tree, const std::string& plant, const std::string& id) {
    const fs::path file = get_release_sample("plants/" + plant + ".case");
    auto signatures = run_and_list_findings(std::format("{} --fail-fast --kernel {} --plant {}",
                                                        shell_word(file.string()), tree, plant));
    EXPECT_EQ(signatures[id], bpf::read_case(file).fails)
        << plant << " " << id << ": " << Json(signatures);
  }
};

TEST_F(GoldenFindings, KnownCasesKeepTheirIds) {
  for (const std::string& tree : trees_among()) {
    const auto signatures = run_and_list_findings(in_project("corpus/known") + " --kernel " + tree);
    const auto rows = read_sample_rows("known-ids.txt", tree);
    EXPECT_FALSE(rows.empty());
    for (const auto& row : rows)
      EXPECT_TRUE(signatures.contains(row.at(0))) << tree << " " << row.at(0);
  }
}

TEST_F(GoldenFindings, SampleOfPlantsKeepsItsIds) {
  const auto rows = read_sample_rows("plant-ids.txt", "7.3");
  ASSERT_GE(rows.size(), 90U);
  for (const auto& row : rows | std::views::stride(40))
    expect_plant_id("7.3", row.at(0), row.at(1));
}

TEST_F(GoldenFindings, AcceptedFindingsStayAccepted) {
  fs::copy(get_release_sample("out"), path() / "jitcheck-out", fs::copy_options::recursive);
  const auto list_accepted = [](const Json& result) {
    std::set<std::string> ids;
    for (const Json& finding : findings_of(result, false)) {
      if (finding.at("note") == "accepted in 0.2.0") ids.insert(finding.at("id"));
    }
    return ids;
  };
  const std::set<std::string> expected{"mismatch-167fbb8f", "rule-e37a6bd9"};
  const Json stored = report("report jitcheck-out", 0);
  EXPECT_EQ(stored.at("warnings"), Json::array());
  EXPECT_EQ(list_accepted(stored), expected);
  const std::string prove =
      "prove --plant jsgt-includes-equal --plant order-xchg-without-release "
      "--rule insn/jsgt64_reg --rule order/atomic64_xchg/llsc";
  EXPECT_EQ(list_accepted(report(prove, 0)), expected);
  fs::remove_all(path() / "jitcheck-out/baseline");
  EXPECT_EQ(findings_of(report(prove, 1), true).size(), 2U);
}

using SlowGoldenFindings = GoldenFindings;

TEST_F(SlowGoldenFindings, EachPlantKeepsItsId) {
  for (const std::string& tree : trees_among()) {
    const auto rows = read_sample_rows("plant-ids.txt", tree);
    EXPECT_FALSE(rows.empty());
    for (const auto& row : rows) expect_plant_id(tree, row.at(0), row.at(1));
  }
}

}  // namespace
}  // namespace jitcheck::tests
