#include "oracle/compare/blinding.hpp"

#include "bpf/case/printer.hpp"

namespace jitcheck::oracle {
namespace {

bool is_distinctive(Word constant) {
  const auto is_plain = [](Word half) { return half == 0 || half == mask_of(16); };
  return !is_plain(field(constant, 0, 16)) && !is_plain(field(constant, 16, 16));
}

// The MOVZ, MOVN or MOVK that leaves these 32 bits in either half of a register.
std::optional<Word> word_completing(Word constant, Range words, const emulator::CodeMap& code) {
  constexpr unsigned kMovn = 0, kMovk = 3;
  std::array<Word, 32> registers{};
  for (Word pc = words.start; pc < words.end(); pc += 4) {
    const std::uint32_t word = code.word_at(pc);
    if (!arm64::is_move_wide(word)) continue;
    const Word shift = field(word, 21, 2) * 16, bits = field(word, 5, 16) << shift,
               operation = field(word, 29, 2);
    Word& value = registers[field(word, 0, 5)];
    value = operation == kMovk ? (value & ~(mask_of(16) << shift)) | bits
                               : (operation == kMovn ? ~bits : bits);
    if (zero_extend(value, 32) == constant || value >> 32 == constant) return pc;
  }
  return std::nullopt;
}

Failure unblinded(const bpf::Case& test_case, bpf::Location at, Word constant, Word pc,
                  const emulator::CodeMap& code, const host::HostedJit& jit) {
  const bpf::Form& form = *instruction_at(test_case, at).form;
  Failure failure{
      .divergence = {.kind = FindingKind::abi,
                     .symptom = Divergence::Symptom::word,
                     .rule = Violation::unblinded_constant,
                     .message = std::format("{}: {}: its code holds {:#x}", describe(test_case, at),
                                            Violation::unblinded_constant, constant),
                     .pc = pc},
      .cause = {Violation::unblinded_constant,
                {},
                form.accesses_memory()
                    ? Message(Qualifier::store_to_space, static_cast<int>(form.space))
                    : Message::make_verbatim(form.name.substr(0, form.name.find_first_of("36")))},
      .culprit = at};
  if (const Site* site = jit.start_of("blind_insn"))
    failure.blames.push_back({"is where the function that should blind it starts", *site});
  if (const Site* site = jit.emitter_of(pc))
    failure.blames.push_back(
        {"puts it into the image", *site, code.word_at(pc), pc, jit.callers_of_emitter(pc)});
  return failure;
}

}  // namespace

std::optional<Failure> check_blinding(const bpf::Case& test_case, const emulator::CodeMap& code,
                                      const host::HostedJit& jit) {
  std::optional<Failure> found;
  if (!test_case.machine.blinding) return found;
  for_each_instruction(test_case, [&](const bpf::Instruction& each, bpf::Location at) {
    // Blinding goes through r11, so it must leave alone what the verifier does with that.
    if (found || !each.form->has_imm || each.form->calls() ||
        each.kind() == bpf::Kind::load_region || each.dst == bpf::kAuxiliary)
      return;
    for (const Word constant :
         {zero_extend(each.imm, 32), each.form->is_wide() ? as_word(each.imm) >> 32 : 0}) {
      const auto pc = is_distinctive(constant) ? word_completing(constant, code.code_of(at), code)
                                               : std::nullopt;
      if (pc) found = unblinded(test_case, at, constant, *pc, code, jit);
    }
  });
  return found;
}

}  // namespace jitcheck::oracle
