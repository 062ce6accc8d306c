// One line of assembly, matched against the spellings in the table of forms.
#pragma once

#include <string>

#include "bpf/isa/encoding.hpp"
#include "support/sections.hpp"

namespace jitcheck::bpf {

struct Statement {
  Unlinked unlinked;
  std::string label;  // the target, where it is not given as a distance
  std::string name;   // of the array or region that it refers to
};

std::string_view without_comment(std::string_view text);

using Tokens = std::vector<std::string_view>;
// Words and single marks. In a spelling, a slot such as r{d} is one word.
Tokens tokenize(std::string_view text, bool is_spelling);

// `line` is in lower case and has no comment.
Statement parse_statement(const Line& line);

}  // namespace jitcheck::bpf
