// Runs other programs, and queries this process.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/sandbox.hpp"

namespace jitcheck {

struct Command {
  std::vector<std::string> arguments;
  std::filesystem::path directory;  // the working directory; empty for the current one
  std::string input;
  // Called about once a second with all standard output so far.
  std::function<void(std::string_view)> on_output;
  std::vector<std::string> environment;  // additional NAME=VALUE entries
  // Variables with these prefixes are inherited too. They may be secret, and so are not copied.
  std::vector<std::string_view> inherited_prefixes;
};

struct CommandResult {
  bool ok = false;
  std::string output;
  std::string errors;
  int exit_code = 0;  // -1 if a signal terminated the command
};

// Runs `command` in a new process group, which is killed when the command ends or this process
// dies. It inherits only PATH, HOME and TMPDIR: the user's KCFLAGS, KBUILD_OUTPUT or GIT_DIR must
// not reach a build whose result is cached. Throws SystemError or Interrupted.
CommandResult run_command(const Command& command);

// Like run_command(), for a program that reads or runs what a patch supplies. It may write
// `command.directory` and a private TMPDIR, and otherwise access only what `policy` grants. Also
// throws SystemError if the program fails for lack of disk space or memory.
CommandResult run_sandboxed(Command command, SandboxPolicy policy = {});

unsigned core_count();

// This program's own file.
std::filesystem::path program_path();
const std::string& get_program_digest();

// Of this process and the children that it has waited for.
double cpu_seconds();

std::size_t get_peak_resident_bytes();

}  // namespace jitcheck
