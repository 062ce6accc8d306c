// throughput KERNEL: the rate at which one core tests the same programs with jitcheck, and through
// bpf(2) on that tree's kernel in QEMU.

#include <print>

#include "bench/throughput/guest.hpp"
#include "bench/throughput/sample.hpp"
#include "generators/build.hpp"
#include "kernel/guest/kernel_image.hpp"
#include "kernel/source/locate.hpp"
#include "oracle/compare/oracle.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::throughput {
namespace {

constexpr std::size_t kPrograms = 10'000;

Tally time_in_jitcheck(oracle::Oracle& oracle, std::span<const generators::Recipe> recipes) {
  const generators::InstructionSet instructions(oracle.layout().features);
  Tally tally;
  const Stopwatch clock;
  for (const generators::Recipe& recipe : recipes) {
    const bpf::Case test_case = build_case(recipe, instructions);
    const oracle::CompiledCase compiled = oracle.prepare_quickly(test_case);
    if (!compiled.code || oracle.check(compiled)) continue;
    ++tally.programs;
    tally.executions += test_case.inputs.size();
  }
  tally.seconds = clock.elapsed().count();
  return tally;
}

void print_row(std::string_view way, const Tally& tally) {
  std::print("{:24} {:8} {:10.0f} {:12.0f}\n", way, tally.programs,
             static_cast<double>(tally.programs) / tally.seconds,
             static_cast<double>(tally.executions) / tally.seconds);
  std::fflush(stdout);
}

void compare_on(const std::string& tree) {
  const tree::Sources sources(tree::locate_tree(tree));
  oracle::Oracle oracle{host::Build(sources)};
  const Sample sample = make_sample(kPrograms, oracle.layout().features);
  std::print("{:24} {:>8} {:>10} {:>12}\n", "", "programs", "programs/s", "executions/s");
  const Tally ours = time_in_jitcheck(oracle, sample.recipes);
  print_row("jitcheck", ours);
  const fs::path image = guest::build_kernel(sources, {});
  for (const std::size_t runs : {1UL, ours.executions / ours.programs})
    print_row(std::format("QEMU, {} of each", counted(runs, "run")),
              time_in_guest(image, sample.loadables, runs));
}

}  // namespace
}  // namespace jitcheck::throughput

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("usage: throughput KERNEL");
  jitcheck::throughput::compare_on(arguments[1]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "throughput: %s\n", error.what());
  return 2;
}
