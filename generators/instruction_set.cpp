#include "generators/instruction_set.hpp"

namespace jitcheck::generators {

namespace {

bpf::Features features_for(Audience audience) {
  constexpr bpf::Features kMadeByKernel =
      bpf::kPerCpuAddresses | bpf::kPrivateStacks | bpf::kSpeculationBarrier;
  // `confirm` and `export` can take a case without these to a booted kernel.
  constexpr bpf::Features kNeedingType = bpf::kProbedLoads | bpf::kExceptions | bpf::kKfuncs |
                                         bpf::kIndirectJumps | bpf::kStackArguments | bpf::kMayGoto;
  constexpr bpf::Features kForAnyone =
      bpf::kCpuV4 | bpf::kFetchingAtomics | bpf::kOrderedAccesses | bpf::kSpectreV1Barrier;
  switch (audience) {
    case Audience::jit: return ~bpf::Features{0};
    case Audience::verifier: return ~(kMadeByKernel | kNeedingType);
    case Audience::root: return ~kMadeByKernel;
    case Audience::cap_bpf:
      return kForAnyone | bpf::kSubprogramTailCalls | bpf::kCallbacks | bpf::kMayGoto |
             bpf::kTimedMayGoto;
    case Audience::anyone: return kForAnyone;
    default: return 0;
  }
}

}  // namespace

Forms::Forms(const bpf::TreeFeatures& features, bool lse, Audience audience)
    : features_(features.flags & features_for(audience)),
      limits_{features.most_stack(), features.most_frames(),
              has(bpf::kStackArguments) ? features.most_stack_arguments() : 0,
              features.least_private_stack, features.tail_call_limit},
      audience_(audience) {
  for (const bpf::Form& form : bpf::all_forms()) {
    if (audience == Audience::classic && form.kind == bpf::Kind::tail_call) continue;
    if ((form.needs_verifier() ? has_type() : features.has(form, lse)) && has(form.needs))
      forms_[{form.kind, form.space}].push_back(&form);
  }
}

std::vector<bpf::KernelOptions> Machines::verified_options() const {
  std::vector<bpf::KernelOptions> verified = options;
  std::erase_if(verified,
                [&](const bpf::KernelOptions& each) { return each.others != options[0].others; });
  return verified;
}

InstructionSet::InstructionSet(bpf::TreeFeatures of_tree, Machines allowed)
    : features(std::move(of_tree)), machines(std::move(allowed)) {
  for (unsigned audience = 0; audience <= static_cast<unsigned>(Audience::classic); ++audience) {
    for (const bool lse : {false, true})
      forms.emplace_back(features, lse, static_cast<Audience>(audience));
  }
}

const bpf::Form& Forms::pick(bpf::Kind kind, std::size_t choice, bpf::Space space) const {
  if (!has(kind, space))
    throw InputError("this tree's verifier allows no instruction like {}",
                     bpf::forms_of(kind)[0]->name);
  const auto& forms = forms_.at({kind, space});
  return *forms[choice % forms.size()];
}

}  // namespace jitcheck::generators
