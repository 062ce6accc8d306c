// What comes of giving a function to a JIT: its code, or a failure.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "reports/model/message.hpp"
#include "reports/model/site.hpp"
#include "support/word.hpp"

namespace jitcheck::host {

// The code of one function.
struct Image {
  Word prog = 0;  // its struct bpf_prog
  Word entry = 0;
  Range code;
  std::vector<std::uint32_t> slot_offsets;  // where each slot's code starts, then the epilogue
  std::vector<Word> indirect_targets;       // for the jump table
  Range private_stack;                      // without its guards
  Word fault_table = 0;
  Word exception_callback = 0;  // for a main function, if the verifier has told the kernel of one

  [[nodiscard]] Word address_of_slot(std::size_t slot) const {
    return code.start + slot_offsets[slot];
  }
};

struct JitFailure {
  enum class Type : std::uint8_t { refusal, crash, hang };
  Type type = Type::refusal;
  Message message;
  const Site* site = nullptr;
  std::vector<const Site*>
      callers;  // of a refusal that was logged: they tell the JIT's passes apart
  bool is_of_verifier = false;
  bool is_in_freeing = false;
  std::set<const Site*> other_leaks;  // the lines that have allocated more that is lost
};

}  // namespace jitcheck::host
