// A program from someone else's file, before it is a case.
#pragma once

#include "bpf/case/case.hpp"
#include "bpf/isa/encoding.hpp"

namespace jitcheck::importers {

// In the `src` of a 64-bit load. Its `imm` names a map, and the next slot's is an offset.
constexpr bpf::Register kPseudoMap = 1, kPseudoMapValue = 2;
constexpr bpf::Register kPseudoKfunc = 2;  // in that of a call
constexpr std::uint8_t kLoadImm64Opcode = 0x18, kCallOpcode = 0x85, kExitOpcode = 0x95;

struct Draft {
  // As user space gives it to the kernel.
  struct Code {
    std::string name;
    std::vector<bpf::Slot> slots;
    std::vector<unsigned> lines;  // of each slot; none for a binary file

    // Throws bpf::InvalidCase past the kernel's limit.
    void add(bpf::Slot slot, unsigned line = 0);
  };

  struct Map {
    std::string name;
    std::optional<bpf::MapShape> shape;
    bpf::Bytes bytes;
    std::optional<bpf::ProgramArray> programs;
  };

  std::vector<Code> programs;        // a run starts in the first
  std::map<std::int32_t, Map> maps;  // any other that the code names is guessed
  bool is_lowered = false;
  std::vector<std::string> notes;  // on what was guessed
};

// Its first region is empty, and its helpers are the default. Throws bpf::InvalidCase.
bpf::Case link(Draft& draft);

}  // namespace jitcheck::importers
