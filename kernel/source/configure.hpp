// The slow step: kbuild configures a tree, generates its headers and says how it compiles.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernel/source/kbuild.hpp"

namespace jitcheck::tree {

// A cache entry with the generated headers in kObjectDirectory, and compile_command() for `units`.
// `choices` are options to turn on beside those of a minimal kernel.
fs::path configure(const Sources& sources, SourceCache& cache,
                   const std::vector<std::string>& units,
                   const std::vector<std::string>& choices = {});

// The options that are set in that entry's .config, by their names without CONFIG_.
std::map<std::string, std::string> configuration_in(const fs::path& configured);

// The compiler and its flags for a C file, as shell text.
std::string compile_command(const fs::path& configured, const std::string& unit);

}  // namespace jitcheck::tree
