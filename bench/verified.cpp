// verified KERNEL SECONDS: how many of the generated cases that are meant for the verifier it
// accepts, how fast one core tests them, and how much memory that takes as time goes on.
#include <sys/resource.h>

#include <cstdio>
#include <print>

#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "kernel/source/locate.hpp"
#include "oracle/compare/oracle.hpp"
#include "support/text.hpp"

namespace jitcheck {
namespace {

long peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

void measure(const std::string& tree, Seconds time) {
  constexpr int kRounds = 6;
  oracle::Oracle oracle{host::Build(tree::Sources(tree::locate_tree(tree)))};
  const generators::InstructionSet instructions(oracle.layout().features);
  oracle.jit().load(instructions.machines.options, host::Entry::system_call);
  Random random(1);
  std::print("{:>10} {:>12} {:>10} {:>10} {:>8}\n", "cases/s", "programs/s", "accepted", "failing",
             "peak MB");
  for (int round = 0; round < kRounds; ++round) {
    double cases = 0, programs = 0, accepted = 0, failing = 0;
    const Stopwatch clock;
    while (clock.elapsed() < time / kRounds) {
      const generators::Recipe recipe = generators::generate(random);
      if (!recipe.settings.heeds_verifier) continue;
      const bpf::Case test_case = build_case(recipe, instructions);
      const oracle::CompiledCase compiled = oracle.prepare_on(bpf::Way::verifier, test_case);
      ++cases;
      programs += static_cast<double>(test_case.programs.size());
      accepted += compiled.reason_to_skip ? 0 : 1;
      failing += oracle.check_as_prepared(compiled) ? 1 : 0;
    }
    const double seconds = clock.elapsed().count();
    std::print("{:10.0f} {:12.0f} {:9.1f}% {:9.1f}% {:8}\n", cases / seconds, programs / seconds,
               100 * accepted / cases, 100 * failing / cases, peak_megabytes());
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace jitcheck

int main(int count, char** arguments) try {
  if (count != 3) throw std::invalid_argument("usage: verified KERNEL SECONDS");
  jitcheck::measure(arguments[1], jitcheck::Seconds(std::stod(arguments[2])));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "verified: %s\n", error.what());
  return 2;
}
