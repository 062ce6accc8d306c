// Fewer inputs, plainer memory and the default machine.
#include <algorithm>

#include "bpf/case/editing.hpp"
#include "triage/minimize/minimizer.hpp"

namespace jitcheck::triage {
namespace {

void keep_one_input(Reduction& reduction) {
  for (std::size_t index = 0; index < reduction.best().inputs.size(); ++index) {
    reduction.attempt([&](bpf::Case& test_case) { keep_only_input(test_case, index); });
  }
}

void reduce_region(Reduction& reduction, std::size_t region) {
  const auto bytes = [&]() -> const bpf::Bytes& { return reduction.best().regions[region].bytes; };
  for (std::size_t cut = bytes().size(); cut >= 8; cut /= 2) {
    reduction.attempt([&](bpf::Case& test_case) {
      test_case.regions[region].bytes.resize(
          round_up(bytes().size() - std::min(cut, bytes().size()), 8));
    });
  }
  for (const std::size_t run : {bytes().size(), std::size_t{8}}) {
    for (std::size_t at = 0; run != 0 && at + run <= bytes().size(); at += run) {
      reduction.attempt(
          [&](bpf::Case& test_case) { std::fill_n(&test_case.regions[region].bytes[at], run, 0); });
    }
  }
}

}  // namespace

void reduce_machine(Reduction& reduction) {
  for (const bpf::Setting& setting : bpf::machine_settings())
    reduction.attempt(
        [&](bpf::Case& test_case) { setting.set(test_case.machine, setting.get({})); });
}

void reduce_inputs(Reduction& reduction) {
  keep_one_input(reduction);
  reduction.attempt([](bpf::Case& test_case) { test_case.inputs[0].seed = 0; });
  reduction.attempt([](bpf::Case& test_case) { test_case.arena.clear(); });
  reduction.attempt([](bpf::Case& test_case) { test_case.helpers.clear(); });
  for (const auto& defined : std::map(reduction.best().helpers))
    reduction.attempt([&](bpf::Case& test_case) { test_case.helpers.erase(defined.first); });
  reduction.attempt([](bpf::Case& test_case) { test_case.programs[0].classic = false; });
  reduction.attempt([](bpf::Case& test_case) { test_case.programs[0].lowered = false; });
  reduce_machine(reduction);
  // Shortening a region is safe only once no input overwrites it.
  if (reduction.best().inputs.size() != 1 || !reduction.best().inputs[0].regions.empty()) return;
  for (std::size_t region = 0; region < reduction.best().regions.size(); ++region)
    reduce_region(reduction, region);
}

}  // namespace jitcheck::triage
