// Builds one function from its genes.
#pragma once

#include <span>

#include "generators/arguments.hpp"
#include "generators/calls.hpp"
#include "generators/instruction_set.hpp"

namespace jitcheck::generators {

// Where a function stands in its case.
struct Position {
  std::uint32_t program = 0;
  std::uint32_t program_count = 1;
  std::uint32_t function = 0;
  // One for each function of the program. It calls only later ones, which are built first.
  std::span<Signature> signatures;
  bool program_throws = false;
  bool may_be_large = false;
  bool is_arena_moved = false;
  unsigned most_stack_arguments = 0;
  const Prototypes* kfuncs = nullptr;
  bpf::ProgramType type = bpf::ProgramType::none;
};

// Builds a function from its header and body, and fills in its signature.
bpf::Function build_function(const Gene& header, std::span<const Gene> body,
                             const Position& position, const Forms& forms);

}  // namespace jitcheck::generators
