// Runs the words of a counterexample in Unicorn, where no case can have them.
#pragma once

#include "solver/pieces/sequence.hpp"

namespace jitcheck::solver {

struct Difference {
  std::string expected, actual;
};

// Narrows the path, if it can, to accesses within this memory, but for those to the frame.
void prefer_accesses_in(Range memory, const Sequence& sequence, Path& path);

// The first thing in which Unicorn's run of the words differs from what the statements do.
std::optional<Difference> replay_words(const Sequence& sequence, const Model& model,
                                       const Code& code, Range words, Term next,
                                       const Leeway& leeway);

// The BPF registers that the proof has used, as they start: "r1 = 0x10, r2 = 0".
std::string describe_state(const Relation& relation, const Model& model);
// A line for each.
std::string list_words(const Code& code, Range words, const Model& model);

}  // namespace jitcheck::solver
