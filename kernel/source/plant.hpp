// Applies the planted bugs that --plant names.
#pragma once

#include "kernel/source/sources.hpp"

namespace jitcheck::tree {

// A planted bug or a harmless rewrite: fragments of source, each with its replacement.
// docs/corpus.md has the format.
void apply_plant(Sources& sources, const fs::path& file);

}  // namespace jitcheck::tree
