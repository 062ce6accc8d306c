// Reads a kernel's .config for --config.
#pragma once

#include "check/change/change.hpp"
#include "generators/instruction_set.hpp"
#include "support/files.hpp"

namespace jitcheck::check {

// Throws InputError.
change::Switches read_config(const fs::path& file);

// The machines that a kernel built from this .config can be. They have one set of options, which
// has the size of a page, and every option that the JIT and the encoders name, as the .config does.
generators::Machines machines_for(const change::Switches& config, const tree::Sources& sources);

// The other options that the compiled files name, and that the build does not have as the .config
// does.
std::vector<std::string> options_not_honoured(const change::Switches& config,
                                              const host::Build& build);

}  // namespace jitcheck::check
