// Appends instructions, and tracks what each register and stack byte holds.
#pragma once

#include <array>
#include <bitset>

#include "bpf/case/case.hpp"
#include "support/random.hpp"

namespace jitcheck::generators {

constexpr unsigned kContextSize = 64;
constexpr unsigned kDataSize = 96;
constexpr unsigned kArenaDataSize = 64;
constexpr unsigned kArgumentSize = 16;  // of the buffer that a caller passes
constexpr std::uint32_t kContextRegion = 0;
constexpr std::uint32_t kDataRegion = 1;
constexpr std::uint32_t kTableRegion = 2;  // an array for helpers, in a case with a type of program
constexpr unsigned kTableValueSize = 24;

// What a register is known to hold on every path to a point.
struct Content {
  enum class Type : std::uint8_t {
    undefined,
    number,
    frame,
    context,
    data,
    argument,
    program_context
  };
  Type type = Type::undefined;
  std::int32_t offset = 0;  // of a pointer
  bool operator==(const Content&) const = default;
};

struct Knowledge {
  std::array<Content, bpf::kFramePointer + 1> registers;
  std::bitset<bpf::kMaxStackDepth> numbers;  // stack bytes that hold one; bit 0 is r10-1

  // Keeps what also holds on another path.
  void merge(const Knowledge& other);
};

// Appends instructions to a function, and gives registers what the next instruction needs.
class Writer {
 public:
  using Type = Content::Type;

  Writer();

  std::vector<bpf::Instruction> code;
  Knowledge known;
  bool heeds_verifier = false;
  bool has_type = false;  // of program
  // For an unprivileged loader, the verifier lets no pointer leave its object.
  bool keeps_pointers_inside = false;
  // In a case with a type of program, the register that keeps the real context throughout.
  std::optional<bpf::Register> program_context;
  bpf::Registers reserved = 0;  // loop counters
  Random random{0};             // for details; seeded by each gene, so that an edit stays local

  // Notes the output as a number.
  void put(const bpf::Instruction& instruction);
  void put(std::string_view form, bpf::Register dst, std::int64_t imm);
  // Returns the jump's index, for land().
  std::size_t put_jump(bpf::Instruction jump, std::size_t target = 0);
  void land(std::size_t jump) { code[jump].target = code.size(); }

  [[nodiscard]] Type type_of(bpf::Register reg) const { return known.registers[reg].type; }
  // `wish`, or the next register that may be overwritten and is not in `taken`.
  [[nodiscard]] bpf::Register writable(unsigned wish, bpf::Registers taken = 0) const;
  [[nodiscard]] std::optional<bpf::Register> find(Type type) const;

  void set_constant(bpf::Register reg, Word value);
  // If it holds none yet, loads one from the input or sets a constant. The result is `wish`, unless
  // that keeps the real context.
  bpf::Register need_number(unsigned wish);
  // An argument pointer can only be copied, so one must be at hand.
  void need_pointer(bpf::Register reg, Content pointer);
  // Points a register at `target` less the wished offset, or as near to that as the verifier
  // allows.
  void need_base(bpf::Register reg, Content target, std::int32_t wished_offset);
  // Loads a number that the verifier cannot know.
  void load_unknown(bpf::Register reg);
  // Stores a number to memory, so that a wrong one shows.
  void show(bpf::Register reg);
  void forget(bpf::Registers forgotten);

  [[nodiscard]] bool stack_holds_number(std::int32_t offset, unsigned size) const;
  void mark_stack(std::int32_t offset, unsigned size, bool holds_number);
  void need_stack_number(std::int32_t offset, unsigned size);
};

}  // namespace jitcheck::generators
