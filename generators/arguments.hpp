// Makes the prototypes of kfuncs, and the instructions that pass and take stack arguments.
#pragma once

#include <map>

#include "generators/instruction_set.hpp"
#include "generators/writer.hpp"

namespace jitcheck::generators {

using Prototypes = std::map<std::uint32_t, bpf::Prototype>;  // by id

// None has more stack arguments than `most_on_stack`.
Prototypes random_prototypes(Random& random, const Forms& forms, unsigned most_on_stack);

// Likewise, from those that a real kernel has.
Prototypes some_loadable_prototypes(Random& random, const Forms& forms, unsigned most_on_stack);

// Stores that many, in any order. With `may_pass_frame`, one may be r10 itself.
void store_arguments(Writer& writer, unsigned count, bool may_pass_frame);

// Loads most of them, and stores each to memory so that a wrong one shows.
void load_arguments(Writer& writer, unsigned count);

}  // namespace jitcheck::generators
