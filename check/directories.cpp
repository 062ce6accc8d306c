#include "check/directories.hpp"

#include "bpf/case/parser.hpp"
#include "bpf/reference/interpreter.hpp"
#include "check/corpus.hpp"
#include "check/series.hpp"
#include "kernel/source/locate.hpp"
#include "reports/journal/journal.hpp"
#include "support/cache.hpp"
#include "support/digest.hpp"
#include "support/format.hpp"

namespace jitcheck::check {
namespace {

void read_directory(const fs::path& directory, Baseline& baseline) {
  for (const fs::path& file : case_files_below(directory)) {
    try {
      interpret(baseline.cases.emplace_back(bpf::read_case(file)), {});
    } catch (const bpf::InvalidCase& invalid) {
      throw InputError("{}", invalid.in_file(file.string()));
    }
    baseline.notes[file.stem()] = baseline.cases.back().note;
  }
  for (const fs::path& file : files_below(directory, {kRuleExtension})) {
    const std::string text = normalize_text(read_file(file));
    const std::size_t header = text.rfind(kRulesHeader);
    baseline.notes[file.stem()] = trim(text.substr(0, header));
    if (header == std::string::npos) continue;
    for (const std::string_view rule :
         split_words(std::string_view(text).substr(header + kRulesHeader.size())))
      baseline.rules[file.stem()].emplace(rule);
  }
}

}  // namespace

fs::path get_output_directory(const Options& options) {
  if (!options.out.empty()) return options.out;
  const std::string name = get_kernel_name(options);
  if (!tree::is_kernel_tree(name)) return "jitcheck-out";
  const fs::path tree = fs::canonical(name);
  if (!(fs::current_path() / "").string().starts_with((tree / "").string())) return "jitcheck-out";
  // jitcheck writes nothing into a kernel tree of its own accord.
  return cache_root() / "out" /
         std::format("{}-{:.8}", tree.filename().string(), digest(tree.string()));
}

fs::path get_accepted_directory(const Options& options, const fs::path& out) {
  return options.baseline.empty() ? out / journal::kBaselineDirectory : fs::path(options.baseline);
}

Baseline read_baseline(const Options& options, const fs::path& out) {
  Baseline baseline;
  const fs::path accepted = get_accepted_directory(options, out);
  if (options.baseline.empty()) read_directory(get_corpus_directory("known"), baseline);
  if (!options.baseline.empty() || fs::exists(accepted)) read_directory(accepted, baseline);
  return baseline;
}

}  // namespace jitcheck::check
