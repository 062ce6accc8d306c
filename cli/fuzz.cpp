#include "check/input.hpp"
#include "check/journaled_command.hpp"
#include "cli/commands.hpp"
#include "support/interrupt.hpp"

namespace jitcheck::cli {

Report fuzz_command(const check::Options& options) {
  return check::run_journaled(options, [&] {
    const auto seeds = read_seeds(options);
    check::Run run(options, check::Journaling::on);
    return run.run_to_verdict([&] {
      run.open_campaign(true);
      run.fuzz(run.plan_fuzzing(cases_in(seeds, run)));
      // Without a limit, a signal is the normal end of fuzzing.
      if (InterruptWatch::was_interrupted() && (options.time || options.runs)) throw Interrupted();
    });
  });
}

}  // namespace jitcheck::cli
