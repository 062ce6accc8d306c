#include "kernel/hosted/syscall/rewrite_log.hpp"

#include <numeric>

namespace jitcheck::host {

RewriteLog::RewriteLog(std::size_t slot_count, bool records_lines)
    : records_lines_(records_lines),
      origins_(slot_count),
      sets_count_(slot_count),
      makers_(records_lines ? slot_count : 0) {
  std::iota(origins_.begin(), origins_.end(), 0);
}

CallChain RewriteLog::writer_of(Word address) const {
  const auto found = writers_.find(address);
  return found != writers_.end() ? found->second : CallChain{};
}

std::optional<std::size_t> RewriteLog::patch(std::size_t offset, std::span<const bpf::Slot> slots,
                                             Word address, const CallChain& chain) {
  offset += function_start_;
  if (offset >= origins_.size() || slots.empty()) return std::nullopt;
  const auto at = static_cast<std::ptrdiff_t>(offset);
  origins_.insert(origins_.begin() + at, slots.size() - 1, origins_[offset]);
  sets_count_.insert(sets_count_.begin() + at, slots.size() - 1, sets_count_[offset]);
  function_end_ += slots.size() - 1;
  if (records_lines_) {
    edits_[origins_[offset]].push_back({Edit::Type::patch, chain});
    makers_.insert(makers_.begin() + at, slots.size() - 1, {});
    for (std::size_t index = 0; index < slots.size(); ++index) {
      const CallChain writer = writer_of(address + (index * sizeof(bpf::Slot)));
      makers_[offset + index] = writer.empty() ? chain : writer;
    }
  }
  for (std::size_t index = 0; index < slots.size(); ++index) {
    const auto distance = bpf::jump_distance(slots[index]);
    if (distance && offset + index + 1 + *distance >= origins_.size()) return index;
  }
  return std::nullopt;
}

void RewriteLog::note_count(std::size_t offset, std::size_t count) {
  has_set_count = true;
  for (std::size_t slot = offset; slot + 1 < std::min(offset + count, sets_count_.size()); ++slot)
    sets_count_[slot] = 1;
}

void RewriteLog::remove(std::size_t offset, std::size_t count, const CallChain& chain) {
  if (offset + count > origins_.size()) return;
  const auto first = static_cast<std::ptrdiff_t>(offset),
             end = static_cast<std::ptrdiff_t>(offset + count);
  if (records_lines_) {
    for (const std::uint32_t origin : std::span(origins_).subspan(offset, count))
      edits_[origin].push_back({Edit::Type::removal, chain});
    makers_.erase(makers_.begin() + first, makers_.begin() + end);
  }
  origins_.erase(origins_.begin() + first, origins_.begin() + end);
  sets_count_.erase(sets_count_.begin() + first, sets_count_.begin() + end);
}

void RewriteLog::note_store(Word address, Word program, CallChain chain) {
  const Word slot = (address - program - slots_offset) / sizeof(bpf::Slot);
  if (slot < origins_.size()) edits_[origins_[slot]].push_back({Edit::Type::store, chain});
  writers_[address] = std::move(chain);
}

void RewriteLog::start_function(std::size_t index, std::size_t slot_count) {
  function_start_ = index == 0 ? 0 : function_end_;
  function_end_ = function_start_ + slot_count;
}

}  // namespace jitcheck::host
