// The constant expressions of C that stand in the kernel's BPF_* macros.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "support/sections.hpp"
#include "support/word.hpp"

namespace jitcheck::importers {

using Token = Line;

// Without comments and preprocessor lines.
std::vector<Token> tokenize_c(std::string_view text);

// The letters a, b, ... stand for `parameters`. Throws bpf::InvalidCase.
Word evaluate(std::span<const Token> tokens, unsigned line, std::span<const Word> parameters = {});

}  // namespace jitcheck::importers
