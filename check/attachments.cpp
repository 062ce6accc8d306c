#include "check/attachments.hpp"

#include <ranges>

#include "bpf/case/attachments/text.hpp"
#include "generators/sweeps.hpp"
#include "kernel/hosted/assembly.hpp"
#include "triage/blame/diagnose.hpp"

namespace jitcheck::check {
namespace {

// Of the steps that a tree takes before it turns something down.
std::size_t steps_taken(const oracle::CompiledCase& compiled) {
  return compiled.steps ? compiled.steps->steps : 0;
}

// Such as "fexit on u64 (u8)": what the step after those is for.
std::string name_of_refused(const bpf::Attachments& attachments, std::size_t steps) {
  const bpf::Link& link = attachments.links[attachments.steps[steps].link];
  return std::format("{} on the {} {}", bpf::Link::kKindNames[static_cast<std::size_t>(link.kind)],
                     bpf::Attachments::kTargetNames[static_cast<std::size_t>(attachments.target)],
                     print_signature(attachments.signature));
}

}  // namespace

void sweep_attachments(Run& run, const fuzz::Plan::GoesOn& goes_on) {
  if (!goes_on()) return;
  oracle::Oracle& tree = run.oracle();
  std::vector<bpf::Case> cases = generators::signature_sweep();
  cases.append_range(generators::lifetime_sweep(run.trees().machines) | std::views::as_rvalue);
  tree.jit().load(run.trees().machines.verified_options(), host::Entry::system_call);
  change::Names lost, refused;
  for (const bpf::Case& each : cases) {
    if (!goes_on()) return;
    const oracle::CompiledCase compiled = tree.prepare_quickly(each);
    if (const auto divergence = tree.check(compiled))
      run.store().add(each, diagnose(tree, each, *divergence));
    if (!each.attachments || !compiled.reason_to_skip) continue;
    const std::string name = name_of_refused(*each.attachments, steps_taken(compiled));
    if (run.base_oracle() != nullptr) {
      // A change may well turn down what the base gets wrong.
      const oracle::CompiledCase at_base = run.base_oracle()->prepare(each);
      if (steps_taken(at_base) > steps_taken(compiled) && !run.base_oracle()->check(at_base))
        lost.insert(name);
    }
    if (compiled.steps && each.attachments->signature.is_plain()) refused.insert(name);
  }
  run.add_gaps(get_text(Gap::feature_removed), {{"", lost}});
  std::erase_if(refused, [&](const std::string& name) { return lost.contains(name); });
  run.add_gaps(get_text(Gap::attachment_rejected), {{"", refused}});
}

void review_assembly(Run& run) {
  const Trees& trees = run.trees();
  change::Names not_run;
  for (const bpf::KernelOptions& requested : trees.machines.verified_options()) {
    const auto assembly_of = [&](const host::Build& build) {
      return host::read_machine_code(build.get_directory(requested) / host::kAssemblyFile);
    };
    const host::MachineCode before = assembly_of(trees.base.value()),
                            after = assembly_of(trees.tree);
    const std::set<Word>& words =
        run.oracle().jit().assembly_run[trees.tree.options_for(requested)];
    for (const auto& [name, code] : after.symbols) {
      bool is_run = code.size != 0;
      for (Word address = code.start; address < code.end(); address += 4)
        is_run = is_run && words.contains(address);
      if (!is_run && before.bytes != after.bytes) not_run.insert(name);
    }
  }
  run.add_gaps(get_text(Gap::assembly_not_covered), {{"", not_run}});
}

}  // namespace jitcheck::check
