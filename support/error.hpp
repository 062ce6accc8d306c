// The three kinds of error. Each ends a command with exit status 2.
#pragma once

#include <stdexcept>
#include <utility>

#include "support/format.hpp"

namespace jitcheck {

// A file, tree or option that the user gave cannot be used. A caller may catch this and draw a
// conclusion about the input, such as that a commit does not build.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(std::format_string<Args...> format, Args&&... args)
      : std::runtime_error(std::format(format, std::forward<Args>(args)...)) {}
};

// The machine has failed: a full disk, no memory, a missing program. This says nothing about the
// input, so it must propagate to main().
class SystemError : public std::runtime_error {
 public:
  template <class... Args>
  explicit SystemError(std::format_string<Args...> format, Args&&... args)
      : std::runtime_error(std::format(format, std::forward<Args>(args)...)) {}
};

// A fault in jitcheck itself. Exit status 2, and never a finding.
class ToolError : public std::logic_error {
 public:
  template <class... Args>
  explicit ToolError(std::format_string<Args...> format, Args&&... args)
      : std::logic_error("internal error: " + std::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace jitcheck
