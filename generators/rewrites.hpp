// Builds the genes that are there for the verifier to rewrite. The case must have a type of
// program.
#pragma once

#include "generators/instruction_set.hpp"
#include "generators/recipe.hpp"
#include "generators/writer.hpp"

namespace jitcheck::generators {

void build_no_op(Writer& writer, const Gene& gene, const Forms& forms);

// A pointer plus a number that the verifier knows only a range for.
// An instruction that is safe, but would not be after a mispredicted branch before it.
void build_speculation_hazard(Writer& writer, const Gene& gene, const Forms& forms);
void build_indexed_access(Writer& writer, const Gene& gene, const Forms& forms);

// The writer must keep the program's context. It may go on to the packet.
void build_context_access(Writer& writer, const Gene& gene, const Forms& forms,
                          bpf::ProgramType type);

// These two clobber the registers that calls may. The frame may grow up to `room`.
void build_builtin_call(Writer& writer, const Gene& gene, const Forms& forms, bpf::ProgramType type,
                        unsigned frame_size, unsigned room);
void build_untrusted_load(Writer& writer, const Gene& gene, const bpf::Form& form);

// A jump whose distance is at the edge of 16 bits, over code that runs and that blinding leaves as
// it is.
void build_long_jump(Writer& writer, const Gene& gene, const Forms& forms);

}  // namespace jitcheck::generators
