#include "check/directories.hpp"
#include "check/verdict.hpp"
#include "cli/commands.hpp"
#include "reports/journal/journal.hpp"
#include "reports/journal/merge.hpp"
#include "reports/journal/summary.hpp"
#include "reports/render/html.hpp"
#include "reports/render/junit.hpp"
#include "reports/render/sarif.hpp"

namespace jitcheck::cli {
namespace {

Report render(const check::Options& options, const fs::path& directory) {
  Report report = journal::report_on(directory, read_baseline(options, directory).notes);
  report.verdict = check::decide(report);
  for (const auto& [file, print] : {std::pair{options.html, &reports::as_html},
                                    {options.junit, &reports::as_junit},
                                    {options.sarif, &reports::as_sarif}}) {
    if (file.empty()) continue;
    if (std::error_code absent; fs::equivalent(file, journal::journal_in(directory), absent))
      throw InputError("{}: this is the journal itself", file);
    // There it takes the place of the text, which would spoil it.
    if (is_standard_output(file)) {
      report.printout = report.printout.value_or("") + print(report);
    } else {
      write_output(file, print(report));
    }
  }
  return report;
}

}  // namespace

Report report_command(const check::Options& options) {
  return render(options,
                options.file.empty() ? get_output_directory(options) : fs::path(options.file));
}

Report merge_command(const check::Options& options) {
  journal::merge_directories({options.files.begin(), options.files.end()}, options.output);
  return render(options, options.output);
}

}  // namespace jitcheck::cli
