#include "check/change/other_files.hpp"

#include <algorithm>
#include <array>
#include <future>

#include "check/change/compiled_code.hpp"
#include "check/change/difference.hpp"
#include "check/change/source_edits.hpp"
#include "kernel/hosted/assembly.hpp"
#include "kernel/source/hunks.hpp"
#include "support/base_builder.hpp"
#include "support/text.hpp"

namespace jitcheck::change {
namespace {

// Drivers and other architectures may have functions of the same names, but not the ones meant.
constexpr std::array kCoreDirectories{"arch/arm64/", "kernel/", "lib/", "mm/", "net/core/"};
// A changed header is followed into the files here that include it.
constexpr std::array kNearDirectories{"kernel/bpf", "arch/arm64/kernel", "arch/arm64/mm"};

bool is_near_header(const std::string& path) {
  return path.ends_with(".h") &&
         (path.contains("bpf") || path.contains("btf") || path.ends_with("/filter.h") ||
          path.starts_with("arch/arm64/include/"));
}

class OtherFiles {
 public:
  OtherFiles(const TreePair& trees, const JitCode& jit, const Names& files, Change& change)
      : trees_(trees), jit_(jit), files_(files), change_(change) {}

  void run() {
    const auto units = host::jit_units(trees_.tree);
    for (const std::string& path : candidates()) {
      if (std::ranges::contains(units, path) || jit_.verifier_files.contains(path) ||
          (is_own_file(path) && path.ends_with(".c") && !trees_.tree.read(path)))
        continue;
      const std::string text =
          trees_.base.read(path).value_or("") + trees_.tree.read(path).value_or("");
      if (!is_own_file(path) && !may_bear(path, text)) continue;
      if (path.ends_with(".c")) compare(path);
      if (path.ends_with(".S") && !std::ranges::contains(host::assembly_units(trees_.tree), path))
        change_.add_gap(Gap::code_not_hosted, path);
    }
  }

 private:
  [[nodiscard]] Names candidates() const {
    Names paths, includes;
    for (const std::string& path : files_) {
      const bool is_core = std::ranges::any_of(
          kCoreDirectories, [&](const char* directory) { return path.starts_with(directory); });
      if (is_core && (path.ends_with(".c") || path.ends_with(".S"))) paths.insert(path);
      if (is_near_header(path)) includes.insert(fs::path(path).filename());
    }
    for (const char* directory :
         std::span(kNearDirectories).first(includes.empty() ? 0 : kNearDirectories.size())) {
      for (const std::string& path : trees_.tree.files_in(directory)) {
        const std::string text = path.ends_with(".c") ? trees_.tree.read(path).value_or("") : "";
        if (std::ranges::any_of(includes, [&](const std::string& name) {
              return text.contains("/" + name + ">") || text.contains("\"" + name);
            }))
          paths.insert(path);
      }
    }
    return paths;
  }

  // Compiling is slow, so the text must first name what could tie the file to the JIT.
  [[nodiscard]] bool may_bear(const std::string& path, const std::string& text) const {
    for (const auto& [number, line] : filled_lines(text)) {
      const bool may_define = is_word_letter(line[0]) && !line.ends_with(';');
      for (const std::string_view word : identifiers_in(line)) {
        const std::string name(word);
        if (jit_.exports.contains(name) || (may_define && jit_.needed.contains(name)) ||
            (word == kVerifierState && path.starts_with("kernel/bpf/")))
          return true;
      }
    }
    return false;
  }

  void compare(const std::string& path) try {
    const auto read = [&](const tree::Sources& sources, host::Compiler& compiler) {
      return sources.read(path) ? read_symbols(compiler.compile(path)) : Symbols{};
    };
    auto reading = std::async(std::launch::async, [&] {
      request_base_artifact(BaseArtifact::source_file,
                            std::format("{}\n{}", print_options(trees_.options), path));
      return read(trees_.base, base_compiler_);
    });
    const Symbols after = read(trees_.tree, compiler_), before = reading.get();
    Names bearing = bearing_in(after, jit_);
    bearing.merge(bearing_in(before, jit_));
    const Difference difference(before, after);
    for (const std::string& name : difference.symbols()) {
      const bool is_in_both =
          difference.before(name) != nullptr && difference.after(name) != nullptr;
      const Symbol& symbol =
          difference.after(name) != nullptr ? *difference.after(name) : *difference.before(name);
      // An inline function that is only newly called has changed its caller too.
      if (bearing.contains(name) &&
          (symbol.file == path || (is_in_both && is_near_header(symbol.file))))
        change_.add_gap(Gap::code_not_hosted, name, path);
    }
    add_for_other_options(path, bearing);
  } catch (const InputError&) {
    // Many files compile only with options that a minimal kernel lacks. Far from the JIT, those are
    // variants for other machines, such as mm/nommu.c.
    if (files_.contains(path) &&
        (path.starts_with("kernel/bpf/") || path.starts_with("arch/") || compiles_at_base(path)))
      change_.add_gap(Gap::code_not_hosted, path);
  }

  bool compiles_at_base(const std::string& path) try {
    return trees_.base.read(path) && !base_compiler_.compile(path).empty();
  } catch (const InputError&) {
    return false;
  }

  // The IR shows nothing of a line that this configuration leaves out.
  void add_for_other_options(const std::string& path, const Names& bearing) {
    const std::string text = trees_.tree.read(path).value_or("");
    const auto lines = split_lines(text);
    for (const tree::Hunk& hunk : tree::hunks_in(path, trees_.base, trees_.tree)) {
      if (conditions_around(lines, hunk.first).empty() &&
          options_named_in(text_of(hunk, lines)).empty())
        continue;
      for (const std::string& name : names_defined_by(hunk, lines)) {
        if (bearing.contains(name) || jit_.needed.contains(name))
          change_.add_gap(Gap::code_not_hosted, name, path);
      }
    }
  }

  const TreePair& trees_;
  const JitCode& jit_;
  const Names& files_;
  Change& change_;
  host::Compiler base_compiler_{trees_.base, host::jit_units(trees_.base), trees_.options};
  host::Compiler compiler_{trees_.tree, host::jit_units(trees_.tree), trees_.options};
};

}  // namespace

void compare_other_files(const TreePair& trees, const JitCode& jit, const Names& files,
                         Change& change) {
  OtherFiles(trees, jit, files, change).run();
}

}  // namespace jitcheck::change
