// Walking all of a distribution's vmlinux takes many seconds. These search its bytes instead, for
// the few units that can have the answer. They may give too many, never too few.
#pragma once

#include "probe/dwarf/binary.hpp"

namespace jitcheck::probe {

// The functions that a unit defines, with those that it only inlines.
std::vector<Die> definitions_in(const Die& unit);

// Those that may have code of a function of that name, inlined or not.
std::vector<Die> units_with_function(const Binary& binary, std::string_view name);

// Those whose line table may have a file of that name, given without its directory.
std::vector<Die> units_with_file(const Binary& binary, std::string_view name);

}  // namespace jitcheck::probe
