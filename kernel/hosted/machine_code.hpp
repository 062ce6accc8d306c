// arm64 code that is linked for a fixed address, and that the emulator runs as it is.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "support/word.hpp"

namespace jitcheck::host {

struct MachineCode {
  std::string bytes;
  std::map<std::string, Range, std::less<>> symbols;  // the global ones
};

// Links the objects at the start of `area`, and returns the cached ELF file. A function that they
// call and that is not among the `known` gets an address in kMissingSymbols. Throws InputError.
fs::path link_machine_code(const std::vector<fs::path>& objects, Range area,
                           const std::map<std::string, Word>& known = {});

// An empty file has no code.
MachineCode read_machine_code(const fs::path& file);

}  // namespace jitcheck::host
