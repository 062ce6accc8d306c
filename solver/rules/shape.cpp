#include "solver/rules/shape.hpp"

#include "arm64/machine.hpp"

namespace jitcheck::solver {

using bpf::kFramePointer;

Shape Shape::full() { return {40, true, 24, true, {true, true, true, true}}; }

Shape Shape::with_any_frame(Path& path, const bpf::TreeFeatures& features) {
  Shape shape{path.variable("stack_depth", 10), path.flag("has_store"), path.variable("bottom", 10),
              false, full().uses};
  path.assume(between(0, shape.depth, features.most_stack()));
  path.assume(between(1, shape.bottom, features.most_stack()));
  path.assume(!shape.stores || between(1, shape.bottom, shape.depth));
  return shape;
}

Shape Shape::any(Path& path, const bpf::TreeFeatures& features) {
  Shape shape = with_any_frame(path, features);
  shape.copies_frame_pointer = path.flag("copies_r10");
  for (std::size_t index = 0; index < shape.uses.size(); ++index)
    shape.uses[index] = path.flag(std::format("uses_r{}", index + 6));
  return shape;
}

void Shape::pass_any_arguments(Path& path, const bpf::TreeFeatures& features) {
  if (features.most_stack_arguments() == 0) return;
  outgoing = path.variable("outgoing_arguments", std::bit_width(features.most_stack_arguments()));
  path.assume(between(0, outgoing, features.most_stack_arguments()));
}

Term Shape::outgoing_area() const {
  constexpr Word kInRegisters = arm64::kArgumentRegisters - bpf::kRegisterArguments;
  return select(less_signed(kInRegisters, outgoing), shift_left(outgoing - kInRegisters, 3), 0);
}

FunctionSource Shape::source(const bpf::Numbering& numbering) const {
  FunctionSource function{.stack_depth = depth,
                          .traits = {.private_stack = private_stack},
                          .outgoing_arguments = outgoing};
  const auto add = [&](const char* form, Term dst, Term src, Term off) {
    function.slots.push_back({bpf::form_named(form).opcode, dst, src, off, 0});
  };
  for (std::size_t index = 0; index < uses.size(); ++index)
    add("mov64_imm", select(uses[index], index + 6, 0), 0, 0);
  add("stb", select(stores, kFramePointer, 1), 0, select(stores, Term(0) - bottom, 0));
  add("mov64_reg", 0, select(copies_frame_pointer, kFramePointer, 1), 0);
  if (outgoing != 0)
    add("st_arg", select(equal(outgoing, 0), 1, numbering.parameters), 0,
        Term(0) - shift_left(outgoing, 3));
  return function;
}

std::string Shape::assembly(const Model& model) const {
  std::string text =
      std::format(".stack {}\n{}", model(depth), private_stack ? ".private_stack\n" : "");
  for (std::size_t index = 0; index < uses.size(); ++index) {
    if (model.holds(uses[index])) text += std::format("r{0} = {0}00\n", index + 6);
  }
  if (model.holds(stores)) text += std::format("*(u8 *)(r10 -{}) = 1\n", model(bottom));
  if (model.holds(copies_frame_pointer))
    text += model(depth) == 0 ? "r0 = r10\n"
                              : std::format("r0 = r10\n*(u8 *)(r0 -{}) = 2\n", model(depth));
  return text + stores_of_arguments(model(outgoing));
}

std::string stores_of_arguments(Word count) {
  std::string text;
  for (Word number = 1; number <= count; ++number)
    text += std::format("*(u64 *)(params -{}) = {}\n", number * 8, stored_argument(number - 1));
  return text;
}

Term entry_stack_pointer(Path& path) {
  // Clear of both ends of the kernel's addresses, so that no frame wraps around.
  return shift_left(path.variable("stack", 43), 4) + 0xffff'4000'0000'0000;
}

}  // namespace jitcheck::solver
