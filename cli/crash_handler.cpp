#include "cli/crash_handler.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace jitcheck::cli {
namespace {

struct CrashSettings {
  pid_t owner = 0;
  ExitStatus error_status = ExitStatus::error;
  bool prints_json = false;
  bool is_exit_allowed = false;
} crash_settings;

void write_parts(int descriptor, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts)
    std::ignore = write(descriptor, part.data(), part.size());
}

// Async-signal-safe. `message` must need no escaping in JSON.
[[noreturn]] void exit_with_error(std::string_view message) {
  write_parts(STDERR_FILENO, {"jitcheck: ", message, "\n"});
  if (crash_settings.prints_json) write_parts(STDOUT_FILENO, {R"({"error": ")", message, "\"}\n"});
  _exit(static_cast<int>(crash_settings.error_status));
}

void handle_fatal_signal(int number) {
  // A worker's parent reads the signal from its wait status.
  if (getpid() != crash_settings.owner) {
    std::signal(number, SIG_DFL);
    std::raise(number);
    return;
  }
  exit_with_error(number == SIGTERM
                      ? "SIGTERM ended the command"
                      : "crashed; if ulimit -v or -d is set, it may be out of memory");
}

void handle_exit() {
  if (getpid() != crash_settings.owner) _exit(1);
  if (!crash_settings.is_exit_allowed)
    exit_with_error(
        "a library ended the process; if ulimit -v or -d is set, it may be out of memory");
}

}  // namespace

void install_crash_handler(ExitStatus error_status, bool prints_json) {
  crash_settings = {getpid(), error_status, prints_json};
  for (const int number : {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGTERM})
    std::signal(number, handle_fatal_signal);
  std::atexit(handle_exit);
}

void allow_normal_exit() { crash_settings.is_exit_allowed = true; }

}  // namespace jitcheck::cli
