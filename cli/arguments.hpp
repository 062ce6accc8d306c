// Parses the command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace jitcheck::cli {

struct Invocation {
  Command command = nullptr;
  check::Options options;
};

// Nothing once it has printed the help or the version. Throws InputError.
std::optional<Invocation> parse_arguments(std::vector<std::string> arguments);

}  // namespace jitcheck::cli
