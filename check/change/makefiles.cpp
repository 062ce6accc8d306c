#include "check/change/makefiles.hpp"

#include <algorithm>

#include "check/change/source_edits.hpp"
#include "kernel/hosted/assembly.hpp"
#include "kernel/hosted/compiler.hpp"
#include "kernel/source/configure.hpp"
#include "kernel/source/hunks.hpp"
#include "kernel/source/makefile.hpp"
#include "support/text.hpp"

namespace jitcheck::change {
namespace {

using Configuration = std::map<std::string, std::string>;

bool builds(const std::string& makefile, const Configuration& configuration,
            const std::string& target) {
  return std::ranges::contains(tree::targets_of(makefile, configuration), target);
}

// With the minimal configuration, and with each option that the changed lines name turned round.
bool is_dropped(const std::string& before, const std::string& after, const Configuration& minimal,
                const std::string& target, bool is_new) {
  if (is_new) return !builds(after, minimal, target);
  std::vector<Configuration> configurations{minimal};
  for (const tree::Hunk& hunk : tree::hunks_between(before, after)) {
    for (const std::string& name : options_named_in(text_of(hunk, split_lines(after)))) {
      Configuration& other = configurations.emplace_back(minimal);
      other[name] = minimal.contains(name) ? "" : "y";
    }
  }
  return std::ranges::any_of(configurations, [&](const Configuration& each) {
    return each.at("BPF_JIT") == "y" && !builds(after, each, target) &&
           builds(before, each, target);
  });
}

void find_dropped(const tree::Sources& base, const tree::Sources& tree,
                  const Configuration& minimal, const Names& files, Change& change) {
  std::vector<std::string> units = host::jit_units(tree);
  units.append_range(host::assembly_units(tree));
  // One that its Makefile no longer names is in no list of the tree's.
  std::ranges::copy_if(host::assembly_units(base), std::back_inserter(units),
                       [&](const std::string& unit) {
                         return tree.read(unit) && !std::ranges::contains(units, unit);
                       });
  for (const std::string& unit : units) {
    fs::path part = unit;
    for (std::string target = part.filename().replace_extension(".o"); part.has_parent_path();
         target = part.filename().string() + "/") {
      part = part.parent_path();
      for (const std::string path : {part / "Makefile", part / "Kbuild"}) {
        const bool is_new = target.ends_with(".o") && !base.read(unit);
        if (files.contains(path) &&
            is_dropped(base.read(path).value_or(""), tree.read(path).value_or(""), minimal, target,
                       is_new))
          change.add_gap(Gap::unit_not_built, unit, path);
      }
    }
  }
}

// What macros and include paths change shows in the IR, and warnings change nothing.
Names flags_for(const host::Compiler& compiler, const std::string& unit) {
  Names flags;
  const std::string command = tree::compile_command(compiler.configured(), unit);
  for (const std::string_view word : split_words(command)) {
    const bool is_seen = word.starts_with("-D") || word.starts_with("-U") ||
                         word.starts_with("-I") || word.starts_with("-W");
    if (word.starts_with('-') && !is_seen)
      flags.emplace(word.starts_with("-mstack-protector-guard-offset") ? "" : word);
  }
  return flags;
}

bool sets_jit_option(std::string_view line) {
  const auto words = split_words(line);
  return words.size() > 1 && (words[0] == "select" || words[0] == "config") &&
         words[1].contains("BPF_JIT");
}

void compare_kconfig(const std::string& path, const tree::Sources& base, const tree::Sources& tree,
                     Change& change) {
  const std::string text = tree.read(path).value_or("");
  const auto lines = split_lines(text);
  for (const tree::Hunk& hunk : tree::hunks_in(path, base, tree)) {
    const std::string changed = text_of(hunk, lines);
    std::size_t entry = std::min(hunk.first, lines.size());
    while (entry != 0 && !lines[entry - 1].substr(0, 11).contains("config ")) --entry;
    const bool is_jit_entry = entry != 0 && lines[entry - 1].contains("BPF_JIT");
    const auto words = identifiers_in(changed);
    const bool has_rule =
        std::ranges::any_of(std::array{"depends", "select", "default", "def_bool", "config"},
                            [&](const char* word) { return std::ranges::contains(words, word); });
    if (has_rule && (is_jit_entry || std::ranges::any_of(split_lines(changed), sets_jit_option)))
      change.add_gap(Gap::kconfig_changed, path);
  }
}

}  // namespace

void compare_makefiles(const tree::Sources& base, const tree::Sources& tree,
                       const bpf::KernelOptions& options, const Names& files, Change& change) {
  const auto old_units = host::jit_units(base), units = host::jit_units(tree);
  const host::Compiler before(base, old_units, options), after(tree, units, options);
  if (before.configured() == after.configured()) return;
  find_dropped(base, tree, tree::configuration_in(after.configured()), files, change);
  for (const std::string& unit : units) {
    if (!std::ranges::contains(old_units, unit)) continue;
    std::vector<std::string> flags;
    std::ranges::set_symmetric_difference(flags_for(before, unit), flags_for(after, unit),
                                          std::back_inserter(flags));
    for (const std::string& flag : flags) change.add_gap(Gap::compiler_flags_changed, flag);
  }
  for (const std::string& path : tree::SourceCache::inputs_of(after.configured())) {
    if (files.contains(path) && path.contains("Kconfig")) compare_kconfig(path, base, tree, change);
  }
}

}  // namespace jitcheck::change
