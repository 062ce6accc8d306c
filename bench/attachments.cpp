// attachments KERNEL [COUNT]: generated cases with attachments a second, on one core.
#include "generators/attachments.hpp"

#include <ctime>
#include <print>

#include "generators/build.hpp"
#include "kernel/source/locate.hpp"
#include "oracle/compare/oracle.hpp"
#include "support/text.hpp"

int main(int count, char** arguments) try {
  using namespace jitcheck;
  if (count < 2) throw std::invalid_argument("usage: attachments KERNEL [COUNT]");
  const Word cases = count > 2 ? parse_number(arguments[2]).value() : 10'000;
  oracle::Oracle oracle{host::Build(tree::Sources(tree::locate_tree(arguments[1])))};
  const generators::InstructionSet instructions(oracle.layout().features);
  oracle.jit().load(instructions.machines.verified_options(), host::Entry::system_call);
  Random random(1);
  Word calls = 0, skipped = 0;
  const std::clock_t start = std::clock();
  for (Word done = 0; done < cases; ++done) {
    const bpf::Case test_case = build_case(generators::generate_attachments(random), instructions);
    const oracle::CompiledCase compiled = oracle.prepare_quickly(test_case);
    calls += compiled.steps ? compiled.steps->calls : 0;
    skipped += compiled.reason_to_skip ? 1 : 0;
  }
  std::print(
      "{:.0f} cases a second; {} calls; {} of {} skipped\n",
      static_cast<double>(cases) * CLOCKS_PER_SEC / static_cast<double>(std::clock() - start),
      calls, skipped, cases);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "attachments: %s\n", error.what());
  return 2;
}
