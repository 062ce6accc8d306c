// The instructions, limits and machines that generated cases may use.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "bpf/case/tree_features.hpp"

namespace jitcheck::generators {

enum class Audience : std::uint8_t {
  jit,       // any valid case
  verifier,  // one that a real kernel can load
  // With a type of program, for a loader with all capabilities, with CAP_BPF, and with none.
  root,
  cap_bpf,
  anyone,
  classic,  // what the converter of classic BPF can make
};

// As the tree sets them, and as far as a case can go.
struct Limits {
  unsigned stack = 0;  // in bytes, over a chain of calls
  unsigned frames = 0;
  unsigned stack_arguments = 0;
  unsigned least_private_stack = 0;
  unsigned tail_calls = 0;
};

// The forms and features that one case may use.
class Forms {
 public:
  Forms(const bpf::TreeFeatures& features, bool lse, Audience audience);

  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] bool heeds_verifier() const {
    return audience_ != Audience::jit && audience_ != Audience::classic;
  }
  [[nodiscard]] bool has_type() const {
    return heeds_verifier() && audience_ != Audience::verifier;
  }
  [[nodiscard]] bool is_privileged() const {
    return audience_ != Audience::cap_bpf && audience_ != Audience::anyone;
  }
  // Also whether it may call subprograms.
  [[nodiscard]] bool may_loop() const { return audience_ != Audience::anyone; }

  [[nodiscard]] bool has(bpf::Features required) const {
    return (features_ & required) == required;
  }
  [[nodiscard]] bool has(bpf::Kind kind, bpf::Space space = bpf::Space::plain) const {
    return forms_.contains({kind, space});
  }
  [[nodiscard]] const bpf::Form& pick(bpf::Kind kind, std::size_t choice,
                                      bpf::Space space = bpf::Space::plain) const;

 private:
  bpf::Features features_;
  Limits limits_;
  Audience audience_;
  std::map<std::pair<bpf::Kind, bpf::Space>, std::vector<const bpf::Form*>> forms_;
};

// The machines that cases may ask for.
struct Machines {
  // Each needs a build of its own.  Between them, every option is on and off.
  std::vector<bpf::KernelOptions> options{
      bpf::kDefaultOptions, bpf::kPointerAuthentication | bpf::kKcfi | bpf::kShadowCallStack, 0};
  bool lse = true;
  bool mitigations = true;

  // Those that the tree's verifier is built for: they differ from the first only in their
  // hardening.
  [[nodiscard]] std::vector<bpf::KernelOptions> verified_options() const;
};

// All that cases for one tree may use.
struct InstructionSet {
  explicit InstructionSet(bpf::TreeFeatures of_tree, Machines allowed = {});

  [[nodiscard]] const Forms& forms_for(Audience audience, bool lse) const {
    return forms[(static_cast<std::size_t>(audience) * 2) + (lse ? 1 : 0)];
  }

  bpf::TreeFeatures features;
  std::vector<Forms> forms;
  Machines machines;
};

}  // namespace jitcheck::generators
