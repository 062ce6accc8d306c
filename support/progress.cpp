#include "support/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "support/text.hpp"

namespace jitcheck {
namespace {

bool on_terminal() { return isatty(STDERR_FILENO) != 0; }

void print(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace

void say(std::string_view line) {
  clear_status();
  print(escape_for_terminal(line) + "\n");
}

void show_status(std::string_view line) {
  if (on_terminal()) {
    winsize window{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    print("\r\x1b[K" +
          escape_for_terminal(line.substr(0, window.ws_col > 1 ? window.ws_col - 1 : 79)));
    return;
  }
  static Stopwatch since_printed;
  if (since_printed.elapsed() < Seconds(30)) return;
  since_printed = {};
  say(line);
}

void clear_status() {
  if (on_terminal()) print("\r\x1b[K");
}

}  // namespace jitcheck
