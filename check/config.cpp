#include "check/config.hpp"

#include <algorithm>

#include "check/change/tested_options.hpp"
#include "kernel/source/configure.hpp"
#include "support/text.hpp"

namespace jitcheck::check {
namespace {

using change::Switches;

Switches read_switches(const fs::path& file) try {
  constexpr std::string_view kPrefix = "CONFIG_";
  const std::string text = upper_case(normalize_text(read_file(file)));
  Switches switches;
  for (const auto& [number, untrimmed] : filled_lines(text)) {
    const std::string_view line = trim(untrimmed);
    if (line.starts_with('#')) {
      const auto words = split_words(line.substr(1));
      if (words.size() == 4 && words[0].starts_with(kPrefix) && words[2] == "NOT")
        switches[std::string(words[0].substr(kPrefix.size()))] = false;
      continue;
    }
    const std::size_t equals = line.find('=');
    if (!line.starts_with(kPrefix) || equals == std::string_view::npos)
      throw InputError("{}:{}: {} is not a line of a .config, such as CONFIG_BPF_JIT=y",
                       file.string(), number, excerpt(line));
    const std::string_view value = trim(line.substr(equals + 1));
    // A number or a text is neither on nor off.
    if (value == "Y" || value == "M" || value == "N")
      switches[std::string(trim(line.substr(kPrefix.size(), equals - kPrefix.size())))] =
          value == "Y";
  }
  return switches;
} catch (const TooManyLines& error) {
  throw InputError("{}: {}", file.string(), error.what());
}

bool is_on(const Switches& config, const std::string& name, bool otherwise = false) {
  return config.contains(name) ? config.at(name) : otherwise;
}

// Those that `paths` name, and that `config` has otherwise than the minimal kernel. Kconfig leaves
// an option out of a whole .config if it cannot be on, but a fragment leaves out any.
Switches differing_options(const Switches& config, const host::Compiler& minimal,
                           const tree::Sources& sources, const change::Names& paths) {
  const auto values = tree::configuration_in(minimal.configured());
  Switches differing;
  for (const std::string& path : paths) {
    for (const std::string& name : change::options_named_in(sources.read(path).value_or(""))) {
      const bool is_set = values.contains(name);
      if ((is_set && values.at(name) != "y") || change::hardening_bit(name) != 0) continue;
      if (is_on(config, name, is_set && !config.contains("MMU")) != is_set)
        differing[name] = !is_set;
    }
  }
  return differing;
}

}  // namespace

Switches read_config(const fs::path& file) {
  Switches config = read_switches(file);
  if (config.empty())
    throw InputError("{}: there is no CONFIG_ option in this file", file.string());
  if (config.contains("MMU") && !is_on(config, "ARM64"))
    throw InputError("{}: this is the .config of another architecture than arm64", file.string());
  if (is_on(config, "CPU_BIG_ENDIAN"))
    throw InputError("{}: jitcheck cannot check a big-endian kernel", file.string());
  return config;
}

generators::Machines machines_for(const Switches& config, const tree::Sources& sources) {
  bpf::KernelOptions options(0);
  for (const auto& [name, is_set] : config)
    options.hardening |= is_set ? change::hardening_bit(name) : 0;
  change::Names own = host::jit_files(sources);
  own.erase("kernel/bpf/core.c");
  options.others = differing_options(
      config, host::Compiler(sources, host::jit_units(sources), options), sources, own);
  std::erase_if(options.others, [](const auto& each) {
    return !change::can_be_set(each.first) || each.first.ends_with("K_PAGES");
  });
  for (const char* pages : host::kLargerPages) {
    if (is_on(config, pages)) options.others[pages] = true;
  }
  // A tree that has no option for LSE always uses it.
  return {{options},
          is_on(config, "ARM64_USE_LSE_ATOMICS", true),
          is_on(config, "MITIGATE_SPECTRE_BRANCH_HISTORY")};
}

std::vector<std::string> options_not_honoured(const Switches& config, const host::Build& build) {
  const bpf::KernelOptions options = build.options_for({});
  host::Compiler compiler(build.sources(), host::jit_units(build.sources()), options);
  change::Names inputs;
  for (const std::string& unit : host::jit_units(build.sources()))
    inputs.merge(tree::SourceCache::inputs_of(compiler.compile(unit).parent_path()));
  std::vector<std::string> names;
  for (const auto& [name, is_enabled] :
       differing_options(config, compiler, build.sources(), inputs)) {
    if (!options.others.contains(name) && !change::is_chosen_by_cases(name))
      names.push_back("CONFIG_" + name);
  }
  return names;
}

}  // namespace jitcheck::check
