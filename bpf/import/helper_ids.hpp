// What the kernel's UAPI says of helpers.
#pragma once

#include "bpf/case/case.hpp"

namespace jitcheck::importers {

// In lower case, and perhaps after `bpf_` or `bpf_func_`.
std::optional<std::uint32_t> helper_named(std::string_view name);

// What a real helper does, as near as a case can say.
bpf::Helper behaviour_of(std::uint32_t id);

}  // namespace jitcheck::importers
