// Proofs about distance need a program of any length, and images at any address, while the JIT's
// loops and buffers stay concrete. So a rule runs the JIT on a short program that is *stretched*:
//
// - Emitting a marker word moves the JIT's word count on by an unknown number of further words,
//   as if that many more had been emitted. Images start at unknown addresses.
// - A jump's offset field may count an unknown number of further instructions.
//
// All the JIT's arithmetic and checks see those unknowns. Only to find bytes in memory, to size a
// buffer, and to end a loop over one, are they taken as zero. docs/proofs.md has the assumption.
#pragma once

#include <map>
#include <vector>

#include "solver/terms/term.hpp"

namespace jitcheck::solver::ir {

struct Stretch {
  std::map<Word, Term> words_after_marker;
  Term slots = 0;                  // what the offset field counts beyond the short program
  std::vector<Term> image_shifts;  // in bytes, in order of allocation

  bool operator==(const Stretch&) const = default;
};

}  // namespace jitcheck::solver::ir
