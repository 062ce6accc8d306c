// Cases that put a function of some shape through one way in and one way out.
#pragma once

#include "solver/rules/entries.hpp"

namespace jitcheck::solver {

struct FrameScenario {
  Entry entry = Entry::program;
  Outline outline;
  Word incoming_arguments = 0;  // on the stack
  // Its tail call, if it makes one.
  Word index = 0;
  Word array_size = 1;
  bool slot_is_empty = false;
  bool runs_to_limit = false;    // what is wrong shows only at the limit on tail calls
  bool is_called_twice = false;  // or only after a subprogram has returned
};

std::vector<bpf::Case> frame_cases(const FrameScenario& scenario, const Model& model);

}  // namespace jitcheck::solver
