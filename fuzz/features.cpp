#include "fuzz/features.hpp"

#include <bit>

#include "support/random.hpp"

namespace jitcheck::fuzz {
namespace {

// A word's top byte is its operation and width, with next to nothing of its operands.
Word shape_of(const emulator::CodeMap& code, Range words, Word shape) {
  for (Word address = words.start; address < words.end(); address += 4) {
    const bool branches = code.effects_at(address).branch != arm64::Branch::none;
    shape = (shape * 257) + (code.word_at(address) >> (branches ? 26 : 24));
  }
  return shape;
}

}  // namespace

void mark_features(const oracle::CompiledCase& compiled, std::span<std::uint8_t> counters) {
  if (!compiled.code) return;
  const emulator::CodeMap& code = *compiled.code;
  const auto mark = [&](Word family, Word feature) {
    counters[scramble(family, feature) % counters.size()] = 1;
  };
  for_each_instruction(
      *compiled.test_case, [&](const bpf::Instruction& instruction, bpf::Location at) {
        const bool on_stack =
            instruction.form->accesses_memory() && instruction.base() == bpf::kFramePointer;
        const Word form = instruction.form - bpf::all_forms().data();
        mark(0, shape_of(code, code.code_of(at), (form * 2) + (on_stack ? 1 : 0)));
        if (at.index != 0 || code.image_of(at).entry == 0) return;
        const Word entry = code.image_of(at).entry;
        mark(1, shape_of(code, {entry, code.code_of(at).start - entry},
                         std::bit_width(code.stack_depth_of(at))));
      });
  for (const bpf::Trace& trace : compiled.reference.traces) {
    for (const bpf::Event& event : trace.events) {
      if (event.faults)
        mark(3, instruction_at(*compiled.test_case, event.at).form - bpf::all_forms().data());
      if (event.unwound != 0) mark(4, event.unwound);
      if (event.type == bpf::Event::Type::helper)
        mark(5, trace.helper_calls[event.index].stack_arguments.size());
    }
    mark(2, (trace.tail_call_outcomes << 16) | (std::bit_width(trace.tail_calls) << 8) |
                std::bit_width(trace.deepest_nesting));
  }
}

}  // namespace jitcheck::fuzz
