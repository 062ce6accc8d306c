// insn/ rules for branches, jumps and exit, at any distance and anywhere in an image.
#include "bpf/isa/semantics.hpp"
#include "solver/rules/families.hpp"
#include "solver/rules/instruction.hpp"

namespace jitcheck::solver {
namespace {

using bpf::form_named;
using bpf::Instruction;

constexpr unsigned kGapBits = 26;  // of words: twice the reach of the longest branch
// A refused program has no code, so its distance is known only to within one instruction's words.
constexpr Word kSlack = 16;
constexpr Word kLongestWitness = 1 << 21;  // in words

enum class Way : std::uint8_t { forward, backward, next };

class JumpProof : public InstructionProof {
 public:
  JumpProof(const ProofContext& context, Path& path, const bpf::Form* form)
      : InstructionProof(context, path, *form, Shape::full()) {
    subject_ = kJump;
  }

  bool check() override {
    choose_layout();
    if (!compile_and_enter({function()}, stretch())) {
      const Word reach = form_.kind == bpf::Kind::branch ? 1 << 18 : 1 << 25;
      path_.require(!less_signed(gap_ + kSlack, reach), Claim::program_accepted);
      return false;
    }
    // The frame/ rules prove an exit that has an epilogue of its own.
    if (form_.kind == bpf::Kind::exit && code_[0].returns_in(first_slot_ + kJump)) return true;
    Bus no_memory;
    const Departure end = run(no_memory, window(kJump), window(kJump).start);
    const bool is_taken = form_.kind != bpf::Kind::branch ||
                          path_.decide(bpf::is_taken(form_, before(dst_), source_operand()));
    path_.require(equal(end.address, address_of_slot(is_taken ? target() : kJump + 1)) &&
                      end.how <= arm64::Branch::direct,
                  is_taken ? Claim::jump_reaches_target : Claim::untaken_jump_falls_through);
    require_others_kept(std::nullopt);
    return true;
  }

 private:
  // The slots: a marker, a backward target, a marker, the jump, a marker, a forward target, a
  // marker. Only one of the two next to the jump is stretched.
  static constexpr std::size_t kJump = 3;

  [[nodiscard]] std::size_t target() const {
    if (form_.kind == bpf::Kind::exit) return kJump + 5;  // the epilogue
    return std::array{kJump + 2, kJump - 2, kJump + 1}[static_cast<std::size_t>(way_)];
  }

  void choose_layout() {
    if (conventions_.markers.size() != 3)
      throw NotUnderstood("the JIT has no move of one word to mark a place with");
    if (form_.kind != bpf::Kind::exit && !path_.decide(path_.flag("forward"))) {
      way_ = path_.decide(path_.flag("backward")) ? Way::backward : Way::next;
    }
    circumstances_ = std::array{"forward", "backward", "next"}[static_cast<std::size_t>(way_)];
    lead_ = path_.variable("words_before", kGapBits, Dependence::stretch);
    // No valid program is longer than the most instructions, all with the longest code.
    path_.assume(between(0, lead_, bpf::kMaxSlots * conventions_.tail_call_words));
    if (way_ == Way::next) return;
    gap_ = path_.variable("words_between", kGapBits, Dependence::stretch);
    if (form_.kind == bpf::Kind::exit) return;
    slots_ = path_.variable("slots_between", 20, Dependence::slot_stretch);
    path_.assume(form_.name == "ja32" ? between(0, slots_, bpf::kMaxSlots)
                                      : between(as_word(-0x8000), distance(), 0x7fff));
    // A JIT may infer from a short offset that the target is near.
    path_.assume(between(0, gap_, shift_left(slots_ + 1, std::countr_zero(kMostWordsForASlot))));
  }

  [[nodiscard]] Term distance() const {
    const Term in_short_program = target() - (kJump + 1);
    return way_ == Way::backward ? in_short_program - slots_ : in_short_program + slots_;
  }

  [[nodiscard]] FunctionSource function() const {
    const auto marker = [&](std::size_t index) {
      return slot_for(conventions_.markers[index].first);
    };
    const Slot plain = slot_for(with_imm(form_named("mov64_imm"), 0, 1));
    Slot jump = slot();
    if (form_.kind != bpf::Kind::exit) (form_.name == "ja32" ? jump.imm : jump.off) = distance();
    const bool goes_back = way_ == Way::backward;
    FunctionSource source = function_with({marker(0), plain, goes_back ? marker(1) : plain, jump,
                                           goes_back ? plain : marker(1), plain, marker(2)});
    const std::size_t first = source.slots.size() - 8;
    source.markers = {{first, conventions_.markers[0].second},
                      {first + (goes_back ? kJump - 1 : kJump + 1), conventions_.markers[1].second},
                      {first + kJump + 3, conventions_.markers[2].second}};
    return source;
  }

  // The last marker evens out the length, on which only the padding at the image's end depends.
  [[nodiscard]] ir::Stretch stretch() const {
    const auto& markers = conventions_.markers;
    return {{{markers[0].second, lead_},
             {markers[1].second, gap_},
             {markers[2].second, (lead_ + gap_) & 1}},
            slots_};
  }

  void prefer_replayable() override {
    prefer_small(lead_);
    prefer_small(gap_);
    // Filler is made of instructions of one word, and of tail calls.
    const Term fewest = shift_right(gap_, 3);
    if (!path_.prefer(equal(slots_, gap_)) &&
        !path_.prefer(between(fewest, slots_ + 4000, gap_ + 4000)))
      prefer_small(slots_);
  }

  [[nodiscard]] bool is_faithful(const Model& model) const override {
    const bool fits = model(gap_) + model(lead_) <= kLongestWitness && model(slots_) <= model(gap_);
    const bool is_reachable = form_.name == "ja32" || form_.kind == bpf::Kind::exit ||
                              filler_slots(model(gap_), model(slots_)) < 0x7ff0;
    return fits && is_reachable && InstructionProof::is_faithful(model);
  }

  // How many tail calls bring `words` words down to about `slots` slots, but to no fewer.
  [[nodiscard]] Word tail_calls_for(Word words, Word slots) const {
    const Word each = conventions_.tail_call_words;
    if (each < 2 || slots >= words) return 0;
    return std::min(words / each, (words - slots) / (each - 1));
  }

  [[nodiscard]] Word filler_slots(Word words, Word slots) const {
    return words - (tail_calls_for(words, slots) * (conventions_.tail_call_words - 1));
  }

  // Never run, unless a jump lands in it.
  void add_filler(std::vector<Instruction>& code, Word words, Word slots) const {
    const Word tail_calls = tail_calls_for(words, slots);
    const Word additions = words - (tail_calls * conventions_.tail_call_words);
    const Instruction addition = with_imm(form_named("add64_imm"), 0, 1);
    code.insert(code.end(), additions / 2, addition);
    code.insert(code.end(), tail_calls, {.form = &form_named("tail_call")});
    code.insert(code.end(), additions - (additions / 2), addition);
  }

  // The two ways from the jump leave different values in r0.
  [[nodiscard]] std::vector<Instruction> witness_body(const Model& model) const override {
    std::vector<Instruction> code;
    if (model(gap_) + model(lead_) > kLongestWitness) return code;
    const auto jump = [&] {
      code.push_back({.form = &form_named(form_.name == "ja32" ? "ja32" : "ja")});
      return code.size() - 1;
    };
    const auto land = [&](std::size_t from) { code[from].target = code.size(); };
    // The case's own first instructions may be fewer than the rule's, so it errs on the long side.
    for (Word left = model(lead_) == 0 ? 0 : model(lead_) + 64; left != 0;) {
      const Word words = std::min<Word>(left, 30'000 * conventions_.tail_call_words / 2);
      const std::size_t over = jump();
      add_filler(code, words, 0);
      land(over);
      left -= words;
    }
    const Word slots = form_.kind == bpf::Kind::exit ? 0 : model(slots_);
    std::size_t to_end = 0;
    if (way_ == Way::backward) {
      const std::size_t to_jump = jump();
      to_end = jump();
      add_filler(code, model(gap_) + 1, slots + 1);
      land(to_jump);
      code.emplace_back(concrete(model)).target = to_end;
    } else {
      const std::size_t tested = code.size();
      code.push_back(concrete(model));
      if (way_ == Way::next) land(tested);
      to_end = jump();
      add_filler(code, model(gap_), slots);
      if (way_ == Way::forward && form_.jumps()) land(tested);
    }
    code.push_back(with_imm(form_named("xor64_imm"), 0, 0x100));
    land(to_end);
    return code;
  }

  Way way_ = Way::forward;
  Term lead_;   // words before the jump and its target
  Term gap_;    // words between them
  Term slots_;  // slots between them
};

class IndirectJumpProof : public InstructionProof {
 public:
  IndirectJumpProof(const ProofContext& context, Path& path)
      : InstructionProof(context, path, form_named("gotox"), Shape::full()) {
    path.assume(!equal(dst_, bpf::kFramePointer));
  }

  bool check() override {
    if (!compile_and_enter({function_with({slot()})}))
      throw ClaimViolation(Claim::program_accepted, true);
    check_indirect_jump();
    return true;
  }

 private:
  [[nodiscard]] std::vector<Instruction> witness_body(const Model& model) const override {
    const auto reg = static_cast<bpf::Register>(model(dst_));
    const Instruction clear = with_imm(form_named("mov64_imm"), reg, 0);
    return {{.form = &form_named("lddw_label"), .dst = reg, .target = 3},
            concrete(model),
            {.form = &form_named("exit")},
            clear};
  }
};

}  // namespace

void add_jump_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features) {
  if (features.has(bpf::kIndirectJumps))
    rules.push_back(make_rule<IndirectJumpProof>("insn/gotox"));
  for (const bpf::Form& form : bpf::all_forms()) {
    if ((form.jumps() || form.kind == bpf::Kind::exit) && features.has(form))
      rules.push_back(make_rule<JumpProof>("insn/" + form.name, &form));
  }
}

}  // namespace jitcheck::solver
