// Builds the genes that load, store and spill. They stay in bounds and read only what is defined.
#pragma once

#include "generators/recipe.hpp"
#include "generators/writer.hpp"

namespace jitcheck::generators {

void build_access(Writer& writer, const Gene& gene, const bpf::Form& form, unsigned frame_size);
// These may fault.
void build_probed_load(Writer& writer, const Gene& gene, const bpf::Form& form);
void build_arena_access(Writer& writer, const Gene& gene, const bpf::Form& form);

void build_spill(Writer& writer, const Gene& gene, unsigned frame_size);

}  // namespace jitcheck::generators
