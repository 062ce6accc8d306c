// What the reference and the emulated kernel agree on: where things are and what helpers do.
#pragma once

#include <array>

#include "bpf/case/case.hpp"

namespace jitcheck::bpf {

// Addresses follow a 48-bit arm64 kernel: data in the linear map, text in the vmalloc area.
constexpr Word kObjectSpacing = 2 << 20;
constexpr Range kRegionArea{0xffff'0000'c120'0000, kMaxRegions * kObjectSpacing};
constexpr Range kArrayArea{0xffff'0001'4560'0000, kMaxArrays * kObjectSpacing};
constexpr Range kTask{0xffff'0000'8765'0000, 0x10000};
constexpr Word kCallBase = 0xffff'8000'8012'0000;  // __bpf_call_base
constexpr Range kHelperArea{kCallBase - 0x20000, 0x40000};

constexpr Word kFirstImage = 0xffff'8000'8200'0000;  // unless images are far

constexpr Word kPageSize = 4096;
constexpr Word kArenaSize = Word{1} << 32;
// Where a kernel with any size of address can put an arena: in the vmalloc area, whose addresses
// have at most 48 bits even in a 52-bit kernel. Only the address in user space can have more.
constexpr Word kLowestArena = 0xffff'8000'8000'0000, kHighestArena = 0xffff'fffe'0000'0000;
constexpr unsigned kUserAddressBits = 52;
// A case can put it at most of these. The rest hold the JIT's memory, or a hole for probed loads.
constexpr std::array<std::pair<Word, Word>, 2> kArenaStarts{
    {{0xffff'8002'8001'0000, 0xffff'9ffe'ffff'0000}, {0xffff'b000'0001'0000, kHighestArena}}};

constexpr bool can_hold_kernel_arena(Word address) {
  return address % kPageSize == 0 && std::ranges::any_of(kArenaStarts, [&](const auto& ends) {
           return address >= ends.first && address <= ends.second;
         });
}
constexpr bool can_hold_user_arena(Word address) {
  return address % kPageSize == 0 && address != 0 && address >> kUserAddressBits == 0;
}

// Only the first and the last page of an arena are present. The rest of it faults.
constexpr std::array<Range, 2> arena_pages(Word arena) {
  return {Range{arena, kPageSize}, Range{arena + kArenaSize - kPageSize, kPageSize}};
}

// A probed load faults in these.
constexpr std::array kHoles{Range{0, Word{1} << 48}, Range{0xffff'a000'0000'0000, Word{1} << 44}};
// The CPU ignores the top byte of an address in user space. A probed load faults there too.
constexpr bool is_user_address(Word address) { return field(address, 48, 8) == 0; }
constexpr Word kJiffiesAddress = kTask.end() - sizeof(Word);
constexpr Word kThisCpuOffset = 0x7fff'1234'5000;
// A word for each `label[...]` of a case, in order, like a map of the verifier's.
constexpr Range kJumpTable{0xffff'0001'9870'0000, 1 << 20};

// A region starts 32 bytes before a page boundary, so that accesses cross one.
constexpr Word region_address(std::size_t index) {
  return kRegionArea.start + (index * kObjectSpacing) + 0xfe0;
}
constexpr Word array_address(std::size_t index) {
  return kArrayArea.start + (index * kObjectSpacing);
}

// The JIT's own assembly lies here.
constexpr Range kAssemblyText{kHelperArea.start, 0x3000};

// Helpers lie on both sides of the call base, and too far from it to be taken for helper ids.
constexpr Word kFirstHelperDistance = 0x10000;
constexpr Word kHelperSpacing = 12;

constexpr Word helper_address(std::uint32_t id) {
  const Word distance = kFirstHelperDistance + (id * kHelperSpacing);
  return id % 2 == 0 ? kCallBase + distance : kCallBase - distance;
}

static_assert(kAssemblyText.end() <= helper_address(kLastFunctionId));

constexpr std::optional<std::uint32_t> helper_at(Word address) {
  const Word distance = address > kCallBase ? address - kCallBase : kCallBase - address;
  const auto id = static_cast<std::uint32_t>((distance - kFirstHelperDistance) / kHelperSpacing);
  return id <= kLastFunctionId && helper_address(id) == address ? std::optional(id) : std::nullopt;
}

// For a helper that a case puts elsewhere.
constexpr bool can_hold_helper(Word address) {
  return address % 4 == 0 && sign_extend(address - kCallBase, 32) == address - kCallBase &&
         !kHelperArea.holds(address);
}

Word helper_address(const Case& test_case, std::uint32_t id);
std::optional<std::uint32_t> helper_at(const Case& test_case, Word address);

// Ids from the kernel's UAPI, for the helpers that a JIT may inline.
constexpr std::uint32_t kGetSmpProcessorId = 8;
constexpr std::uint32_t kGetCurrentTask = 35;
constexpr std::uint32_t kGetCurrentTaskBtf = 158;

// The conformance suite has it return its argument.
constexpr std::uint32_t kConformanceHelper = 5;

// Whether its result is a fact about the machine, which a case cannot redefine.
constexpr bool is_fixed_helper(std::uint32_t id) {
  return id == kGetSmpProcessorId || id == kGetCurrentTask || id == kGetCurrentTaskBtf;
}

constexpr Word kCpuCount = 4096;
Word current_cpu(const Input& input);
Word current_jiffies(const Input& input);
Helper helper_with_id(const Case& test_case, std::uint32_t id);

// The result of a run's `ordinal`th call that is not to a fixed helper.
Word helper_result(const Case& test_case, const Input& input, std::uint32_t id, Word r1,
                   unsigned ordinal);

// Copies the content of an arena's present page.
void fill_arena_page(const Case& test_case, std::uint8_t* destination);

// Copies a region's content, as `input` sets it, to `destination`.
void fill_region(const Case& test_case, const Input& input, std::uint32_t index,
                 std::uint8_t* destination);

}  // namespace jitcheck::bpf
