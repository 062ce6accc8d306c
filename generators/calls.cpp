#include "generators/calls.hpp"

#include "bpf/case/environment.hpp"
#include "generators/edges.hpp"

namespace jitcheck::generators {
namespace {

using bpf::form_named;
using bpf::Register;
using Type = Content::Type;

// Its last slots are too far in for a scaled offset.
constexpr std::uint32_t kLargeArrayPadding = 4200;

void end_call(Writer& writer, const bpf::Instruction& call, bool returns_number) {
  writer.put(call);
  writer.forget(bpf::kCallerSaved);
  if (returns_number) writer.known.registers[0] = {Type::number};
}

void pass_buffer(Writer& writer, Register reg, unsigned frame_size) {
  if (frame_size < kArgumentSize) return writer.need_pointer(reg, {Type::data, 8});
  const auto offset =
      static_cast<std::int32_t>(-8 * as_signed(writer.random.between(2, frame_size / 8)));
  writer.need_stack_number(offset, 8);
  writer.need_stack_number(offset + 8, 8);
  writer.need_pointer(reg, {Type::frame, offset});
}

}  // namespace

void build_loop_call(Writer& writer, std::uint32_t callback, const Signature& signature, Word turns,
                     unsigned frame_size) {
  if (signature.arguments[1].type == Type::argument) {
    pass_buffer(writer, 3, frame_size);
  } else if (writer.heeds_verifier) {
    writer.set_constant(3, 0);
  } else {
    writer.need_number(3);
  }
  writer.set_constant(1, turns);
  writer.put({.form = &form_named("lddw_function"), .dst = 2, .target = callback});
  writer.set_constant(4, 0);
  end_call(writer, with_imm(form_named("call_helper"), 0, bpf::kLoopId), true);
}

void build_helper_call(Writer& writer, const Gene& gene, const bpf::Form& form,
                       unsigned frame_size) {
  constexpr std::array<std::uint32_t, 8> kHelpers{5,
                                                  6,
                                                  7,
                                                  125,
                                                  bpf::kMaxHelperId,
                                                  bpf::kGetSmpProcessorId,
                                                  bpf::kGetCurrentTask,
                                                  bpf::kGetCurrentTaskBtf};
  std::uint32_t id = kHelpers[gene.form % kHelpers.size()];
  // An unprivileged loader may not ask for the task, and no real helper returns its argument.
  if (writer.has_type &&
      (id == kHelpers[0] || (writer.keeps_pointers_inside && bpf::is_fixed_helper(id))))
    id = bpf::kGetSmpProcessorId;
  const bool echoes = id == kHelpers[0];
  for (unsigned reg = 1; reg <= std::max(gene.variant % 6U, echoes ? 1U : 0U); ++reg) {
    if (reg == 2 && gene.has(7)) {
      pass_buffer(writer, 2, frame_size);
    } else {
      writer.need_number(reg);
    }
  }
  end_call(writer, with_imm(bpf::is_fixed_helper(id) ? form_named("call_helper") : form, 0, id),
           true);
}

void build_kfunc_call(Writer& writer, std::uint32_t id, const bpf::Prototype& prototype,
                      unsigned frame_size) {
  Register reg = 0;
  for (const bpf::CType& type : prototype.arguments) {
    if (++reg > bpf::kRegisterArguments) break;
    if (type.is_arena && writer.random.one_in(3)) {
      // Only the lower half decides whether an arena pointer is null.
      writer.set_constant(reg, edge_value(writer.random) << 32);
    } else if (type == bpf::CType{} && !writer.has_type && writer.random.one_in(8)) {
      pass_buffer(writer, reg, frame_size);
    } else {
      writer.need_number(reg);
    }
  }
  end_call(writer, with_imm(form_named("call_kfunc"), 0, id), prototype.result != bpf::kVoid);
}

void build_local_call(Writer& writer, std::uint32_t callee, const Signature& signature,
                      unsigned frame_size) {
  Register reg = 1;
  for (const Content& argument : signature.arguments) {
    if (argument.type == Type::number) writer.need_number(reg);
    if (argument.type == Type::context || argument.type == Type::program_context)
      writer.need_pointer(reg, argument);
    if (argument.type == Type::argument) pass_buffer(writer, reg, frame_size);
    ++reg;
  }
  end_call(writer, {.form = &form_named("call_local"), .target = callee}, true);
}

// After the programs come an empty slot, and then the last program again in the very last one.
std::vector<bpf::ProgramArray> program_arrays(std::uint32_t program_count) {
  std::vector<bpf::ProgramArray> arrays;
  for (const std::uint32_t padding : {0U, kLargeArrayPadding}) {
    auto& array = arrays.emplace_back(
        bpf::ProgramArray{padding == 0 ? "jumps" : "large", padding + program_count + 2});
    for (std::uint32_t program = 0; program < program_count; ++program)
      array.programs[padding + program] = program;
    array.programs[array.size - 1] = program_count - 1;
  }
  return arrays;
}

void build_tail_call(Writer& writer, const Gene& gene, std::uint32_t program,
                     std::uint32_t program_count) {
  const bool is_large = gene.has(6) && gene.has(7);
  // A call backwards usually repeats up to the limit, which is slow, so most go forwards or miss.
  const bool goes_anywhere = gene.has(3) && gene.has(4) && gene.has(5);
  Word slot = program + 1 + (gene.form % (program_count - program + 1));
  if (slot > program_count) slot = program_count + 2;  // just past the end
  if (goes_anywhere) slot = gene.form % (program_count + 2);
  const Word index = (is_large ? kLargeArrayPadding : 0) + slot;
  writer.need_pointer(1, {writer.has_type ? Type::program_context : Type::context});
  switch (gene.variant % 8) {
    case 4: writer.set_constant(3, index | (edge_value(writer.random) << 32)); break;
    case 5:
      writer.put("and64_imm", writer.need_number(3), 1);
      writer.put("add64_imm", 3, as_signed(index));
      break;
    case 6: writer.put("or64_imm", writer.need_number(3), as_signed(index)); break;
    case 7: writer.set_constant(3, index | (Word{1} << writer.random.between(8, 31))); break;
    default: writer.set_constant(3, index);
  }
  writer.put({.form = &form_named("lddw_array"), .dst = 2, .target = is_large ? 1U : 0U});
  end_call(writer, {.form = &form_named("tail_call")}, false);
}

}  // namespace jitcheck::generators
