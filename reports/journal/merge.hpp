// `merge`: combines output directories.
#pragma once

#include "support/files.hpp"

namespace jitcheck::journal {

// Adds to `target` the records and files of `sources` that it lacks, so it can be done again.
void merge_directories(const std::vector<fs::path>& sources, const fs::path& target);

}  // namespace jitcheck::journal
