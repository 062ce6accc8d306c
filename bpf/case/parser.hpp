// Reads the text of a case. docs/case-format.md describes it.
#pragma once

#include <filesystem>
#include <string_view>

#include "bpf/case/case.hpp"

namespace jitcheck::bpf {

// Reads a case or a conformance file and checks its form. Throws InvalidCase.
Case parse_case(std::string_view text);

// The same, but its InputError names the file.
Case read_case(const std::filesystem::path& path);

}  // namespace jitcheck::bpf
