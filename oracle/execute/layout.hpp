// The choices of a JIT that are right either way, learned by running tiny programs.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "oracle/execute/runner.hpp"

namespace jitcheck::oracle {

using emulator::RegisterMap;

struct Layout {
  RegisterMap registers;
  bpf::TreeFeatures features;
};

Layout learn_layout(Runner& runner);

// They are ordinary cases too: one that gives a wrong result is a finding.
const std::vector<bpf::Case>& calibration_cases();

}  // namespace jitcheck::oracle
