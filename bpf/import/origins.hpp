// Follows values back to the bytes of the input that they were made from.
#pragma once

#include "bpf/reference/interpreter.hpp"

namespace jitcheck::importers {

struct Origin {
  enum class Kind : std::uint8_t {
    bytes,     // of a region
    miss,      // a lookup in that region found nothing
    constant,  // a 64-bit load of the program
  };
  Kind kind = Kind::bytes;
  std::uint32_t region = 0;
  std::size_t offset = 0;
  unsigned size = 0;
  bpf::Location load;  // that first took it
};

// An operand of a branch that was run.
struct Comparison {
  bpf::Location at;
  bool is_taken = false;
  Origin origin;
  Word value = 0, other = 0;
};

struct Origins {
  std::vector<Comparison> comparisons;
  std::optional<Origin> of_stray;
};

// It sees only the steps that were recorded. A value made from two has the origin of the first.
Origins follow_origins(const bpf::Case& test_case, const bpf::Attempt& attempt);

}  // namespace jitcheck::importers
