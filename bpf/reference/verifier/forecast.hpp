// Follows the types of a case's values as a verifier would. The tree's own verifier decides whether
// a case is accepted; this tells a loader and a reproducer how to edit one so that it is.
#pragma once

#include <optional>
#include <string>

#include "bpf/case/validity.hpp"

namespace jitcheck::bpf {

struct Objection {
  enum class Remedy : std::uint8_t { none, number, context, alignment, addition, exit };
  Location at;
  std::string reason;
  Remedy remedy = Remedy::none;
  Register reg = 0;  // that should hold a number
};

struct Forecast {
  std::optional<Objection> rejection;
  // An address is used as a number, so the result depends on where things lie.
  std::optional<Objection> leak;
  // Each place where that may happen, with the registers that may hold the address. All of them
  // stand for an address that cannot be followed.
  std::map<Location, Registers> leaks;
  // Each tail call gets the r1 that its program started with, and nothing else uses that.
  bool only_passes_context = true;
  StackDepths stack_depths;  // on any path, run or not
};

// It does not follow values: it takes every branch both ways and trusts that loops are bounded.
Forecast forecast_verifier(const Case& test_case);

}  // namespace jitcheck::bpf
