#include "check/check.hpp"

#include "check/corpus.hpp"
#include "check/input.hpp"
#include "check/journaled_command.hpp"
#include "cli/commands.hpp"

namespace jitcheck::cli {

Report check_command(const check::Options& options) {
  if (options.list) return prove_command(options);
  return check::run_journaled(options, [&] {
    // Bad input should not wait for a build.
    for (const fs::path& file : check::find_cases(options.expected_fixed))
      std::ignore = check::Input(file, options);
    if (options.each) return check::check_each(options);
    check::Run run(options, check::Journaling::on);
    return check::check_tree(run, true);
  });
}

}  // namespace jitcheck::cli
