#include "check/base_artifacts.hpp"

#include <algorithm>

#include "check/proofs.hpp"
#include "kernel/guest/kernel_image.hpp"
#include "kernel/hosted/compiler.hpp"
#include "support/cache.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/progress.hpp"

namespace jitcheck::check {
namespace {

std::vector<bpf::KernelOptions> parse_option_lines(std::span<const std::string_view> lines) {
  std::vector<bpf::KernelOptions> all_options;
  for (const std::string_view line : lines) all_options.push_back(bpf::parse_options(line).value());
  return all_options;
}

void prove_unpatched_rules(const host::Build& build, std::span<const std::string_view> names,
                           const Options& options) {
  const solver::ProofLimits limits = limits_for(options);
  const std::string key = std::format("{} {} {} {}", get_program_digest(), build.identity(),
                                      limits.time.count(), join(names, " "));
  // The empty entry records that these results are cached, which is faster than recalling each.
  get_cached_directory("proved-base", key, [&](const fs::path&) {
    say("proving the unpatched tree, whose results later patches reuse (once)");
    oracle::Oracle oracle(build, oracle::Ways::direct_only);
    std::vector<solver::Rule> rules = solver::rules_for(oracle.layout().features);
    std::erase_if(
        rules, [&](const solver::Rule& rule) { return !std::ranges::contains(names, rule.name); });
    prove_rules(rules, solver::context_for(build, oracle), limits, options.jobs,
                [](const solver::RuleResult&) { return true; });
  });
}

}  // namespace

void build_base_artifact(const tree::Sources& sources, const Options& options,
                         BaseArtifact artifact, std::string_view arguments) {
  const std::vector<std::string_view> lines = split_lines(arguments);
  const bpf::KernelOptions first = bpf::parse_options(lines.at(0)).value();
  const auto other_lines = std::span(lines).subspan(1);
  switch (artifact) {
    case BaseArtifact::jit: std::ignore = host::Build(sources, parse_option_lines(lines)); return;
    case BaseArtifact::verifier:
      return host::Build(sources, first).prepare_system_call(parse_option_lines(lines));
    case BaseArtifact::test_module:
      std::ignore = host::Build(sources, first).get_test_module_directory();
      return;
    case BaseArtifact::source_file:
      if (const std::string path(lines.at(1)); tree::is_source_path(path) && sources.read(path))
        host::Compiler(sources, host::jit_units(sources), first).compile(path);
      return;
    case BaseArtifact::guest_kernel:
      guest::build_kernel(sources, {.options = first, .has_btf = !other_lines.empty()});
      return;
    case BaseArtifact::proofs:
      return prove_unpatched_rules(host::Build(sources, first), other_lines, options);
  }
}

}  // namespace jitcheck::check
