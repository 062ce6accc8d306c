#include "check/known_bugs.hpp"

#include "bpf/case/parser.hpp"
#include "check/corpus.hpp"
#include "check/trees.hpp"
#include "support/progress.hpp"
#include "triage/presence.hpp"

namespace jitcheck::check {
namespace {

fs::path get_known_bugs_directory(const Options& options) {
  return options.baseline.empty() ? get_corpus_directory("known") : fs::path(options.baseline);
}

}  // namespace

std::string subject_of(const std::string& commit, const Options& options) {
  const std::string text = normalize_text(
      read_file_if_present(get_known_bugs_directory(options) / "fixes.txt").value_or(""));
  for (const Line& line : filled_lines(text)) {
    const std::string_view id = split_words(line.text).at(0);
    if (lower_case(id) == lower_case(commit))
      return std::string(trim(trim(line.text).substr(id.size())));
  }
  return "";
}

KnownBugs look_for_known_bugs(const Options& options) {
  std::map<fs::path, bpf::Case> cases;
  for (const fs::path& file : find_cases({get_known_bugs_directory(options)}))
    cases[file] = bpf::read_case(file);
  const Trees trees = prepare_trees(options);
  oracle::Oracle oracle(trees.tree);
  KnownBugs known{trees.title};
  for (const auto& [file, test_case] : cases) {
    try {
      show_status(std::format("looking for known bugs: {} of {}", known.bugs.size(), cases.size()));
      known.bugs.push_back({file.stem(), test_case.note, test_case.fixed_by,
                            subject_of(test_case.fixed_by, options),
                            triage::presence_in(oracle, test_case)});
    } catch (const bpf::InvalidCase& invalid) {
      throw InputError("{}", invalid.in_file(file.string()));
    }
  }
  clear_status();
  return known;
}

}  // namespace jitcheck::check
