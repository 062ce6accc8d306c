#include "oracle/execute/layout.hpp"

#include <algorithm>
#include <bit>

#include "bpf/case/parser.hpp"

namespace jitcheck::oracle {
namespace {

enum CalibrationCase : std::uint8_t { kRegisters, kSmallFrame, kLargeFrame, kEmptySlot };

std::string register_calibration() {
  std::string text = "-- program main lowered\n";
  for (const int reg : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11})
    text += std::format("r{} = {}\n", reg, 1000 + reg);
  for (const int reg : {1, 2, 3, 4, 5, 6, 7, 8, 9, 11}) text += std::format("r0 += r{}\n", reg);
  return text + "exit\n";
}

std::string frame_calibration(int depth) {
  return std::format("-- program main\n*(u64 *)(r10 -{}) = 1\nr0 = r10\nexit\n", depth);
}

// The program tail-calls an empty slot and then itself. If empty slots count, it reaches the limit
// in half as many runs.
constexpr const char* kEmptySlotCalibration = R"(
-- program main
r6 = r1
r0 = *(u64 *)(r6 +0)
r0 += 1
*(u64 *)(r6 +0) = r0
r2 = map[jumps]
r3 = 1
tail_call
r1 = r6
r2 = map[jumps]
r3 = 0
tail_call
r0 = *(u64 *)(r6 +0)
exit
-- array jumps 2
0: main
-- mem 8
)";

const emulator::Execution* run_calibration_case(Runner& runner, const CompiledCase& compiled) {
  if (!compiled.code) return nullptr;
  return &runner.load(compiled, Detail::steps)
              .run(compiled.test_case->inputs[0], compiled.reference.traces[0],
                   block_budget(compiled.reference.traces[0]), {});
}

// The general registers that hold `value` as the code of an instruction starts.
arm64::RegisterSet holders(const emulator::Execution& execution, const emulator::CodeMap& code,
                           std::uint32_t index, Word value) {
  const auto step =
      std::ranges::find(execution.steps, code.code_of({0, 0, index}).start, &emulator::Step::pc);
  arm64::RegisterSet found = 0;
  for (unsigned reg = 0; step != execution.steps.end() && reg < arm64::kStackPointer; ++reg) {
    if (step->registers[reg] == value) found |= arm64::just(reg);
  }
  return found;
}

std::optional<unsigned> sole(arm64::RegisterSet set) {
  return std::has_single_bit(set) ? std::optional<unsigned>(std::countr_zero(set)) : std::nullopt;
}

// The register that the code of an instruction writes last.
arm64::RegisterSet last_written(const emulator::CodeMap& code, std::uint32_t index) {
  const Range words = code.code_of({0, 0, index});
  return words.size == 0 ? 0
                         : code.effects_at(words.end() - 4).writes & mask_of(arm64::kStackPointer);
}

// A JIT that is wrong elsewhere still shows its registers, and blame needs them then most of all.
void learn_registers(Runner& runner, Layout& layout) {
  constexpr std::uint32_t kAllSet = 11;
  const CompiledCase compiled =
      runner.prepare(calibration_cases()[kRegisters], layout.features, Detail::steps);
  const emulator::Execution* execution = run_calibration_case(runner, compiled);
  for (unsigned reg = 0; compiled.code && execution != nullptr && reg < bpf::kRegisterCount;
       ++reg) {
    const bpf::Value value = compiled.reference.traces[0].steps[kAllSet].registers[reg];
    if (!value.is_number()) continue;
    const arm64::RegisterSet holding = holders(*execution, *compiled.code, kAllSet, value.bits);
    layout.registers[reg] =
        sole(holding != 0 ? holding : last_written(*compiled.code, std::min(reg, kAllSet - 1)));
  }
}

void learn_frame_pointer(Runner& runner, Layout& layout) {
  arm64::RegisterSet candidates = ~arm64::RegisterSet{0};
  for (const CalibrationCase calibration_case : {kSmallFrame, kLargeFrame}) {
    const CompiledCase compiled =
        runner.prepare(calibration_cases()[calibration_case], layout.features, Detail::steps);
    const emulator::Execution* execution = run_calibration_case(runner, compiled);
    if (execution == nullptr || !compiled.code) return;
    // What "r0 = r10" reads; or, if it works that out from SP, what holds the same. Another
    // register may hold it too, such as the bottom of an empty frame.
    const Range copy = compiled.code->code_of({0, 0, 1});
    const arm64::RegisterSet read =
        compiled.code->effects_at(copy.start).reads & mask_of(arm64::kStackPointer);
    const arm64::RegisterSet holding =
        holders(*execution, *compiled.code, 0, execution->snapshots.back().registers[0]);
    const bool trusts_read = copy.size == 4 && (holding == 0 || (holding & read) != 0);
    candidates &= trusts_read ? read : holding;
  }
  // Of several, only one that lasts across a call can be the real one.
  const arm64::RegisterSet lasting = candidates & ~mask_of(arm64::kFirstCalleeSaved);
  layout.registers[bpf::kFramePointer] = sole(candidates) ? sole(candidates) : sole(lasting);
}

void learn_empty_slot(Runner& runner, Layout& layout) {
  // If the count fits neither rule, the nearer rule is taken, and the comparison then reports the
  // wrong count.
  std::array<std::uint32_t, 2> distance{};
  for (const bool counts : {false, true}) {
    layout.features.empty_slot_counts = counts;
    const CompiledCase compiled =
        runner.prepare(calibration_cases()[kEmptySlot], layout.features, Detail::events);
    if (!compiled.code) continue;
    emulator::Emulator& emulator = runner.load(compiled, Detail::events);
    const auto& execution =
        emulator.run(compiled.test_case->inputs[0], compiled.reference.traces[0], 1'000'000, {});
    const auto tail_calls = std::ranges::count(execution.events, emulator::Event::Type::tail_call,
                                               &emulator::Event::type);
    distance[counts ? 1 : 0] = std::abs(tail_calls - compiled.reference.traces[0].tail_calls);
  }
  layout.features.empty_slot_counts = distance[1] < distance[0];
}

}  // namespace

const std::vector<bpf::Case>& calibration_cases() {
  static const std::vector<bpf::Case> cases{
      bpf::parse_case(register_calibration()), bpf::parse_case(frame_calibration(8)),
      bpf::parse_case(frame_calibration(200)), bpf::parse_case(kEmptySlotCalibration)};
  return cases;
}

Layout learn_layout(Runner& runner) {
  Layout layout{.features = runner.jit().features()};
  learn_registers(runner, layout);
  learn_frame_pointer(runner, layout);
  learn_empty_slot(runner, layout);
  return layout;
}

}  // namespace jitcheck::oracle
