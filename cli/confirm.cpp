#include "triage/reproduce/confirm/confirm.hpp"

#include "check/input.hpp"
#include "cli/commands.hpp"
#include "triage/reproduce/concretize.hpp"

namespace jitcheck::cli {

Report confirm_command(const check::Options& options) {
  const check::Input input(options.file, options);
  check::Run run(options);
  try {
    run.report().confirmation = guest::confirm(input.case_for(run), run.oracle());
  } catch (const reproducers::Inexpressible& reason) {
    throw InputError("{}: a real kernel cannot be given this case: {}", options.file,
                     reason.what());
  }
  return run.finish();
}

}  // namespace jitcheck::cli
