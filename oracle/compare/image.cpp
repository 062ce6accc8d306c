#include "oracle/compare/image.hpp"

#include <set>

#include "arm64/disassembly.hpp"
#include "arm64/extensions.hpp"

namespace jitcheck::oracle {
namespace {

using arm64::Branch;
using arm64::Outcome;

// x9 to x17 hold neither an argument nor anything that the caller keeps.
constexpr arm64::RegisterSet kTemporaries = mask_of(arm64::kFirstCalleeSaved) & ~mask_of(9);

class ImageCheck {
 public:
  ImageCheck(const bpf::Case& test_case, const emulator::CodeMap& code, const host::HostedJit& jit,
             bpf::Location at)
      : subject_(test_case), code_(code), jit_(jit), at_(at), image_(code.image_of(at)) {}

  std::optional<Divergence> run() && {
    if (image_.code.size == 0) return std::nullopt;  // the verifier has removed it
    check_ways_in();
    if (jit_.features().has(bpf::kPatchableEntry)) check_patchable_entry();
    for (Word pc = image_.entry; pc < image_.code.end() && !found_; pc += 4) {
      if (!literals_.contains(pc)) check_word(pc);
    }
    if (jit_.features().has(bpf::kSpectreV1Barrier)) check_barriers();
    return std::move(found_);
  }

 private:
  void require(bool holds, Word pc, Violation rule, FindingKind kind = FindingKind::illegal_code,
               Divergence::Evidence evidence = Divergence::Evidence::run) {
    if (holds || found_) return;
    found_ = {kind, Divergence::Symptom::word, rule,
              std::format("{}: '{}', at +{} in the image of {}", rule,
                          arm64::disassemble(code_.word_at(pc)), pc - image_.code.start,
                          subject_.programs[at_.program].name)};
    found_->pc = pc;
    found_->evidence = evidence;
  }

  void check_ways_in() {
    const bpf::Program& program = subject_.programs[at_.program];
    const bool is_main = at_.function == 0;
    const bool is_callback = !is_main && (program.functions[at_.function].is_exception_callback ||
                                          program.has([&](const bpf::Instruction& each) {
                                            return each.kind() == bpf::Kind::load_function &&
                                                   each.target == at_.function;
                                          }));
    if (!is_main && !is_callback) return;
    const std::uint32_t first = code_.word_at(image_.entry);
    if (code_.has(bpf::kBti)) {
      require(is_landing_pad(first, Branch::indirect_call, 0), image_.entry,
              Violation::entry_without_call_bti);
      // A program that replaces a function is reached through that function's PLT.
      require(!is_main || !jit_.features().has(bpf::kPatchableEntry) ||
                  is_landing_pad(first, Branch::indirect, 0),
              image_.entry, Violation::entry_without_jump_bti);
    }
    if (!code_.has(bpf::kKcfi)) return;
    require(code_.word_at(image_.entry - 4) ==
                (is_main ? jit_.facts().program_hash : jit_.facts().callback_hash),
            std::max(image_.code.start, image_.entry - 4), Violation::entry_without_kcfi,
            FindingKind::abi);
  }

  // A call is patched over a NOP, with the stack as the caller left it and the return address
  // aside.
  void check_patchable_entry() {
    Word pc = image_.entry;
    for (; pc < code_.code_of(at_).start && code_.word_at(pc) != arm64::kNop; pc += 4) {
      const arm64::Effects& effects = code_.effects_at(pc);
      if ((effects.writes & ~kTemporaries) != 0) break;
      return_address_copy_ &= ~effects.writes;
      if (effects.reads == arm64::just(arm64::kLinkRegister) && arm64::is_move(code_.word_at(pc)))
        return_address_copy_ |= effects.writes;
    }
    require(code_.word_at(pc) == arm64::kNop && return_address_copy_ != 0, pc,
            Violation::entry_not_patchable, FindingKind::abi);
  }

  void check_barriers() {
    const auto& code = subject_.programs[at_.program].functions[at_.function].code;
    for (bpf::Location at = at_; at.index < code.size() && !found_; ++at.index) {
      if (code[at.index].kind() != bpf::Kind::barrier) continue;
      const Range range = code_.code_of(at);
      std::vector<std::uint32_t> words;
      for (Word pc = range.start; pc < range.end(); pc += 4) words.push_back(code_.word_at(pc));
      require(arm64::stops_speculation(words), range.start, Violation::invalid_speculation_barrier,
              FindingKind::abi);
      if (found_) found_->is_anywhere = words.empty();
    }
  }

  [[nodiscard]] bool has_extension(arm64::Extension extension) const {
    const bpf::Machine& machine = subject_.machine;
    if (extension == arm64::Extension::lrcpc) return machine.rcpc >= bpf::Rcpc::lrcpc;
    if (extension == arm64::Extension::lrcpc2) return machine.rcpc >= bpf::Rcpc::lrcpc2;
    return extension == arm64::Extension::none || machine.other_capabilities;
  }

  void check_word(Word pc) {
    const std::uint32_t word = code_.word_at(pc);
    const arm64::Effects& effects = code_.effects_at(pc);
    const bool is_udf = word >> 16 == 0;
    const bool is_undefined = effects.outcome == Outcome::undefined || is_udf ||
                              (word == arm64::kSpeculationBarrier && !subject_.machine.sb) ||
                              (effects.outcome == Outcome::unknown && !arm64::is_instruction(word));
    require(!is_undefined, pc, Violation::undefined_instruction);
    require(has_extension(arm64::extension_of(word)), pc, Violation::missing_cpu_feature);
    require(effects.outcome != Outcome::unpredictable, pc, Violation::unpredictable_instruction);
    require(effects.outcome != Outcome::reserved, pc, Violation::reserved_option);
    if (found_) found_->is_word_illegal = true;
    require(jit_.memory().is_flushed(pc), pc, Violation::icache_not_flushed, FindingKind::abi);
    if (!effects.loads || effects.address_reads != 0) return;
    const Word literal = pc + (sign_extend(field(word, 5, 19), 19) * 4);
    literals_.insert({literal, literal + (field(word, 30, 2) == 1 ? 4 : 0)});
    if (code_.effects_at(pc + 4).branch == Branch::indirect) check_plt(pc, literal);
  }

  // Its target is patched while other CPUs run it.
  void check_plt(Word pc, Word literal) {
    const host::Memory& memory = jit_.memory();
    const arm64::RegisterSet loaded = code_.effects_at(pc).writes;
    require(code_.effects_at(pc + 4).reads == loaded &&
                (loaded & kTemporaries & ~return_address_copy_) != 0,
            pc, Violation::plt_clobbers_register, FindingKind::abi);
    require(literal % sizeof(Word) == 0, pc, Violation::plt_target_misaligned, FindingKind::abi,
            Divergence::Evidence::image_address);
    const bool is_in_image = memory.allocation_holding(pc).holds(literal, sizeof(Word));
    const Word target =
        is_in_image ? memory.word_at(literal) | (Word{memory.word_at(literal + 4)} << 32) : 0;
    require(host::kMissingSymbols.holds(target) || bpf::kHelperArea.holds(target), pc,
            Violation::plt_target_invalid, FindingKind::abi);
  }

  const bpf::Case& subject_;
  const emulator::CodeMap& code_;
  const host::HostedJit& jit_;
  bpf::Location at_;
  const host::Image& image_;
  std::set<Word> literals_;
  arm64::RegisterSet return_address_copy_ = 0;
  std::optional<Divergence> found_;
};

}  // namespace

std::optional<Divergence> check_images(const bpf::Case& test_case, const emulator::CodeMap& code,
                                       const host::HostedJit& jit) {
  for (std::size_t program = 0; program < test_case.programs.size(); ++program) {
    for (std::size_t function = 0; function < test_case.programs[program].functions.size();
         ++function) {
      const bpf::Location at{static_cast<std::uint16_t>(program),
                             static_cast<std::uint16_t>(function)};
      if (auto found = ImageCheck(test_case, code, jit, at).run()) return found;
    }
  }
  return std::nullopt;
}

Failure blame_image(const Divergence& flaw, const emulator::CodeMap& code,
                    const host::HostedJit& jit) {
  Failure failure{flaw, "", {flaw.rule}};
  if (const emulator::Origin* origin = code.body_origin_of(flaw.pc)) failure.culprit = origin->at;
  // A word with no operands is the fault of its encoder, whichever line asks for it.
  const bool is_fixed_word = code.effects_at(flaw.pc).outcome == Outcome::reserved;
  if (is_fixed_word)
    failure.cause.detail =
        Message(Qualifier::fixed_encoding, arm64::disassemble(code.word_at(flaw.pc)));
  if (const Site* site = jit.emitter_of(flaw.pc)) {
    // Nor is a missing flush the fault of the first word that it misses.
    if (!is_fixed_word && !flaw.is_anywhere && jit.memory().is_flushed(flaw.pc))
      failure.cause.sites.insert(*site);
    failure.blames.push_back(
        {"shows it", *site, code.word_at(flaw.pc), flaw.pc, jit.callers_of_emitter(flaw.pc)});
  }
  return failure;
}

}  // namespace jitcheck::oracle
