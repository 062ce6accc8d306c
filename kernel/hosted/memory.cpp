#include "kernel/hosted/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <set>
#include <span>
#include <utility>

namespace jitcheck::host {
namespace {

constexpr Word kGap = 64;  // unallocated, around every allocation
constexpr std::uint8_t kPoison = 0x6b;
constexpr Word kPoisonedBytes = 2048;
constexpr std::array kTexts{kNearText, kFarText};

// The pages that a huge case has used go back to the system, or a worker would keep them for good.
// `start` is that of a page.
void clear(std::uint8_t* start, Word size) {
  constexpr Word kKept = 4 << 20;
  if (size > kKept && madvise(start + kKept, size - kKept, MADV_DONTNEED) == 0) size = kKept;
  std::memset(start, 0, size);
}

}  // namespace

Memory::Memory() {
  for (const Range& area : {kHeap, kNearText, kFarText, kPerCpu})
    bytes_.open(area.start - kWindow.start, area.size);
  for (const Range& area : {bpf::kRegionArea, bpf::kArrayArea, kTaskAndContext})
    linear_bytes_.open(area.start - kLinearWindow.start, area.size);
}

Word Memory::in_kernel(const void* pointer) const {
  const auto address = std::bit_cast<Word>(pointer);
  // The address of a variable is not translated, and that of a missing one is the kernel's.
  if (kMissingSymbols.holds(address)) return address;
  const Word linear = address - std::bit_cast<Word>(linear_bytes_.data());
  return linear < kLinearWindow.size
             ? kLinearWindow.start + linear
             : kWindow.start + (address - std::bit_cast<Word>(bytes_.data()));
}

Word Memory::packed(Word address) {
  const std::size_t area = area_of(address);
  return area == kAreas.size() ? 0 : kPackedStarts[area] + (address - kAreas[area].start);
}

void Memory::reset() {
  for (std::size_t area = 0; area < kAreas.size(); ++area) {
    // A stray read or jump must meet the same bytes whichever case ran before.
    clear(on_host(kAreas[area].start), used_[area]);
    clear(access_.data() + kPackedStarts[area], used_[area]);
  }
  for (const Range& area : kTexts)
    clear(flushed_.data() + packed(area.start), used_part_of(area).size);
  for (const Range& range : std::exchange(placed_, {})) {
    std::memset(on_host(range.start), 0, range.size);
    mark(range.start, range.size, Access::none);
  }
  used_ = {};
  allocations_.clear();
}

std::size_t Memory::area_of(Word address) {
  return std::ranges::find_if(kAreas, [&](const Range& area) { return area.holds(address); }) -
         kAreas.begin();
}

void Memory::mark(Word address, Word size, Access access) const {
  std::memset(access_.data() + packed(address), static_cast<int>(access), size);
}

Word Memory::allocate(const Range& area, Word size, Access access, std::uint8_t filler) {
  Word& used = used_[area_of(area.start)];
  const Word address = area.start + round_up(used + kGap, 16);
  if (size > area.size || !area.holds(address, size + kGap)) return 0;
  used = address + size - area.start;
  std::memset(on_host(address), filler, size);
  mark(address, size, access);
  allocations_[address] = {size};
  return address;
}

void Memory::place(Range range, Access access) {
  std::memset(on_host(range.start), 0, range.size);
  mark(range.start, range.size, access);
  allocations_[range.start] = {range.size};
  placed_.push_back(range);
}

bool Memory::release(Word address) {
  const auto allocation = allocations_.extract(address);
  if (!allocation) return false;
  const Word size = allocation.mapped().size;
  mark(address, size, Access::freed);
  if (kHeap.holds(address)) std::memset(on_host(address), kPoison, std::min(size, kPoisonedBytes));
  return true;
}

void Memory::limit_releases(Word allocation, unsigned allowed) {
  allocations_.at(allocation).releases = allowed;
}

bool Memory::allows_release(Word allocation, unsigned used) const {
  const auto found = allocations_.find(allocation);
  return found == allocations_.end() || (found->second.releases & used) != 0;
}

void Memory::lock(Word address) const {
  const Range allocation = allocation_holding(address);
  if (allocation.size != 0) mark(allocation.start, allocation.size, Access::read);
}

void Memory::protect_text(Range range, Access access) const {
  for (const auto& [start, allocation] : allocations_) {
    const Word first = std::max(start, range.start),
               end = std::min(start + allocation.size, range.end());
    if (first < end && is_text(start)) mark(first, end - first, access);
  }
}

bool Memory::allows(Access access, Word address, Word size) const {
  const std::size_t area = area_of(address);
  if (area == kAreas.size() || !kAreas[area].holds(address, size)) return false;
  const std::uint8_t* marks = access_.data() + kPackedStarts[area] + (address - kAreas[area].start);
  // Each mark has the bits of every access that it allows, so eight can be tested at once.
  const Word required = 0x0101'0101'0101'0101 * static_cast<Word>(access);
  for (Word done = 0; done + sizeof(Word) <= size; done += sizeof(Word)) {
    Word eight = 0;
    std::memcpy(&eight, marks + done, sizeof eight);
    if ((required & ~eight) != 0) return false;
  }
  return std::all_of(marks + (size - (size % sizeof(Word))), marks + size,
                     [&](std::uint8_t mark) { return mark >= static_cast<std::uint8_t>(access); });
}

Range Memory::allocation_holding(Word address) const {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return {};
  const Range allocation{std::prev(after)->first, std::prev(after)->second.size};
  return allocation.holds(address) ? allocation : Range{};
}

std::vector<Word> Memory::find_leaks(std::vector<Word> pointers) const {
  for (const Range& range : placed_) pointers.push_back(range.start);
  std::set<Word> reached;
  while (!pointers.empty()) {
    const Word pointer = canonical(pointers.back());
    pointers.pop_back();
    const Range allocation = allocation_holding(
        kWindow.holds(pointer) || kLinearWindow.holds(pointer) ? pointer
                                                               : pointer + bpf::kThisCpuOffset);
    if (allocation.size == 0 || !reached.insert(allocation.start).second ||
        (!kHeap.holds(allocation.start) && !kLinearWindow.holds(allocation.start)))
      continue;
    for (Word address = allocation.start; allocation.holds(address, sizeof(Word));
         address += sizeof(Word)) {
      Word content = 0;
      std::memcpy(&content, on_host(address), sizeof content);
      if (kWindow.holds(canonical(content)) || kPerCpu.holds(content + bpf::kThisCpuOffset))
        pointers.push_back(content);
    }
  }
  std::vector<Word> leaks;
  for (const auto& [address, allocation] : allocations_) {
    if (allocation.size != 0 && !reached.contains(address)) leaks.push_back(address);
  }
  return leaks;
}

void Memory::flush(Word start, Word end) const {
  for (const Range& area : kTexts) {
    const Word first = std::max(start, area.start);
    const Word last = std::min(end, used_part_of(area).end());
    if (first < last) std::memcpy(flushed_.data() + packed(first), on_host(first), last - first);
  }
}

bool Memory::is_flushed(Word instruction) const {
  return std::memcmp(flushed_.data() + packed(instruction), on_host(instruction), 4) == 0;
}

Range Memory::used_part_of(const Range& area) const {
  return {area.start, used_[area_of(area.start)]};
}

}  // namespace jitcheck::host
