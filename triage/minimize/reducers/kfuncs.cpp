// Plainer prototypes: none at all, or fewer arguments and u64 for each type.
#include "triage/minimize/minimizer.hpp"

namespace jitcheck::triage {

void reduce_kfuncs(Reduction& reduction) {
  for (const auto& defined : std::map(reduction.best().kfuncs)) {
    const std::uint32_t id = defined.first;
    if (reduction.attempt([&](bpf::Case& test_case) { test_case.kfuncs.erase(id); })) continue;
    const auto change = [&](const auto& edit) {
      return reduction.attempt([&](bpf::Case& test_case) { edit(test_case.kfuncs.at(id)); });
    };
    std::size_t count = defined.second.arguments.size();
    while (count != 0 && change([](bpf::Prototype& edited) { edited.arguments.pop_back(); }))
      --count;
    change([](bpf::Prototype& edited) { edited.result = {}; });
    for (std::size_t index = 0; index < count; ++index)
      change([&](bpf::Prototype& edited) { edited.arguments[index] = {}; });
  }
}

}  // namespace jitcheck::triage
