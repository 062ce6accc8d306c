#include "arm64/disassembly.hpp"
#include "check/trees.hpp"
#include "check/unknown.hpp"
#include "cli/commands.hpp"
#include "oracle/compare/oracle.hpp"

namespace jitcheck::cli {

Report info_command(const check::Options& options) {
  const check::Trees trees = prepare_trees(options);
  oracle::Oracle oracle(trees.tree);
  // Some functions exist only with some options.
  oracle.jit().load(trees.machines.options);
  const host::Build& build = oracle.jit().build();
  bpf::KernelOptions covered = build.options_for({});
  for (const bpf::KernelOptions& each : trees.machines.options)
    covered.hardening |= build.options_for(each).hardening;
  const bpf::TreeFeatures& features = oracle.layout().features;
  TreeRecord tree{.options = bpf::print_options(covered),
                  .tail_call_limit = features.tail_call_limit,
                  .stack_limit = features.stack_limit,
                  .frame_limit = features.frame_limit,
                  .argument_limit = features.argument_limit,
                  .auxiliary_register = features.numbering.auxiliary,
                  .empty_slot_counts = features.empty_slot_counts,
                  .functions_not_run = build.functions_not_run(),
                  .unknown_instructions = check::unknown_instructions(oracle.jit()),
                  .hooks = check::hooks_of(oracle.jit()),
                  .limits_out_of_reach = check::limits_out_of_reach(features)};
  for (std::size_t bit = 0; bit < bpf::kFeatureNames.size(); ++bit)
    tree.features.emplace_back(bpf::kFeatureNames[bit], features.has(1U << bit));
  std::ranges::transform(bpf::function_signatures(), std::back_inserter(tree.function_signatures),
                         bpf::print_signature);
  std::ranges::transform(bpf::operation_signatures(), std::back_inserter(tree.operation_signatures),
                         bpf::print_signature);
  for (const auto& holder : oracle.layout().registers)
    tree.registers.push_back(holder ? std::optional(arm64::register_name(*holder)) : std::nullopt);
  for (unsigned id = 0; id < features.inlined_helpers.size(); ++id) {
    if (features.inlined_helpers[id]) tree.inlined_helpers.push_back(id);
  }
  return {.kernel = trees.title, .tree = std::move(tree)};
}

}  // namespace jitcheck::cli
