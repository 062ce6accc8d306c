// Small faults in one line of C, made by rule so that nobody chooses them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jitcheck::mutants {

struct Mutation {
  std::string kind;
  std::string line;
};

std::vector<Mutation> mutations_of(std::string_view line);

}  // namespace jitcheck::mutants
