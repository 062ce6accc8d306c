#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>

#include "check/verdict.hpp"
#include "cli/arguments.hpp"
#include "cli/crash_handler.hpp"
#include "reports/render/json.hpp"
#include "reports/render/text.hpp"
#include "support/error.hpp"
#include "support/progress.hpp"

namespace jitcheck::cli {
namespace {

bool print(const std::string& text) {
  return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() &&
         std::fflush(stdout) == 0;
}

// Text that is the content of a file, such as an exported test, is escaped only on a terminal.
std::string render(const Report& report, bool is_json) {
  if (is_json) return reports::as_json(report);
  const bool is_file_content =
      report.printout || (report.exported && report.exported->path.empty());
  const std::string text = reports::as_text(report);
  return is_file_content && isatty(STDOUT_FILENO) == 0 ? text : escape_for_terminal(text);
}

// How an error is reported. The arguments are searched as text, since they may not parse.
class ErrorReporter {
 public:
  explicit ErrorReporter(const std::vector<std::string>& arguments)
      : is_bisect_(std::ranges::any_of(
            arguments,
            [](const std::string& argument) { return argument.starts_with("--bisect"); })),
        is_json_(std::ranges::contains(arguments, "--json")) {
    install_crash_handler(get_exit_status(), is_json_);
  }

  [[nodiscard]] ExitStatus report(const std::string& message) const {
    say("jitcheck: " + message);
    if (is_json_) print(reports::as_json({.error = message}));
    return get_exit_status();
  }

 private:
  [[nodiscard]] ExitStatus get_exit_status() const {
    return check::decide({.serves_bisect = is_bisect_, .error = ""}).exit_status;
  }

  bool is_bisect_, is_json_;
};

ExitStatus run(const std::vector<std::string>& arguments) {
  const ErrorReporter errors(arguments);
  try {
    const auto invocation = parse_arguments(arguments);
    if (!invocation) return ExitStatus::clean;
    Report report = invocation->command(invocation->options);
    report.verdict = check::decide(report);
    if (!print(render(report, invocation->options.json)))
      throw SystemError("cannot write to standard output");
    return report.verdict.exit_status;
  } catch (const std::bad_alloc&) {
    return errors.report("out of memory (is ulimit -v or -d set?)");
  } catch (const std::exception& error) {
    return errors.report(error.what());
  }
}

}  // namespace
}  // namespace jitcheck::cli

int main(int argc, char** argv) {
  // A limit on the size of files is then an error, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  const jitcheck::ExitStatus status = jitcheck::cli::run({argv + 1, argv + argc});
  jitcheck::cli::allow_normal_exit();
  return static_cast<int>(status);
}
