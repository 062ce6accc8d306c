#include "check/change/jit_code.hpp"

#include <algorithm>
#include <array>
#include <future>

#include "kernel/source/locate.hpp"
#include "support/text.hpp"

namespace jitcheck::change {
namespace {

// The kernel code that jitcheck has a model of, though the JIT does not name it.
constexpr std::array kModelled{
    "bpf_check",           "bpf_throw",       "bpf_loop",           "bpf_check_timed_may_goto",
    "arch_bpf_stack_walk", "fixup_exception", "search_bpf_extables"};

// Follows the calls as the linker of the hosted JIT does: one that has a stub goes there.
Names hosted_from(std::vector<std::string> pending, const JitCode& code) {
  Names reached;
  while (!pending.empty()) {
    const std::string stub = std::string(host::kStubPrefix) + pending.back();
    const std::string name = code.glue.by_name.contains(stub) ? stub : pending.back();
    pending.pop_back();
    if (!reached.insert(name).second) continue;
    for (const Symbols* symbols : {&code.kernel, &code.glue}) {
      const auto found = symbols->by_name.find(name);
      if (found != symbols->by_name.end()) pending.append_range(found->second.references);
    }
  }
  return reached;
}

Names hosted_in(const JitCode& code) {
  std::vector<std::string> entries;
  for (const auto& [name, symbol] : code.glue.by_name) {
    if (name.starts_with("jitcheck_") && !name.starts_with(host::kStubPrefix))
      entries.push_back(name);
  }
  return hosted_from(std::move(entries), code);
}

void add_compiled_lines(const Symbols& symbols, Names& lines) {
  for (const auto& [name, symbol] : symbols.by_name) {
    if (!symbol.file.ends_with(".c")) continue;
    for (const Names& places : symbol.blocks) {
      for (const std::string& place : places) lines.insert(place.substr(0, place.rfind(':')));
    }
  }
}

Names names_in_verifier(const tree::Sources& sources) {
  Names names;
  for (const char* path : {"kernel/bpf/verifier.c", "kernel/bpf/fixups.c"}) {
    const std::string text = sources.read(path).value_or("");
    for (const std::string_view name : identifiers_in(text)) names.emplace(name);
  }
  return names;
}

void find_bearing(JitCode& code) {
  Names roots(kModelled.begin(), kModelled.end());
  for (const auto& [name, symbol] : code.kernel.by_name) {
    if (is_own_file(symbol.file) && !symbol.is_static) code.exports.insert(name);
    // A weak function gives the answer of a JIT that has none of its own.
    const bool is_default = symbol.is_weak && (name.contains("jit") || name.contains("arch_"));
    if (is_own_file(symbol.file) || is_default || code.hosted.contains(name)) roots.insert(name);
    if (is_default) code.exports.insert(name);
  }
  code.bearing = code.kernel.closure_of(std::move(roots));
  // What these call in turn is left out, or the interpreter would count too.
  const Names in_verifier = names_in_verifier(code.sources);
  for (const auto& [name, symbol] : code.kernel.by_name) {
    const bool serves_verifier = !symbol.is_static && symbol.is_function &&
                                 symbol.file.starts_with("kernel/") && in_verifier.contains(name);
    if (serves_verifier || refers_to_any(symbol, code.exports)) code.bearing.insert(name);
  }
  std::ranges::copy_if(
      code.bearing, std::inserter(code.needed, code.needed.end()),
      [&](const std::string& name) { return !code.kernel.by_name.contains(name); });
}

}  // namespace

bool is_own_file(std::string_view path) { return path.starts_with(tree::kJitDirectory); }

bool refers_to_any(const Symbol& symbol, const Names& names) {
  return std::ranges::any_of(symbol.references,
                             [&](const std::string& name) { return names.contains(name); });
}

Names bearing_in(const Symbols& symbols, const JitCode& jit) {
  Names roots, callers;
  for (const auto& [name, symbol] : symbols.by_name) {
    const bool is_verifier = symbol.file.ends_with(".c") &&
                             std::ranges::any_of(symbol.statements, [](const Statement& each) {
                               return each.text.contains(kVerifierState);
                             });
    if (is_verifier || is_own_file(symbol.file) || jit.rewrites.contains(name) ||
        (jit.needed.contains(name) && !symbol.is_static))
      roots.insert(name);
    if (refers_to_any(symbol, jit.exports)) callers.insert(name);
  }
  callers.merge(symbols.closure_of(std::move(roots)));
  return callers;
}

Names changed_verifier_files(const host::Build& base, const host::Build& tree) {
  std::map<fs::path, std::string> unmatched;
  for (const host::Build* build : {&base, &tree}) {
    for (const host::Unit& unit : build->verifier().units) {
      if (!unit.path.starts_with(host::kGlueDirectory) && unmatched.erase(unit.bitcode) == 0)
        unmatched.emplace(unit.bitcode, unit.path);
    }
  }
  Names files;
  for (const auto& [bitcode, path] : unmatched) files.insert(path);
  return files;
}

void CodeReader::add_verifier(JitCode& code, const host::Build& build, const Names& files) {
  code.rewrites = build.rewrites();
  code.verifier_files = files;
  // Attaching and freeing run the rest of the JIT.
  const std::vector<std::string> not_run = build.functions_not_run();
  Names called = code.exports;
  std::erase_if(called, [&](const std::string& name) {
    return !is_own_file(code.kernel.by_name.at(name).file) || std::ranges::contains(not_run, name);
  });
  code.hosted.merge(hosted_from({called.begin(), called.end()}, code));
  for (Names* names : {&code.hosted, &code.bearing})
    names->insert(code.rewrites.begin(), code.rewrites.end());
  for (const host::Unit& unit : build.verifier().units) {
    if (!files.contains(unit.path)) continue;
    const Symbols& symbols = symbols_in(unit.bitcode);
    for (const std::string& name : bearing_in(symbols, code)) {
      if (code.bearing.insert(name).second && unit.role == host::Unit::Role::verifier)
        code.analysis.insert(name);
    }
    code.kernel.add(symbols);
    add_compiled_lines(symbols, code.compiled_lines);
    code.inputs.merge(tree::SourceCache::inputs_of(unit.bitcode.parent_path()));
  }
  for (const fs::path& bitcode : build.verifier().glue) code.kernel_glue.add(symbols_in(bitcode));
  for (const host::Unit& unit : build.verifier().units) {
    if (unit.role == host::Unit::Role::attacher) code.attachers.add(symbols_in(unit.bitcode));
  }
}

const Symbols& CodeReader::symbols_in(const fs::path& bitcode) {
  if (!known_.contains(bitcode)) known_.emplace(bitcode, read_symbols(bitcode));
  return known_.at(bitcode);
}

JitCode CodeReader::read(const tree::Sources& sources, const bpf::KernelOptions& options) {
  host::Compiler compiler(sources, host::jit_units(sources), options);
  std::vector<std::future<fs::path>> compiling;
  for (const std::string& unit : compiler.all_units())
    compiling.push_back(std::async(std::launch::async, &host::Compiler::compile, &compiler, unit));
  JitCode code{sources};
  for (std::size_t index = 0; index < compiling.size(); ++index) {
    const fs::path bitcode = compiling[index].get();
    (index == 0 ? code.glue : code.kernel).add(symbols_in(bitcode));
    add_compiled_lines(symbols_in(bitcode), code.compiled_lines);
    code.inputs.merge(tree::SourceCache::inputs_of(bitcode.parent_path()));
  }
  code.direct = code.hosted = hosted_in(code);
  find_bearing(code);
  return code;
}

}  // namespace jitcheck::change
