#include "solver/programs/inputs.hpp"

#include <algorithm>
#include <ranges>

#include "bpf/case/editing.hpp"
#include "bpf/case/environment.hpp"
#include "solver/prover.hpp"

namespace jitcheck::solver {
namespace {

// Bounded by count, so that a program always gets the same answer.
constexpr std::size_t kMostReads = 12, kMostInputsTried = 600;

// A program may have swapped, shifted or extended what it has read.
std::set<Word> guesses_from(const Operands& operands, unsigned size) {
  const unsigned bits = size * 8;
  std::set<Word> guesses;
  std::vector<Word> values{~Word{0}, Word{1} << (bits - 1), mask_of(bits - 1), 0};
  for (const auto& [reg, value] : operands)
    values.insert(values.end(), {value, value >> 32, value >> (64 - bits)});
  for (const Word value : values)
    guesses.insert({jitcheck::zero_extend(value, bits), __builtin_bswap64(value) >> (64 - bits)});
  return guesses;
}

struct Read {
  std::uint32_t region = 0;
  Range bytes;
};

// Where the run has read numbers from before its first step at that instruction, latest first.
std::vector<Read> sources_before(const bpf::Case& test_case, const bpf::Trace& trace,
                                 bpf::Location at) {
  const auto step = std::ranges::find(trace.path, at);
  std::vector<Read> sources;
  if (step == trace.path.end()) return sources;
  for (const bpf::Event& event : std::views::reverse(trace.events)) {
    if (event.type != bpf::Event::Type::read || !event.address.is_number() ||
        event.step > step - trace.path.begin())
      continue;
    for (std::uint32_t region = 0; region < test_case.regions.size() && sources.size() < kMostReads;
         ++region) {
      if (Range{bpf::region_address(region), test_case.regions[region].bytes.size()}.holds(
              event.address.bits, event.size))
        sources.push_back({region, {event.address.bits - bpf::region_address(region), event.size}});
    }
  }
  return sources;
}

}  // namespace

std::optional<bpf::Case> with_failing_input(const bpf::Case& test_case, bpf::Location at,
                                            const Operands& operands, oracle::Oracle& oracle) {
  const bpf::Reference reference =
      interpret(test_case, oracle.layout().features, {.records_path = true});
  std::size_t tries = 0;
  for (std::size_t input = 0; input < test_case.inputs.size(); ++input) {
    if (!std::ranges::contains(reference.traces[input].path, at)) continue;
    bpf::Case single = test_case;
    keep_only_input(single, input);
    single.inputs[0].expected_result.reset();
    if (case_fails(single, oracle)) return single;
    for (const auto& [region, bytes] : sources_before(test_case, reference.traces[input], at)) {
      const bpf::Bytes before = single.regions[region].bytes;
      for (const Word guess : guesses_from(operands, bytes.size)) {
        std::memcpy(&single.regions[region].bytes[bytes.start], &guess, bytes.size);
        if (++tries <= kMostInputsTried && case_fails(single, oracle)) return single;
      }
      single.regions[region].bytes = before;
    }
  }
  return std::nullopt;
}

std::optional<bpf::Case> with_operands_set(const bpf::Case& test_case, bpf::Location first,
                                           bpf::Location last, const Operands& operands,
                                           oracle::Oracle& oracle) {
  const bpf::Function& function = test_case.programs[first.program].functions[first.function];
  const std::optional<bpf::Register> output = function.code[last.index].output();
  // The function may have to jump there from its start, and to return the result at once.
  for (const auto& [jumps_there, returns] :
       {std::pair{false, false}, {false, true}, {true, false}, {true, true}}) {
    bpf::Code prefix;
    for (bpf::Register reg = 0; jumps_there && reg < bpf::kFramePointer; ++reg) {
      if (reg != 1) prefix.push_back(bpf::constant(reg, reg));
    }
    if (jumps_there) prefix.push_back({.form = &bpf::form_named("ja"), .target = first.index});
    bpf::Case edited = test_case;
    rewrite(edited.programs[first.program].functions[first.function], prefix,
            [&](std::uint32_t index, bpf::Code& code) {
              for (const auto& [reg, value] : operands) {
                if (index == first.index) code.push_back(bpf::constant(reg, value));
              }
              code.push_back(function.code[index]);
              if (index == last.index && returns)
                code.insert(code.end(),
                            {output ? bpf::copy_of(0, *output) : bpf::constant(0, 0x600d),
                             {.form = &bpf::form_named("exit")}});
            });
    if (jumps_there) start_in_program(edited, first.program);
    // With other operands, some inputs may leave their bounds.
    for (std::size_t input = 0; input < edited.inputs.size(); ++input) {
      bpf::Case single = edited;
      keep_only_input(single, input);
      single.inputs[0].expected_result.reset();
      if (case_fails(single, oracle)) return single;
    }
  }
  return std::nullopt;
}

}  // namespace jitcheck::solver
