// The text form of the behaviour that a case gives to a helper.
#pragma once

#include "bpf/case/case.hpp"

namespace jitcheck::bpf {

// As in the section `-- helpers`, but for a constant.
std::string print_behaviour(const Helper& helper);
std::optional<Helper> parse_behaviour(std::string_view word);

}  // namespace jitcheck::bpf
