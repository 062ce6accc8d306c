// A plugin for the bpf_conformance runner: jitcheck-conformance-plugin [MEMORY] [OPTION...]
// It reads a program in hex on stdin, and prints r0.
#include <iostream>
#include <print>

#include "bpf/import/formats.hpp"
#include "bpf/import/import.hpp"
#include "check/confinement.hpp"
#include "check/trees.hpp"
#include "cli/arguments.hpp"
#include "oracle/compare/oracle.hpp"
#include "support/progress.hpp"

namespace jitcheck::cli {
namespace {

constexpr const char* kUsage = R"(Usage: jitcheck-conformance-plugin [MEMORY] [OPTION...] <PROGRAM
Runs a BPF program on a kernel tree's arm64 JIT, and prints r0. MEMORY and PROGRAM are hex bytes.
  --elf          PROGRAM is an ELF object
  --interpreter  Run it on jitcheck's reference interpreter, which needs no tree
  --kernel, --patch, --plant and --config are as for jitcheck
)";

std::string hex_bytes(std::string_view text, const char* what) {
  auto bytes = importers::bytes_in_hex(lower_case(normalize_text(text)));
  if (!bytes) throw InputError("the {} is not hex bytes", what);
  return std::move(*bytes);
}

bpf::Case read_program(std::string_view memory) {
  const std::string text(std::istreambuf_iterator<char>(std::cin), {});
  const std::string bytes = hex_bytes(text, "program"), content = hex_bytes(memory, "memory");
  if (content.size() > bpf::kMaxRegionSize)
    throw InputError("the memory is over {} bytes", bpf::kMaxRegionSize);
  importers::Imported first =
      importers::import(bytes.starts_with("\177ELF") ? bytes : text, {.finds_inputs = false})[0];
  if (first.reason_to_skip) throw InputError("{}", *first.reason_to_skip);
  first.test_case.regions[0].bytes.assign(content.begin(), content.end());
  return std::move(first.test_case);
}

Word run_on_interpreter(const bpf::Case& test_case) {
  const bpf::Value result = interpret(test_case, {}).traces[0].result;
  if (!result.is_number()) throw InputError("r0 is not a defined number");
  return result.bits;
}

Word run_on_jit(const bpf::Case& test_case, const check::Options& options) {
  const check::Series series = read_series_and_confine(options);
  oracle::Oracle oracle(host::Build(series.steps.back().sources, series.machines.options[0]),
                        oracle::Ways::direct_only);
  const oracle::CompiledCase compiled = oracle.prepare(test_case);
  if (compiled.reason_to_skip) throw InputError("{}", *compiled.reason_to_skip);
  if (const auto result = oracle.returned_by(compiled)) return *result;
  const auto divergence = oracle.check(compiled);
  throw InputError("{}", divergence ? divergence->message : "the JIT's code does not return");
}

int run_plugin(std::vector<std::string> arguments) try {
  if (std::erase(arguments, "--help") + std::erase(arguments, "-h") != 0)
    return std::fputs(kUsage, stdout) < 0 ? 2 : 0;
  std::string memory;
  if (!arguments.empty() && !arguments[0].starts_with('-')) {
    memory = arguments[0];
    arguments.erase(arguments.begin());
  }
  std::erase(arguments, "--elf");  // the content says so too
  const bool interprets =
      std::erase(arguments, "--interpreter") + std::erase(arguments, "--interpret") != 0;
  arguments.insert(arguments.begin(), "info");
  const check::Options options = parse_arguments(arguments).value().options;
  const bpf::Case test_case = read_program(memory);
  std::print("{:x}\n", interprets ? run_on_interpreter(test_case) : run_on_jit(test_case, options));
  return 0;
} catch (const std::exception& error) {
  say(std::string("jitcheck-conformance-plugin: ") + error.what());
  return 2;
}

}  // namespace
}  // namespace jitcheck::cli

int main(int argc, char** argv) { return jitcheck::cli::run_plugin({argv + 1, argv + argc}); }
