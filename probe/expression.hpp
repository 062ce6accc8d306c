// Parses the expressions that `probe` takes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jitcheck::probe {

// A variable, and the way from it to a value: *a.b->c[2], perhaps with :string after it.
struct Expression {
  struct Step {
    enum class Kind : std::uint8_t { member, arrow, index, star };
    Kind kind = Kind::member;
    std::string member;
    std::int64_t index = 0;
  };
  std::string text;  // without :string
  std::string variable;
  std::vector<Step> steps;
  bool is_string = false;
};

bool is_name_letter(char letter);

// Throws InputError.
Expression parse_expression(std::string_view text);

}  // namespace jitcheck::probe
