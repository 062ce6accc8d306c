// Simpler instructions and smaller numbers. Each change makes some measure smaller, so the
// reduction ends.
#include <cstdlib>

#include "triage/minimize/minimizer.hpp"

namespace jitcheck::triage {
namespace {

using bpf::Instruction;

std::vector<Instruction> simpler_than(const Instruction& original) {
  const bpf::Form& form = *original.form;
  const bpf::Form& move = bpf::form_named("mov64_imm");
  std::vector<Instruction> simpler;
  if (form.kind == bpf::Kind::branch)
    simpler.push_back({.form = &bpf::form_named("ja"), .target = original.target});
  if (const auto output = original.output(); output && &form != &move) {
    simpler.push_back(with_imm(move, *output, 0));
    simpler.push_back(with_imm(move, *output, static_cast<std::int32_t>(original.imm)));
  }
  if (form.kind == bpf::Kind::store && form.has_src && !form.stands_alone()) {
    simpler.push_back(
        {&bpf::form_named("st" + form.name.substr(3)), original.dst, 0, original.off});
  }
  for (const std::int64_t imm :
       {std::int64_t{0}, std::int64_t{1}, original.imm & 0xff, original.imm & 0xffff}) {
    if (as_word(imm) < as_word(original.imm)) simpler.emplace_back(original).imm = imm;
  }
  for (const int off : {0, -8, -16}) {
    if (!form.moves_argument() && std::abs(off) < std::abs(original.off))
      simpler.emplace_back(original).off = static_cast<std::int16_t>(off);
  }
  return simpler;
}

}  // namespace

void reduce_operands(Reduction& reduction) {
  reduction.for_each_instruction([&](const Instruction& original, bpf::Location at) {
    for (const Instruction& replacement : simpler_than(original)) {
      if (reduction.attempt([&](bpf::Case& test_case) {
            test_case.programs[at.program].functions[at.function].code[at.index] = replacement;
          })) {
        return;
      }
    }
  });
}

}  // namespace jitcheck::triage
