#include "solver/conventions.hpp"

#include "bpf/case/parser.hpp"
#include "solver/path.hpp"

namespace jitcheck::solver {
namespace {

using arm64::just;
using arm64::RegisterSet;

// Instructions that need temporaries, and then a use of the frame and of the tail-call count.
constexpr const char* kHungryCase = R"(
-- machine
lse: off
-- program main
r0 = 0x12345
r0 %= 0x54321
r2 = r10
r2 += 0x7000
*(u64 *)(r2 -0x7008) = 0x12345
r0 = atomic64_fetch_xor((u64 *)(r2 -0x7008), r0)
r0 = atomic64_cmpxchg((u64 *)(r2 -0x7008), r0, r0)
r0 = *(u64 *)(r10 -8)
r2 = map[jumps]
r3 = 0
tail_call
r0 = 0
exit
-- array jumps 1
0: main
)";
constexpr std::uint32_t kHungryInstructions = 7;

// A JIT may rebase only some accesses, so this has each kind and size at each end of the frame.
std::string frame_case(const char* directive, int depth) {
  std::string text = std::format("-- program main\n{}\n", directive);
  for (const int size : {8, 4, 2, 1}) {
    for (const int below : {depth, depth - size, size}) {
      const std::string place = std::format("*(u{} *)(r10 -{})", size * 8, below);
      text += std::format("{0} = 0\nr0 = {0}\n{0} = r0\n", place);
      if (size >= 4) text += std::format("lock {} += r0\n", place);
    }
  }
  return text + "r1 = r10\nexit\n";
}

constexpr const char* kArenaCase = "-- program main\nr1 = 0\nr0 = *(u8 *)(arena r1 +0)\nexit";

constexpr const char* kMarkerCase = R"(
-- program main
r0 = 0x7a51
r0 = 0x7a52
r0 = 0x7a53
exit
tail_call
exit
)";

struct Usage {
  RegisterSet inputs = 0;  // read before they are written
  RegisterSet writes = 0;
};

Usage usage_of(const emulator::CodeMap& code, std::uint32_t instructions) {
  Usage usage;
  for (std::uint32_t index = 0; index < instructions; ++index) {
    const Range words = code.code_of({0, 0, index});
    RegisterSet written = 0;
    for (Word address = words.start; address < words.end(); address += 4) {
      usage.inputs |= code.effects_at(address).reads & ~written;
      written |= code.effects_at(address).writes;
    }
    usage.writes |= written;
  }
  return usage;
}

}  // namespace

arm64::RegisterSet Conventions::stack_argument_registers() const {
  const unsigned end = std::min(bpf::kRegisterArguments + features.most_stack_arguments(),
                                arm64::kArgumentRegisters);
  return mask_of(end) & ~mask_of(bpf::kRegisterArguments);
}

unsigned Conventions::holder(unsigned bpf_register) const {
  const std::optional<unsigned>& found = registers[bpf_register];
  if (!found) throw NotUnderstood("no sample program shows which register holds r{}", bpf_register);
  return *found;
}

Term Conventions::holder(Term bpf_register) const {
  Term found = holder(0U);
  for (unsigned reg = 1; reg < bpf::kRegisterCount; ++reg)
    found = select(equal(bpf_register, reg), holder(reg), found);
  return found;
}

Conventions learn_conventions(oracle::Oracle& oracle) {
  Conventions learned{.registers = oracle.layout().registers,
                      .features = oracle.layout().features,
                      .facts = oracle.jit().facts()};
  RegisterSet mapped = 0;
  for (const auto& reg : learned.registers) mapped |= reg ? just(*reg) : 0;
  constexpr RegisterSet kCallerSaved = mask_of(arm64::kFirstCalleeSaved);
  constexpr RegisterSet kCalleeSaved =
      mask_of(arm64::kFrameRegister) & ~mask_of(arm64::kFirstCalleeSaved + 1);

  std::vector<std::string> samples{kArenaCase};
  for (const char* directive : {"", ".private_stack"}) {
    for (const int depth : {16, 200, 512}) samples.push_back(frame_case(directive, depth));
  }
  for (const std::string& text : samples) {
    const bpf::Case sample = bpf::parse_case(text);
    const auto compiled = oracle.prepare(sample);
    const auto count = static_cast<std::uint32_t>(sample.programs[0].functions[0].code.size());
    if (compiled.code)
      learned.frame_registers |= usage_of(*compiled.code, count - 1).inputs & ~mapped &
                                 ~kCallerSaved & ~just(arm64::kFlagsBit);
  }
  learned.scratch = kCallerSaved & ~mapped & ~learned.stack_argument_registers();
  bpf::Case hungry = bpf::parse_case(kHungryCase);
  // Where a tree lacks these atomics, their temporaries do not matter either.
  for (bpf::Instruction& each : hungry.programs[0].functions[0].code) {
    if (!learned.features.has(*each.form)) each.form = &bpf::form_named("atomic64_add");
  }
  if (const auto compiled = oracle.prepare(hungry); compiled.code && !oracle.check(compiled)) {
    learned.scratch |=
        usage_of(*compiled.code, kHungryInstructions).writes & kCalleeSaved & ~mapped;
  }
  const bpf::Case markers = bpf::parse_case(kMarkerCase);
  if (const auto compiled = oracle.prepare(markers); compiled.code) {
    for (std::uint32_t index = 0; index < 3; ++index) {
      const Range words = compiled.code->code_of({0, 0, index});
      if (words.size == 4)
        learned.markers.emplace_back(instruction_at(markers, {0, 0, index}),
                                     compiled.code->word_at(words.start));
    }
    learned.tail_call_words = compiled.code->code_of({0, 0, 4}).size / 4;
  }
  return learned;
}

}  // namespace jitcheck::solver
