// Describes a function by what decides its frame, so that a rule can cover every frame.
#pragma once

#include <array>

#include "bpf/case/case.hpp"
#include "solver/compilation.hpp"

namespace jitcheck::solver {

// What about a function can decide its frame.
struct Shape {
  Term depth = 0;
  Condition stores = false;  // to r10 - bottom
  Term bottom = 1;
  Condition copies_frame_pointer = false;
  std::array<Condition, 4> uses{false, false, false, false};  // r6 to r9
  bool private_stack = false;
  Term outgoing = 0;  // the most stack arguments that it passes

  // Every register in use, in a frame that is the same for all inputs.
  static Shape full();
  // Every register in use, and any depth and bottom.
  static Shape with_any_frame(Path& path, const bpf::TreeFeatures& features);
  static Shape any(Path& path, const bpf::TreeFeatures& features);
  void pass_any_arguments(Path& path, const bpf::TreeFeatures& features);

  [[nodiscard]] Condition uses_frame() const { return stores || copies_frame_pointer; }

  // The bytes at SP in which AAPCS64 has the arguments that it passes.
  [[nodiscard]] Term outgoing_area() const;

  // The instructions that give a function this shape. They are compiled, but never run.
  [[nodiscard]] FunctionSource source(const bpf::Numbering& numbering) const;
  // The same as assembly, for a witness.
  [[nodiscard]] std::string assembly(const Model& model) const;
};

// What a witness passes as that stack argument. It has bits set in every byte.
constexpr std::int32_t stored_argument(Word index) {
  return -0x1234567 - static_cast<std::int32_t>(index * 0x111);
}

// Assembly that stores that many.
std::string stores_of_arguments(Word count);

// Any aligned address on a kernel stack.
Term entry_stack_pointer(Path& path);

}  // namespace jitcheck::solver
