// Builds the genes that call helpers, subprograms and other programs.
#pragma once

#include "generators/recipe.hpp"
#include "generators/writer.hpp"

namespace jitcheck::generators {

// What a subprogram asks of its callers.
struct Signature {
  std::array<Content, 5> arguments;
  unsigned stack_arguments = 0;
  std::size_t steps = 0;  // at most, but for tail calls
  unsigned frames = 1;
  bool is_callback = false;  // it takes what bpf_loop passes
  bool is_exception_callback = false;
  bool may_not_return = false;  // it, or one that it calls, tail-calls or throws
  bool may_tail_call = false;   // likewise
  unsigned room_above = 0;      // for the frames of all its callers
};

// Each clobbers the registers that calls may.
void build_loop_call(Writer& writer, std::uint32_t callback, const Signature& signature, Word turns,
                     unsigned frame_size);
void build_helper_call(Writer& writer, const Gene& gene, const bpf::Form& form,
                       unsigned frame_size);
// Its stack arguments must have been stored.
void build_kfunc_call(Writer& writer, std::uint32_t id, const bpf::Prototype& prototype,
                      unsigned frame_size);
void build_local_call(Writer& writer, std::uint32_t callee, const Signature& signature,
                      unsigned frame_size);
void build_tail_call(Writer& writer, const Gene& gene, std::uint32_t program,
                     std::uint32_t program_count);

// The arrays that build_tail_call() refers to.
std::vector<bpf::ProgramArray> program_arrays(std::uint32_t program_count);

}  // namespace jitcheck::generators
