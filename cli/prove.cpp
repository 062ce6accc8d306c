#include "check/journaled_command.hpp"
#include "check/own_proofs.hpp"
#include "check/proofs.hpp"
#include "cli/commands.hpp"

namespace jitcheck::cli {

Report prove_command(const check::Options& options) {
  if (!options.files.empty()) return check::prove_files(options);
  if (options.list) {
    check::Run run(options, check::Journaling::off, oracle::Ways::direct_only);
    return check::Proofs(run).list();
  }
  return check::run_journaled(options, [&] {
    check::Run run(options, check::Journaling::on, oracle::Ways::direct_only);
    return run.run_to_verdict([&] {
      check::Proofs proofs(run);
      run.open_campaign(false);
      proofs.run();
    });
  });
}

}  // namespace jitcheck::cli
