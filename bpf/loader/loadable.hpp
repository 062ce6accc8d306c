// A case from to_kernel() as the maps and instructions that bpf(2) takes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "bpf/case/case.hpp"
#include "bpf/isa/encoding.hpp"

namespace jitcheck::loader {

// In the `src` of a wide load, whose `imm` is then an index into the maps.
constexpr bpf::Register kPseudoMap = 1, kPseudoMapValue = 2;

// BPF_MAP_TYPE_ARENA and BPF_MAP_TYPE_INSN_ARRAY, which older headers lack.
constexpr std::uint32_t kArenaMapType = 33, kJumpTableMapType = 34;
// A booted kernel is always asked for this address, as it may have too few bits for a case's own.
constexpr Word kUserArena = bpf::Machine().user_arena;

// The real helper that stands in for one that only a case has. It takes no arguments, and returns 0
// on a machine with one node.
constexpr std::uint32_t kGetNumaNodeId = 42;

// The function of a real kernel that a call goes to.
struct Callee {
  std::uint32_t helper = 0;  // 0 for a kfunc
  std::string kfunc;
};

struct Loadable {
  struct Map {
    enum class Type : std::uint8_t { region, programs, arena, jump_table };

    Type type = Type::region;
    std::string name;
    std::uint32_t entries = 1;
    bpf::Bytes content;  // a region's values, or the start of each page of the arena
    std::map<std::uint32_t, std::uint32_t> targets;  // by index: a program, or a slot to jump to
  };

  struct Function {
    std::uint32_t start = 0;
    unsigned stack_arguments = 0;
    bool is_exception_callback = false;
  };

  // The slot's `imm` is to be the id of a function or a struct in the kernel's BTF.
  struct Relocation {
    std::uint32_t slot = 0;
    std::string name;
  };

  struct Program {
    std::string name;
    std::vector<bpf::Slot> slots;
    // By slot: the index of its function in the case, and Instruction::line of its instruction.
    std::vector<std::pair<std::uint16_t, std::uint32_t>> sources;
    std::vector<Function> functions;
    std::vector<Relocation> relocations;
  };

  bpf::Machine machine;
  std::vector<Map> maps;  // the case's regions come first, and then its arrays
  std::vector<Program> programs;
  std::map<std::uint32_t, Callee> callees;  // by the id that the case has for each
  bool is_run = true;                       // or only loaded

  [[nodiscard]] bool needs_kernel_btf() const;
  // Whether its own BTF has to name an exception callback, or a function with stack arguments.
  [[nodiscard]] bool has_later_types() const;
};

// Gives each instruction its index in its function, counted from 1, as its line.
bpf::Case with_lines_by_index(bpf::Case test_case);

// Throws bpf::Inexpressible.
Loadable link(const bpf::Case& for_kernel);

// The id that a call has in traces, and in Loadable::callees. Nothing for another instruction.
std::optional<std::uint32_t> callee_id(const bpf::Instruction& instruction);

// Whether it only returns what was thrown. The verifier adds such a callback itself.
bool is_default_exception_callback(const bpf::Function& function);

inline bool names_map(const bpf::Slot& slot) {
  static const std::uint8_t wide_load = bpf::form_named("lddw").opcode;
  return slot.opcode == wide_load && (slot.src == kPseudoMap || slot.src == kPseudoMapValue);
}

}  // namespace jitcheck::loader
