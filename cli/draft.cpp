#include "bpf/case/printer.hpp"
#include "check/history.hpp"
#include "check/input.hpp"
#include "check/known_bugs.hpp"
#include "cli/commands.hpp"
#include "kernel/hosted/compiler.hpp"
#include "kernel/source/locate.hpp"
#include "reports/render/mail.hpp"
#include "support/progress.hpp"
#include "support/supervisor.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/presence.hpp"
#include "triage/reproduce/confirm/confirm.hpp"

namespace jitcheck::cli {
namespace {

Draft::Tree try_on(const fs::path& root, const bpf::Case& test_case) {
  const host::Build build{tree::Sources(root)};
  const std::string title = "Linux " + build.version();
  say("trying the case on " + title);
  oracle::Oracle oracle(build);
  return {title, triage::presence_in(oracle, test_case)};
}

void add_history(Draft& draft, const bpf::Case& test_case, const check::Trees& trees) {
  std::set<std::string> files = host::jit_files(trees.tree.sources());
  for (const Blame& blame : draft.finding.blames) files.insert(blame.site.file);
  const auto [commit, remark] = check::find_introduction(trees.tree.sources().root(), test_case,
                                                         trees.machines.options[0], files);
  draft.introduced_by = commit ? cite(*commit) : "";
  draft.history = remark;
}

void add_confirmation(Draft& draft, const bpf::Case& test_case, check::Run& run) try {
  if (run.options().no_confirm) {
    draft.why_not_confirmed = "It has not been tried on a booted kernel";
  } else {
    draft.confirmation = guest::confirm(test_case, run.oracle());
  }
} catch (const bpf::Inexpressible& reason) {
  draft.why_not_confirmed =
      std::format("jitcheck cannot give this case to a booted kernel: {}", reason.what());
}

std::string program_in(bpf::Case test_case) {
  test_case.note = test_case.fixed_by = test_case.fails = "";
  return print_case(test_case);
}

}  // namespace

Report draft_command(const check::Options& options) {
  const check::Input input(options.file, options);
  require_other_than_case(options);
  // A wrong name should not wait for a kernel to be built.
  std::vector<fs::path> other_roots;
  for (const std::string& name : options.also.empty() ? tree::installed_series() : options.also)
    other_roots.push_back(tree::locate_tree(name));
  check::Run run(options);
  const bpf::Case given = input.case_for(run);
  const auto failure = examine(run.oracle(), given);
  if (!failure)
    throw InputError("{}: the case does not fail on {}, so there is nothing to report",
                     options.file, run.trees().title);
  const triage::Finding finding = run.triage().classify(given, *failure);
  Draft draft{run.trees().title, run.report().commit, run.record(finding, options.file),
              check::subject_of(finding.test_case.fixed_by, options),
              program_in(finding.test_case)};
  const bool is_changed = !options.patches.empty() || !options.plants.empty();
  for (const fs::path& root : other_roots) {
    if (is_changed || root != run.trees().tree.sources().root())
      draft.other_trees.push_back(try_on(root, finding.test_case));
  }
  add_history(draft, finding.test_case, run.trees());
  add_confirmation(draft, finding.test_case, run);

  std::vector<std::string> warnings;
  if (draft.may_be_security_bug())
    say("warning: " + warnings.emplace_back(reports::kSecurityNotice));
  const std::string mail = reports::as_mail(draft);
  const std::string path = options.output_is_stdout ? "" : options.output;
  if (!path.empty()) write_supervised_output(path, mail);
  run.report().exported = {"mail", mail, path, true, warnings};
  run.report().conclusion =
      std::format("wrote a draft{}{}; nothing was sent", path.empty() ? "" : " to ", path);
  return run.finish();
}

}  // namespace jitcheck::cli
