// The data that comes with jitcheck.
#pragma once

#include <string>
#include <vector>

#include "support/files.hpp"

namespace jitcheck::check {

// A directory of corpus/, such as "known".
fs::path get_corpus_directory(const char* name);

// The file for --plant NAME. A path to a .plant file stands for itself.
fs::path plant_file(const std::string& name);

// The files that hold cases, in and below a directory.
std::vector<fs::path> case_files_below(const fs::path& directory);

// Those that the names stand for. Throws InputError for a name that stands for none.
// In a directory, files with the `further` extension count too.
std::vector<fs::path> find_cases(const std::vector<std::string>& names,
                                 const char* further = nullptr);

// The known kernel bugs and the regression cases.
std::vector<fs::path> stored_cases();

}  // namespace jitcheck::check
