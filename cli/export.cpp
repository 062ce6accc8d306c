#include "check/input.hpp"
#include "cli/commands.hpp"
#include "support/progress.hpp"
#include "support/supervisor.hpp"
#include "triage/reproduce/reproducer.hpp"

namespace jitcheck::cli {
namespace {

const reproducers::Format& format_named(const std::string& name) {
  for (const reproducers::Format* format :
       {&reproducers::kTestBpfFormat, &reproducers::kSelftestFormat, &reproducers::kCFormat,
        &reproducers::kConformanceFormat}) {
    if (lower_case(name) == format->name) return *format;
  }
  throw InputError("--as: {} is none of test_bpf, selftest, c and conformance", excerpt(name));
}

}  // namespace

void require_other_than_case(const check::Options& options) {
  if (std::error_code absent; fs::equivalent(options.file, options.output, absent))
    throw InputError("-o: {} is the case itself", options.output);
}

Report export_command(const check::Options& options) {
  const reproducers::Format& format = format_named(options.format);
  const check::Input input(options.file, options);
  require_other_than_case(options);
  check::Run run(options);
  reproducers::Export made;
  try {
    made = export_case(input.case_for(run), format, run.oracle());
  } catch (const reproducers::Inexpressible& reason) {
    throw InputError("{}: --as {} cannot express this case: {}", options.file, format.name,
                     reason.what());
  }
  for (const std::string& warning : made.warnings) say("warning: " + warning);
  const std::string path = options.output_is_stdout ? "" : options.output;
  if (!path.empty()) write_supervised_output(path, made.text);
  run.report().exported = {format.name, made.text, path, made.shows_failure, made.warnings};
  run.report().conclusion =
      std::format("exported as {}{}{}", format.name, path.empty() ? "" : " to ", path);
  return run.finish();
}

}  // namespace jitcheck::cli
