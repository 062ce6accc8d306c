#include "check/change/change.hpp"

#include <algorithm>
#include <future>

#include "check/change/compiled_code.hpp"
#include "check/change/lost_features.hpp"
#include "check/change/makefiles.hpp"
#include "check/change/other_files.hpp"
#include "check/change/source_edits.hpp"
#include "check/change/tested_options.hpp"
#include "kernel/source/changed_files.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace jitcheck::change {
namespace {

// Each costs a build of both trees and another round of proofs.
constexpr std::size_t kMostTestedOptions = 6;

class Accountant {
 public:
  Accountant(oracle::Oracle& base, oracle::Oracle& tree) : base_(base), tree_(tree) {}

  Change run(const std::vector<bpf::KernelOptions>& options,
             const std::optional<Switches>& config) && {
    if (files_.empty()) return {};
    show_status("comparing what the compiler makes of the base and of the tree");
    auto base_is_built = std::async(std::launch::async, [&] { build(base_, options); });
    build(tree_, options);
    base_is_built.get();
    if (tree_.has_verifier())
      verifier_files_ = changed_verifier_files(base_.jit().build(), tree_.jit().build());
    change_.is_of_verifier = !verifier_files_.empty();
    const Pair plain = compare_with(options[0], verifier_files_);
    for (const bpf::KernelOptions& each : std::span(options).subspan(1)) compare_with(each);
    add_lost_features(base_.jit(), tree_.jit(), change_);

    compare_makefiles(base_sources_, sources_, options[0], files_, change_);
    compare_other_files({base_sources_, sources_, options[0]}, plain.tree, files_, change_);
    const std::vector<SourceEdit> edits = source_edits(base_sources_, sources_, plain.tree, files_);
    vary_options(edits, plain, config);
    // With one given configuration, code for any other is not the user's concern.
    if (!config) add_uncompiled_lines(edits, compiled_lines_, change_);
    name_lines(change_.lines, sources_);
    name_lines(change_.deleted, base_sources_);
    add_unrelated_files();
    clear_status();
    return std::move(change_);
  }

 private:
  struct Pair {
    JitCode base, tree;
    HostedEdits edits;
  };

  static void build(oracle::Oracle& oracle, const std::vector<bpf::KernelOptions>& options) {
    const host::Build& build = oracle.jit().build();
    oracle.has_verifier() ? build.prepare_system_call(options) : build.prepare(options);
  }

  // The verifier is built with one set of options only.
  Pair compare_with(const bpf::KernelOptions& options, const Names& verifier_files = {}) {
    Pair code{reader_.read(base_sources_, base_.jit().build().options_for(options)),
              reader_.read(sources_, tree_.jit().build().options_for(options))};
    if (tree_.has_verifier()) {
      reader_.add_verifier(code.base, base_.jit().build(), verifier_files);
      reader_.add_verifier(code.tree, tree_.jit().build(), verifier_files);
    }
    code.edits = compare_code(code.base, code.tree, files_, change_);
    compiled_lines_.merge(code.tree.compiled_lines);
    return code;
  }

  [[nodiscard]] bool agrees_with(const bpf::KernelOptions& options, const Switches& config) const {
    const bpf::KernelOptions plain = tree_.jit().build().options_for({});
    const auto is_as_in_config = [&](const auto& each) {
      return (config.contains(each.first) && config.at(each.first)) == each.second;
    };
    return options.hardening == plain.hardening &&
           std::ranges::includes(options.others, plain.others) &&
           std::ranges::all_of(options.others, is_as_in_config);
  }

  void vary_options(const std::vector<SourceEdit>& edits, const Pair& plain,
                    const std::optional<Switches>& config) {
    std::size_t tried = 0;
    for (const Variant& variant : variants_tested_by(edits, tree_.jit().build(), change_)) {
      const auto add_gap = [&](Gap reason) {
        for (const std::string& name : variant.names) change_.add_gap(reason, name);
      };
      if (config && !agrees_with(variant.options, *config)) continue;
      if (++tried > kMostTestedOptions) {
        add_gap(Gap::too_many_options);
        continue;
      }
      try {
        if (!try_variant(variant.options, plain)) add_gap(Gap::option_changes_features);
      } catch (const InputError& error) {
        say(error.what());
        add_gap(Gap::option_build_failed);
      }
    }
  }

  // False if cases that are made for the plain build do not suit this one.
  bool try_variant(const bpf::KernelOptions& options, const Pair& plain) {
    const Pair code = compare_with(options);
    if (code.edits == plain.edits) return true;
    const host::HostedJit jit(host::Build(sources_, options));
    base_.jit().build().prepare(std::array{options});
    if (!features_lost(tree_.jit().features(), jit.features()).empty() ||
        !features_lost(jit.features(), tree_.jit().features()).empty())
      return false;
    change_.tested_options.push_back(options);
    return true;
  }

  static void name_lines(ChangedLines& lines, const tree::Sources& sources) {
    std::string file, content;
    std::vector<std::string_view> texts;
    for (auto& [place, line] : lines) {
      if (place.first != file) {
        file = place.first;
        content = sources.read(file).value_or("");
        texts = split_lines(content);
      }
      if (place.second - 1 < texts.size()) line.site.text = trim(texts[place.second - 1]);
    }
  }

  // A file that the compiler reads has been accounted for by its symbols.
  void add_unrelated_files() {
    Names files = files_;
    for (const auto& [reason, by_file] : change_.gaps) {
      for (const auto& [file, names] : by_file) {
        files.erase(file);
        for (const std::string& name : names) {
          files.erase(name);
          change_.unrelated.erase(name);
        }
      }
    }
    const Names compiled = host::jit_files(sources_);
    std::erase_if(files, [&](const std::string& path) {
      return compiled.contains(path) || verifier_files_.contains(path) ||
             change_.lines.lower_bound({path, 0}) != change_.lines.upper_bound({path, ~0U});
    });
    change_.unrelated.merge(files);
  }

  oracle::Oracle& base_;
  oracle::Oracle& tree_;
  const tree::Sources& base_sources_ = base_.jit().build().sources();
  const tree::Sources& sources_ = tree_.jit().build().sources();
  Names files_ = tree::changed_files(base_sources_, sources_);
  Names verifier_files_;
  CodeReader reader_;
  Names compiled_lines_;  // as "file:line"
  Change change_;
};

}  // namespace

bool ChangedLine::is_exercised(const Names& reached) const {
  return std::ranges::all_of(needs, [&](const Names& places) {
    return std::ranges::any_of(places,
                               [&](const std::string& place) { return reached.contains(place); });
  });
}

Change account_for(oracle::Oracle& base, oracle::Oracle& tree,
                   const std::vector<bpf::KernelOptions>& options,
                   const std::optional<Switches>& config) {
  return Accountant(base, tree).run(options, config);
}

}  // namespace jitcheck::change
