// Helpers for tests of error messages.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "bpf/case/case.hpp"
#include "support/text.hpp"

namespace jitcheck::tests {

// The message of the InputError that `action` throws. An invalid case is in the file "case".
template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const bpf::InvalidCase& invalid) {
    return invalid.in_file("case");
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

inline std::string test_name(const testing::TestParamInfo<std::string>& info) {
  return replace_all(replace_all(info.param, "-", "_"), ".", "_");
}

inline testing::AssertionResult mentions(std::string_view text, std::string_view part) {
  return testing::AssertionResult(text.contains(part)) << "looked for '" << part << "' in:\n"
                                                       << text;
}

}  // namespace jitcheck::tests
