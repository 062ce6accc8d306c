// A .data file of the bpf_conformance suite.

#include "bpf/case/environment.hpp"
#include "bpf/case/printer.hpp"
#include "support/format.hpp"
#include "support/text.hpp"
#include "triage/reproduce/reproducer.hpp"

namespace jitcheck::reproducers {
namespace {

bpf::Case fit_conformance(bpf::Case test_case, const bpf::TreeFeatures& /*features*/) {
  require_each(
      test_case,
      [](const bpf::Form& form) {
        return (form.needs & ~(bpf::kCpuV4 | bpf::kFetchingAtomics)) == 0 &&
               form.kind != bpf::Kind::tail_call && form.kind != bpf::Kind::load_array;
      },
      "the suite has one program, of the instructions of RFC 9669, and no maps");
  if (test_case.programs[0].classic || test_case.programs[0].lowered)
    throw Inexpressible("the suite has no classic or lowered programs");
  merge_regions(test_case);
  return test_case;
}

std::string mnemonic_of(const bpf::Instruction& instruction, std::int64_t distance) {
  std::string spelling = instruction.form->spellings.back();
  if (instruction.form->spellings.size() > 1) spelling = instruction.form->spellings[1];
  if (instruction.kind() == bpf::Kind::helper_call) spelling = "call {i}";
  if (instruction.kind() == bpf::Kind::load_imm64) spelling = "lddw r{d}, {x}";
  return spell(instruction, replace_all(spelling, "r{", "%r{"),
               instruction.form->names_function() ? std::format("func{}", instruction.target)
                                                  : std::format("{:+}", distance));
}

std::string print_conformance(const Reproducer& reproducer) {
  std::string text = std::format("# {}\n-- asm\n", join(reproducer.remarks, "\n# "));
  for_each_function(reproducer.test_case, [&](const bpf::Function& function, bpf::Location at) {
    if (at.program != 0) return;
    if (at.function != 0) text += std::format("func{}:\n", at.function);
    const auto slots = slot_positions(function.code);
    for (const bpf::Instruction& each : function.code) {
      const std::int64_t next = slots[++at.index];
      text += mnemonic_of(each, each.form->jumps() ? slots[each.target] - next : 0) + "\n";
    }
  });
  const bpf::Bytes& memory = reproducer.test_case.regions[0].bytes;
  if (!memory.empty()) text += std::format("-- mem\n{}\n", join<"{:02x}">(memory, " "));
  return text + std::format("-- result\n{:#x}\n", reproducer.result);
}

}  // namespace

const Format kConformanceFormat{"conformance",           false,           64,
                                bpf::kConformanceHelper, fit_conformance, print_conformance};

}  // namespace jitcheck::reproducers
