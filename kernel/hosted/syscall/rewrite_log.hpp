// Follows one program through the verifier's rewrites: where each slot has come from, and which
// lines have touched it.
#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "bpf/isa/encoding.hpp"
#include "support/word.hpp"

namespace jitcheck::host {

// Numbers in the SiteTable, outermost first.
using CallChain = std::vector<std::uint32_t>;

class RewriteLog {
 public:
  struct Edit {
    enum class Type : std::uint8_t { patch, removal, store };

    Type type = Type::patch;
    CallChain chain;
  };

  // Only with `records_lines` does it keep any chain but that of an error.
  RewriteLog(std::size_t slot_count, bool records_lines);

  // The analysis has accepted the program.
  bool has_begun = false;
  // The last error that a rewrite has returned, and whether any was for a jump out of reach.
  CallChain error;
  bool has_range_error = false;
  bool has_set_count = false;  // of a may_goto

  // Where the verifier keeps its pointer to the program, and where that has its slots.
  Word program_pointer = 0, slots_offset = 0;

  // By slot as it is now: the slot of the loaded program that it stands for.
  [[nodiscard]] const std::vector<std::uint32_t>& origins() const { return origins_; }
  // Whether the slot that is now there only sets the count of a function's may_goto.
  [[nodiscard]] bool sets_count(std::size_t slot) const { return sets_count_[slot] != 0; }
  // By that loaded slot.
  [[nodiscard]] const std::map<std::uint32_t, std::vector<Edit>>& edits() const { return edits_; }
  // What has made the slot that is now there. Empty for one that was loaded.
  [[nodiscard]] CallChain maker_of(std::size_t slot) const {
    return slot < makers_.size() ? makers_[slot] : CallChain{};
  }
  // Empty if no watched function has stored there.
  [[nodiscard]] CallChain writer_of(Word address) const;
  [[nodiscard]] bool records_lines() const { return records_lines_; }

  // `address` is where the new slots lie. Returns the index of one that jumps out of the program.
  std::optional<std::size_t> patch(std::size_t offset, std::span<const bpf::Slot> slots,
                                   Word address, const CallChain& chain);
  // Says that of all slots of the last patch, but for the instruction that it was made at.
  void note_count(std::size_t offset, std::size_t count);
  void remove(std::size_t offset, std::size_t count, const CallChain& chain);
  // `program` is the verifier's current one.
  void note_store(Word address, Word program, CallChain chain);
  // Older trees blind each function as they compile it, and count its slots from its own start.
  void start_function(std::size_t index, std::size_t slot_count);

 private:
  bool records_lines_;
  std::vector<std::uint32_t> origins_;
  std::vector<std::uint8_t> sets_count_;
  std::vector<CallChain> makers_;
  std::map<std::uint32_t, std::vector<Edit>> edits_;
  std::unordered_map<Word, CallChain> writers_;
  std::size_t function_start_ = 0, function_end_ = 0;
};

}  // namespace jitcheck::host
