#include "kernel/source/configure.hpp"

#include <array>

#include "support/error.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::tree {
namespace {

constexpr std::array kGeneratedDirectories{"include/generated", "arch/arm64/include/generated"};
constexpr const char* kKeyVersion = "1";

std::string ir_target(const std::string& unit) { return fs::path(unit).replace_extension(".ll"); }

std::optional<std::string_view> command_for(const std::string& unit, std::string_view commands) {
  const std::string output = " -o " + ir_target(unit) + " ";
  for (const std::string_view line : split_lines(commands)) {
    const std::size_t start = line.find(llvm_tool("clang") + " ");
    const std::size_t end = line.find(" -emit-llvm");
    if (line.contains(output) && start < end && end != std::string_view::npos)
      return line.substr(start, end - start);
  }
  return std::nullopt;
}

void save_headers(const Kbuild& kbuild, const fs::path& entry) {
  for (const char* directory : kGeneratedDirectories) {
    for (const fs::path& file : files_below(kbuild.objects() / directory))
      duplicate_file(file, entry / kObjectDirectory / file.lexically_relative(kbuild.objects()));
  }
  duplicate_file(kbuild.objects() / ".config", entry / "config");
}

}  // namespace

fs::path configure(const Sources& sources, SourceCache& cache,
                   const std::vector<std::string>& units, const std::vector<std::string>& choices) {
  const std::string key =
      std::format("{} {} {} {}{}", kKeyVersion, Kbuild::key(), cache.digest_of("Makefile"),
                  join(units, ","), join(choices, ","));
  return cache.get_directory("configure", key, [&](const fs::path& entry) {
    say("configuring the kernel and generating its headers (once)");
    const TemporaryDirectory work;
    Kbuild kbuild(sources, work.path());
    kbuild.configure(choices);
    for (const std::string& choice : choices) {
      if (!kbuild.is_on(choice))
        throw InputError("{}: Kconfig does not turn on CONFIG_{}", sources.root().string(), choice);
    }
    save_headers(kbuild, entry);
    std::vector<std::string> arguments{"--dry-run"};
    for (const std::string& unit : units) arguments.push_back(ir_target(unit));
    const std::string commands = kbuild.make(arguments);
    for (const std::string& unit : units) {
      const auto command = command_for(unit, commands);
      if (!command)
        throw InputError("{}: kbuild has no rule to compile {}", sources.root().string(), unit);
      write_file(entry / "commands" / unit,
                 replace_all(*command, kbuild.view().string() + "/", kViewFromObjects));
    }
    return kbuild.inputs(units);
  });
}

std::map<std::string, std::string> configuration_in(const fs::path& configured) {
  constexpr std::string_view kPrefix = "CONFIG_";
  std::map<std::string, std::string> values;
  const std::string text = read_file(configured / "config");
  for (const std::string_view line : split_lines(text)) {
    const std::size_t equals = line.find('=');
    if (line.starts_with(kPrefix))
      values.emplace(line.substr(kPrefix.size(), equals - kPrefix.size()), line.substr(equals + 1));
  }
  return values;
}

std::string compile_command(const fs::path& configured, const std::string& unit) {
  return read_file(configured / "commands" / unit);
}

}  // namespace jitcheck::tree
