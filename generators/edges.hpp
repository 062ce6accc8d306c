// Numbers at the edges of what A64 instructions can encode.
#pragma once

#include <cstdint>

#include "support/random.hpp"
#include "support/word.hpp"

namespace jitcheck::generators {

// Its lower half alone is such a number too.
Word edge_value(Random& random);
// For MOVZ, MOVN and MOVK.
Word edge_halfwords(Random& random);
std::int16_t edge_offset(Random& random);

}  // namespace jitcheck::generators
