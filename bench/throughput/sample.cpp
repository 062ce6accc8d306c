#include "bench/throughput/sample.hpp"

#include "bpf/reference/verifier/forecast.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "triage/reproduce/concretize.hpp"

namespace jitcheck::throughput {
namespace {

constexpr std::size_t kFewestSlots = 56, kMostSlots = 72;

// The guest would have to make maps or BTF for any other, which is slow.
bool is_plain(const bpf::Case& test_case) {
  return test_case.programs.size() == 1 && test_case.programs[0].functions.size() == 1 &&
         test_case.arrays.empty() && !test_case.uses_arena();
}

}  // namespace

Sample make_sample(std::size_t count, const bpf::TreeFeatures& features) {
  const generators::InstructionSet instructions(features);
  Sample sample;
  Random random(1);
  while (sample.recipes.size() < count) {
    generators::Recipe recipe = generators::generate(random);
    recipe.settings = {.heeds_verifier = 1};
    const bpf::Case test_case = build_case(recipe, instructions);
    if (!is_plain(test_case) || test_case.slot_count() < kFewestSlots ||
        test_case.slot_count() > kMostSlots)
      continue;
    try {
      const bpf::Case for_kernel = reproducers::fit_kernel(
          reproducers::concretize(test_case, 0, reproducers::kGetNumaNodeId, features), features);
      if (!is_plain(for_kernel) || forecast_verifier(for_kernel).rejection) continue;
      sample.loadables.push_back(loader::link(for_kernel));
      sample.recipes.push_back(std::move(recipe));
    } catch (const reproducers::Inexpressible&) {
      continue;
    }
  }
  return sample;
}

}  // namespace jitcheck::throughput
