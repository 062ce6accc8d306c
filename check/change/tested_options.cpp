#include "check/change/tested_options.hpp"

#include <algorithm>
#include <array>

#include "kernel/source/configure.hpp"
#include "support/text.hpp"

namespace jitcheck::change {
namespace {

// No kernel has this JIT without them.
constexpr std::array<std::string_view, 8> kAlwaysOn{
    "ARM64", "64BIT", "MMU", "SMP", "BPF", "BPF_JIT", "BPF_SYSCALL", "HAVE_EBPF_JIT"};

bool is_page_size(std::string_view name) {
  return name.ends_with("K_PAGES") || name.ends_with("PAGE_SHIFT") ||
         name.starts_with("PAGE_SIZE_");
}

// A macro could not change these: the hosted JIT's addresses and byte order are fixed.
bool is_beyond_hosting(std::string_view name) {
  return name.contains("_VA_BITS") || name.contains("_ENDIAN");
}

class VariantFinder {
 public:
  VariantFinder(const host::Build& tree, Change& change) : tree_(tree), change_(change) {}

  void add_for(const tree::Hunk& hunk, Lines lines) {
    Switches around;
    for (const Condition& condition : conditions_around(lines, hunk.first)) {
      for (const std::string& name : options_named_in(condition.text))
        around[name] = !condition.is_negated;
    }
    add_variant(around);
    const std::string text = text_of(hunk, lines) + enclosing_statements(lines, hunk.first);
    Names named = options_named_in(text);
    named.merge(numbers_behind_macros(hunk, text));
    Switches all = around;
    for (const std::string& name : named) {
      Switches one = around;
      all[name] = one[name] = !is_on(name);
      add_variant(one);
    }
    add_variant(all);
  }

  std::vector<Variant> variants;

 private:
  // The lines such as `if (IS_ENABLED(CONFIG_X))` that a line is indented under.
  static std::string enclosing_statements(Lines lines, std::size_t index) {
    const auto indent_of = [&](std::size_t at) { return lines[at].find_first_not_of('\t'); };
    std::string text;
    std::size_t indent = index < lines.size() ? indent_of(index) : 0;
    for (std::size_t at = index; indent > 1 && at-- > 0;) {
      if (trim(lines[at]).empty() || lines[at].starts_with('#') || indent_of(at) >= indent)
        continue;
      text.append("\n").append(lines[at]);
      // The condition of an `else` stands further up, with the same indentation.
      indent = indent_of(at) + (lines[at].contains("else") ? 1 : 0);
    }
    return text;
  }

  void read_macros() {
    const std::string unit = host::jit_units(tree_.sources())[0];
    const std::string text =
        compiler_.run_with_flags(unit, "source=$1; shift; \"$@\" -w -E -dM \"$source\"").output;
    macros_.emplace();
    for (const std::string_view line : split_lines(text)) {
      if (const auto names = identifiers_in(line); names.size() > 1)
        macros_->emplace(names[1], std::string_view(names[1].end(), line.end()));
    }
  }

  // The options with a number for a value that the hunk newly depends on, as PAGE_SIZE does.
  Names numbers_behind_macros(const tree::Hunk& hunk, const std::string& text) {
    Names seen, options;
    std::vector<std::string> pending;
    for (const std::string_view name : identifiers_in(text)) {
      const bool is_old = std::ranges::any_of(
          hunk.before, [&](const std::string& line) { return line.contains(name); });
      // The size of a page can be varied, so its old uses count too.
      if (!is_old || name.contains("PAGE")) pending.emplace_back(name);
    }
    if (!macros_) read_macros();
    while (!pending.empty()) {
      const std::string name = std::move(pending.back());
      pending.pop_back();
      const auto macro = macros_->find(name);
      if (macro == macros_->end() || !seen.insert(name).second) continue;
      for (const std::string& option : options_named_in(name)) {
        if (is_number(option)) options.insert(option);
      }
      for (const std::string_view inner : identifiers_in(macro->second))
        pending.emplace_back(inner);
    }
    return options;
  }

  [[nodiscard]] bool is_number(const std::string& name) const {
    return configuration_.contains(name) && configuration_.at(name) != "y";
  }

  [[nodiscard]] bool is_on(const std::string& name) const {
    if (plain_.others.contains(name)) return plain_.others.at(name);
    return hardening_bit(name) != 0 ? plain_.has(hardening_bit(name))
                                    : configuration_.contains(name);
  }

  // An option of another architecture, or a misspelt one, is off in every arm64 kernel.
  bool is_declared(const std::string& name) {
    if (kconfig_.empty()) {
      for (const std::string& path : tree::SourceCache::inputs_of(compiler_.configured()))
        kconfig_ += path.contains("Kconfig") ? tree_.sources().read(path).value_or("") : "";
    }
    return kconfig_.contains("config " + name + "\n");
  }

  void add_variant(const Switches& wishes) {
    Variant variant{plain_};
    bool varies_pages = false;
    for (const auto& [name, is_enabled] : wishes) {
      const bool is_met = is_enabled == is_on(name) && !is_number(name);
      if (is_met || is_chosen_by_cases(name) || !is_declared(name)) continue;
      if (std::ranges::contains(kAlwaysOn, name)) return;
      if (is_page_size(name)) {
        varies_pages = true;
      } else if (is_number(name) || is_beyond_hosting(name)) {
        return change_.add_gap(Gap::option_not_variable, "CONFIG_" + name);
      } else if (hardening_bit(name) != 0) {
        variant.options.hardening = (variant.options.hardening & ~hardening_bit(name)) |
                                    (is_enabled ? hardening_bit(name) : 0);
      } else {
        variant.options.others[name] = is_enabled;
      }
      variant.names.insert("CONFIG_" + name);
    }
    if (!varies_pages) return keep(variant);
    for (const char* pages : host::kLargerPages) {
      Variant with_pages = variant;
      with_pages.options.others[pages] = true;
      keep(with_pages);
    }
  }

  void keep(const Variant& variant) {
    if (variant.options != plain_ &&
        !std::ranges::contains(variants, variant.options, &Variant::options))
      variants.push_back(variant);
  }

  const host::Build& tree_;
  Change& change_;
  bpf::KernelOptions plain_ = tree_.options_for({});
  host::Compiler compiler_{tree_.sources(), host::jit_units(tree_.sources()), plain_};
  std::map<std::string, std::string> configuration_ =
      tree::configuration_in(compiler_.configured());
  std::optional<std::map<std::string, std::string>> macros_;
  std::string kconfig_;
};

}  // namespace

unsigned hardening_bit(std::string_view name) {
  if (name == "ARM64_BTI_KERNEL") return bpf::kBti;
  if (name == "ARM64_PTR_AUTH_KERNEL") return bpf::kPointerAuthentication;
  if (name == "CFI" || name == "CFI_CLANG") return bpf::kKcfi;
  return name == "SHADOW_CALL_STACK" ? bpf::kShadowCallStack : 0;
}

bool is_chosen_by_cases(std::string_view name) {
  return name.ends_with("_LSE_ATOMICS") || name == "MITIGATE_SPECTRE_BRANCH_HISTORY";
}

bool can_be_set(std::string_view name) {
  return !is_chosen_by_cases(name) && !is_beyond_hosting(name) &&
         !std::ranges::contains(kAlwaysOn, name);
}

std::vector<Variant> variants_tested_by(const std::vector<SourceEdit>& edits,
                                        const host::Build& tree, Change& change) {
  if (edits.empty()) return {};
  VariantFinder finder(tree, change);
  for (const SourceEdit& edit : edits) {
    const auto lines = split_lines(edit.text);
    for (const tree::Hunk& hunk : edit.hunks) finder.add_for(hunk, lines);
  }
  return std::move(finder.variants);
}

}  // namespace jitcheck::change
