// What each stage of fuzzing costs for one generated case, on Debian's Linux 6.12.
#include <benchmark/benchmark.h>

#include <vector>

#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "kernel/source/locate.hpp"
#include "oracle/compare/oracle.hpp"

namespace jitcheck {
namespace {

constexpr std::size_t kCases = 2000;

struct Workload {
  host::Build build = host::Build(tree::Sources(tree::locate_tree("6.12")));
  oracle::Oracle oracle{build};
  const bpf::TreeFeatures& features = oracle.layout().features;
  generators::InstructionSet instructions{features};
  std::vector<bpf::Case> cases;

  Workload() {
    Random random(1);
    while (cases.size() < kCases)
      cases.push_back(build_case(generators::generate(random), instructions));
  }
};

Workload& workload() {
  static Workload shared;
  return shared;
}

// Times `stage` on each case in turn, on what `prepare` makes of the case while the clock stands.
template <class Prepare, class Stage>
void measure(benchmark::State& state, Prepare prepare, Stage stage) {
  const std::vector<bpf::Case>& cases = workload().cases;
  std::size_t next = 0;
  for ([[maybe_unused]] const auto turn : state) {
    const bpf::Case& test_case = cases[next++ % cases.size()];
    state.PauseTiming();
    const auto prepared = prepare(test_case);
    state.ResumeTiming();
    benchmark::DoNotOptimize(stage(test_case, prepared));
  }
}

void generate(benchmark::State& state) {
  const generators::InstructionSet& instructions = workload().instructions;
  Random random(1);
  for ([[maybe_unused]] const auto turn : state) {
    benchmark::DoNotOptimize(build_case(generators::generate(random), instructions));
  }
}

void interpret(benchmark::State& state) {
  measure(
      state, [](const bpf::Case&) { return workload().features; },
      [](const bpf::Case& test_case, const bpf::TreeFeatures& features) {
        return bpf::interpret(test_case, features);
      });
}

void compile(benchmark::State& state) {
  const bpf::TreeFeatures& features = workload().features;
  host::HostedJit jit(workload().build);
  measure(
      state,
      [&](const bpf::Case& test_case) { return bpf::interpret(test_case, features).stack_depths; },
      [&](const bpf::Case& test_case, const bpf::StackDepths& depths) {
        return jit.compile(lower(test_case, depths, features).value(), test_case.machine, false);
      });
}

void run_and_compare(benchmark::State& state) {
  oracle::Oracle& oracle = workload().oracle;
  measure(
      state, [&](const bpf::Case& test_case) { return oracle.prepare_quickly(test_case); },
      [&](const bpf::Case&, const oracle::CompiledCase& compiled) {
        return oracle.check(compiled);
      });
}

BENCHMARK(generate)->Unit(benchmark::kMicrosecond);
BENCHMARK(interpret)->Unit(benchmark::kMicrosecond);
BENCHMARK(compile)->Unit(benchmark::kMicrosecond);
BENCHMARK(run_and_compare)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace jitcheck
