#include "oracle/compare/rewrites.hpp"

#include <algorithm>
#include <utility>

#include "arm64/extensions.hpp"
#include "support/text.hpp"

namespace jitcheck::oracle {
namespace {

Failure broken_rule(Violation rule, std::string detail) {
  return {.divergence = {FindingKind::abi, Divergence::Symptom::word, rule,
                         std::format("{}: {}", rule, detail)},
          .cause = {rule}};
}

std::optional<Failure> check_lines(const CompiledCase& compiled, std::uint16_t number,
                                   const host::HostedJit& jit) {
  const host::VerifiedProgram& program = compiled.rewritten->verification.programs[number];
  const std::string& name = compiled.test_case->programs[number].name;
  const std::vector<std::uint32_t>& origins = program.log.origins();
  auto function = program.functions.begin();
  for (const host::VerifiedProgram::Line& line : program.lines) {
    const auto first = std::ranges::lower_bound(origins, line.loaded_slot);
    // A record also stands for the instructions after its own that have none.
    if (first == origins.end() ||
        (*first != line.loaded_slot && !compiled.test_case->machine.sparse_line_info) ||
        first - origins.begin() != line.slot) {
      Failure failure = broken_rule(Violation::wrong_line_info_offset,
                                    std::format("that of slot {} of {} ends up at slot {}",
                                                line.loaded_slot, name, line.slot));
      failure.divergence.evidence = Divergence::Evidence::line_slots;
      // Older trees blind each function apart, long after the other rewrites.
      if (compiled.test_case->machine.blinding && program.functions.size() > 1)
        failure.cause.variety = Qualifier::blinded_subprograms;
      failure.add_blame(jit.start_of("adj_linfo"), "is where a function that moves it starts");
      return failure;
    }
    while (line.slot >= function->first_slot + function->slots.size()) ++function;
    const Word expected = line.slot == function->first_slot
                              ? function->image.entry
                              : function->image.address_of_slot(line.slot - function->first_slot);
    if (line.address == expected) continue;
    // An instruction that is fused into its predecessor may share that one's address.
    if (const std::size_t slot = line.slot - function->first_slot;
        slot != 0 && expected == function->image.address_of_slot(slot + 1) &&
        line.address == function->image.address_of_slot(slot - 1))
      continue;
    Failure failure = broken_rule(Violation::wrong_line_info_address,
                                  std::format("that of slot {} of {} is {:#x}, not {:#x}",
                                              line.loaded_slot, name, line.address, expected));
    failure.divergence.evidence = Divergence::Evidence::line_addresses;
    if (!function->image.code.holds(line.address))
      failure.cause.variety = Qualifier::other_function;
    const Site* writer = jit.innermost(program.log.writer_of(line.kept_at));
    failure.add_blame(writer != nullptr ? writer : jit.start_of("fill_jited_linfo"),
                      "sets that address");
    if (writer != nullptr) failure.cause.sites.insert(*writer);
    return failure;
  }
  return std::nullopt;
}

std::optional<Failure> check_barriers(const CompiledCase& compiled, std::uint16_t number,
                                      const host::HostedJit& jit) {
  const std::uint8_t barrier = jit.features().numbering.slot_for(bpf::form_named("nospec")).opcode;
  for (const host::VerifiedProgram::Function& function :
       compiled.rewritten->verification.programs[number].functions) {
    for (std::size_t slot = 0; slot < function.slots.size(); ++slot) {
      if (function.slots[slot].opcode != barrier) continue;
      std::vector<std::uint32_t> words;
      for (Word pc = function.image.address_of_slot(slot);
           pc < function.image.address_of_slot(slot + 1); pc += 4)
        words.push_back(compiled.code->word_at(pc));
      if (!arm64::stops_speculation(words))
        return broken_rule(
            Violation::invalid_speculation_barrier,
            "the verifier has put it into " + compiled.test_case->programs[number].name);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Failure> check_rewrites(const CompiledCase& compiled, const host::HostedJit& jit) {
  for (std::size_t number = 0; number < compiled.test_case->programs.size(); ++number) {
    const auto program = static_cast<std::uint16_t>(number);
    auto failure = check_lines(compiled, program, jit);
    if (!failure && compiled.test_case->machine.unprivileged &&
        jit.features().has(bpf::kSpectreV1Barrier))
      failure = check_barriers(compiled, program, jit);
    if (failure) return failure;
  }
  return std::nullopt;
}

}  // namespace jitcheck::oracle
