// A case: programs, and all that is needed to run them. docs/case-format.md describes its text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bpf/case/attachments/attachments.hpp"
#include "bpf/case/machine.hpp"
#include "bpf/case/prototype.hpp"
#include "bpf/isa/function_ids.hpp"
#include "bpf/isa/instruction.hpp"
#include "support/error.hpp"
#include "support/word.hpp"

namespace jitcheck::bpf {

// The limits of the format. A tree has its own for the first three, which TreeFeatures holds.
constexpr unsigned kMaxStackDepth = 512;
constexpr unsigned kMaxCallFrames = 32;
constexpr unsigned kMaxStackArguments = kMaxArguments - kRegisterArguments;
constexpr unsigned kMaxFunctions = 256;
constexpr unsigned kMaxSlots = 1'000'000;
constexpr unsigned kMaxPrograms = 256;
constexpr unsigned kMaxArrays = 64;
constexpr unsigned kMaxArraySize = 65536;
constexpr unsigned kMaxRegions = 64;
constexpr unsigned kMaxRegionSize = 1 << 20;
constexpr unsigned kMaxInputs = 4096;

using Bytes = std::vector<std::uint8_t>;

struct Function {
  std::vector<Instruction> code;
  unsigned min_stack_depth = 0;  // for a frame larger than its accesses need
  bool private_stack = false;
  bool is_exception_callback = false;
  unsigned min_stack_arguments = 0;  // for one that takes more than it loads
  bool operator==(const Function&) const = default;
};

struct Program {
  std::string name;
  std::vector<Function> functions;  // the first is its entry, the others its subprograms
  bool lowered = false;             // the verifier's guards are already in it
  bool classic = false;             // converted from classic BPF
  bool operator==(const Program&) const = default;

  // Whether any of its instructions is like that.
  template <class Test>
  [[nodiscard]] bool has(Test test) const {
    return std::ranges::any_of(
        functions, [&](const Function& each) { return std::ranges::any_of(each.code, test); });
  }
  [[nodiscard]] bool has(Kind kind) const;
  // By function: whether it, or one that it calls, has such an instruction.
  [[nodiscard]] std::vector<bool> reaching(Kind kind) const;
  [[nodiscard]] std::optional<std::uint32_t> exception_callback() const;
};

struct ProgramArray {
  std::string name;
  std::uint32_t size = 0;
  std::map<std::uint32_t, std::uint32_t> programs;  // by slot
  bool operator==(const ProgramArray&) const = default;
};

// How helpers take a region that is a map.
struct MapShape {
  bool is_hash = false;
  std::uint32_t key_size = 4, value_size = 8;
  std::uint32_t entries =
      0;  // of an array; those that its region has no room for share the others' values
  bool operator==(const MapShape&) const = default;

  // A slot of a hash has a state, a key and a value, each padded to 8 bytes.
  [[nodiscard]] std::size_t value_offset() const { return is_hash ? 8 + round_up(key_size, 8) : 0; }
  [[nodiscard]] std::size_t slot_size() const { return value_offset() + round_up(value_size, 8); }
};

// The region that helpers take their results from.
constexpr const char* kStreamName = "stream";

struct Region {
  std::string name;
  Bytes bytes;
  std::optional<MapShape> map;
  bool operator==(const Region&) const = default;
};

struct Helper {
  enum class Returns : std::uint8_t { seeded, argument, constant, stream, lookup, update, remove };
  Returns returns = Returns::seeded;
  Word constant = 0;
  std::optional<Word> address;    // in place of the usual one, to test a call of an exact distance
  Register buffer = 0, size = 0;  // with `stream`, the arguments for a buffer that it fills
  bool operator==(const Helper&) const = default;

  // It reads or writes memory.
  [[nodiscard]] bool acts() const { return returns >= Returns::stream; }
};

struct Input {
  Word seed = 0;                           // decides what helpers return
  std::map<std::uint32_t, Bytes> regions;  // by index: replaces the start of that region
  std::optional<Word> expected_result;
  bool operator==(const Input&) const = default;
};

struct Case {
  std::vector<Program> programs;  // a run starts in the first
  std::vector<ProgramArray> arrays;
  std::vector<Region> regions{{"mem", {}}};  // r1 points to the first and r2 holds its size
  Bytes arena;                               // the start of each of its two present pages
  std::map<std::uint32_t, Helper> helpers;
  std::map<std::uint32_t, Prototype> kfuncs;  // by id; any other takes five words and returns one
  std::vector<Input> inputs = std::vector<Input>(1);
  std::optional<Attachments> attachments;  // a case with these has none of the above
  Machine machine;
  std::string note;
  std::string fixed_by;  // the kernel commit, for a known bug
  std::string refutes;   // a rule that the same bug refutes in a way that no run can show
  std::string fails;     // how it failed when it was saved, for a baseline
  bool operator==(const Case&) const = default;

  [[nodiscard]] std::size_t slot_count() const;
  // Its slots, or the steps of its attachments.
  [[nodiscard]] std::size_t size() const {
    return attachments ? attachments->steps.size() : slot_count();
  }
  // Null unless the instruction calls a kfunc whose prototype the case gives.
  [[nodiscard]] const Prototype* prototype_of(const Instruction& instruction) const;
  [[nodiscard]] bool uses_arena(const Program& program) const;
  [[nodiscard]] bool uses_arena() const;
  // Whether it has attachments, or an instruction that cannot go the direct way.
  [[nodiscard]] bool needs_verifier() const;
};

struct Location {
  std::uint16_t program = 0;
  std::uint16_t function = 0;
  std::uint32_t index = 0;
  auto operator<=>(const Location&) const = default;

  [[nodiscard]] bool in_same_function(const Location& other) const {
    return program == other.program && function == other.function;
  }
};

inline const Instruction& instruction_at(const Case& test_case, Location at) {
  return test_case.programs[at.program].functions[at.function].code[at.index];
}

// Calls `visit(function, location)` for every function of a Case or a const Case.
template <class AnyCase, class Visit>
void for_each_function(AnyCase& test_case, Visit visit) {
  for (Location at; at.program < test_case.programs.size(); ++at.program) {
    auto& functions = test_case.programs[at.program].functions;
    for (at.function = 0; at.function < functions.size(); ++at.function)
      visit(functions[at.function], at);
  }
}

// Likewise, `visit(instruction, location)`.
template <class AnyCase, class Visit>
void for_each_instruction(AnyCase& test_case, Visit visit) {
  for_each_function(test_case, [&](auto& function, Location at) {
    for (auto& instruction : function.code) {
      visit(instruction, at);
      ++at.index;
    }
  });
}

// A real kernel, or a format, cannot be given the case. The message says why.
class Inexpressible : public InputError {
 public:
  using InputError::InputError;
};

// A case that is malformed, leaves its bounds or never ends.
class InvalidCase : public InputError {
 public:
  InvalidCase(unsigned at_line, std::string_view reason)
      : InputError("{}", reason), line(at_line) {}

  // "FILE:LINE: reason".
  [[nodiscard]] std::string in_file(std::string_view file) const;

  unsigned line;  // 0 if unknown
};

}  // namespace jitcheck::bpf
