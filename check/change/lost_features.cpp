#include "check/change/lost_features.hpp"

#include "bpf/isa/form.hpp"
#include "support/format.hpp"

namespace jitcheck::change {

std::vector<std::string> features_lost(const bpf::TreeFeatures& base,
                                       const bpf::TreeFeatures& tree) {
  std::vector<std::string> lost;
  for (std::size_t bit = 0; bit < bpf::kFeatureNames.size(); ++bit) {
    if (base.has(1U << bit) && !tree.has(1U << bit)) lost.emplace_back(bpf::kFeatureNames[bit]);
  }
  for (unsigned code = 0; code < base.opcodes.size(); ++code) {
    if (base.opcodes[code] && !tree.opcodes[code])
      lost.push_back(std::format("opcode {:#04x}", code));
  }
  for (const bpf::Form& form : bpf::all_forms()) {
    const auto is_refused = [&](std::size_t lse) {
      return base.has(form, lse != 0) && tree.refused[lse].contains(&form);
    };
    if (is_refused(0) || is_refused(1)) lost.push_back(form.name);
  }
  for (unsigned id = 0; id < base.inlined_helpers.size(); ++id) {
    if (base.inlined_helpers[id] && !tree.inlined_helpers[id])
      lost.push_back(std::format("the inlined helper {}", id));
  }
  // A program can count on the limit of tail calls either way.
  if (tree.tail_call_limit != base.tail_call_limit)
    lost.push_back(std::format("a limit of {} tail calls", base.tail_call_limit));
  if (tree.stack_limit < base.stack_limit)
    lost.push_back(std::format("{} bytes of stack", base.stack_limit));
  if (tree.frame_limit < base.frame_limit)
    lost.push_back(std::format("{} call frames", base.frame_limit));
  if (tree.argument_limit < base.argument_limit)
    lost.push_back(std::format("{} arguments", base.argument_limit));
  return lost;
}

void add_lost_features(const host::HostedJit& base, const host::HostedJit& tree, Change& change) {
  for (const std::string& name : features_lost(base.features(), tree.features()))
    change.add_gap(Gap::feature_removed, name);
  const auto options_of = [](const host::HostedJit& jit) {
    return jit.build().options_for(bpf::KernelOptions(~0U)).hardening;
  };
  if (const unsigned lost = options_of(base) & ~options_of(tree))
    change.add_gap(Gap::feature_removed, bpf::print_options(lost));
  const Names hooks = tree.build().hooks();
  for (const std::string& hook : base.build().hooks()) {
    if (!hooks.contains(hook)) change.add_gap(Gap::feature_removed, hook);
  }
}

}  // namespace jitcheck::change
