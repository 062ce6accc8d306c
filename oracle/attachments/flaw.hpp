// What goes wrong in a case with attachments.
#pragma once

#include <exception>
#include <optional>
#include <string>

#include "oracle/violations/failure.hpp"

namespace jitcheck::oracle {

// It is thrown where it is seen.
struct Flaw : std::exception {
  Flaw(FindingKind of_kind, Message broken, std::string how = "", Word at = 0)
      : kind(of_kind), rule(std::move(broken)), detail(std::move(how)), pc(at) {}

  [[nodiscard]] std::string message() const {
    return detail.empty() ? rule.text : rule.text + ": " + detail;
  }

  FindingKind kind;
  Message rule;
  std::string detail;
  Word pc;  // where it shows; 0 if no instruction does
  // Where the wrong value is, so that blame can follow it back.
  std::optional<unsigned> in_register;
  std::optional<Word> in_memory;
  std::string expected, actual;
  Message variety;
  bool is_anywhere = false;  // the line that it is followed back to depends on the case
  bool depends_on_size = false;
  std::optional<Word> patched;  // the word whose write has led to it
};

}  // namespace jitcheck::oracle
