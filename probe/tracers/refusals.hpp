// The addresses at which the kernel will not set a probe.
#pragma once

#include "probe/functions.hpp"

namespace jitcheck::probe {

// Nothing if a probe is taken there, as far as the code shows.
std::optional<std::string> why_refused(const Binary& binary, Word address);

// One refused probe would stop a whole script. Throws InputError if no site is left.
void drop_refused(const Binary& binary, std::vector<Site>& sites, std::vector<std::string>& notes);

}  // namespace jitcheck::probe
