#include "solver/rules/short_program.hpp"

#include "solver/pieces/replay.hpp"

namespace jitcheck::solver {

SequenceProof::SequenceProof(const ProofContext& context, Path& path, Shape shape, std::size_t room)
    : InstructionProof(context, path, Statement{&bpf::form_named("exit")}, shape),
      body_end_(kBodyStart + room) {
  subject_ = kBodyStart;
}

ir::Stretch SequenceProof::stretch() {
  if (conventions_.markers.size() < 2)
    throw NotUnderstood("the JIT has no move of one word to mark a place with");
  if (gap_ == 0) {
    gap_ = path_.variable("words_passed", 26, Dependence::stretch);
    slots_ = path_.variable("slots_passed", 20, Dependence::slot_stretch);
    path_.assume(between(0, slots_, bpf::kMaxSlots));
    path_.assume(between(0, gap_, shift_left(slots_, std::countr_zero(kMostWordsForASlot))));
  }
  return {{{conventions_.markers[0].second, gap_}, {conventions_.markers[1].second, gap_}}, slots_};
}

void SequenceProof::aim(Statement& jump, std::size_t earliest) {
  const auto chooses = [&](const std::string& way) {
    return path_.decide(path_.flag(std::format("jump{}_{}", jump.slot, way)));
  };
  if (chooses("is_near")) {
    jump.target = earliest;
    while (jump.target < body_end_ && chooses(std::format("passes{}", jump.target))) ++jump.target;
    jump.off = jump.target - jump.end();
    return;
  }
  stretch();
  jump.target = chooses("goes_back") ? 0 : forward_target();
  const Term in_short_program = jump.target - jump.end();
  jump.off = jump.target == 0 ? in_short_program - slots_ : in_short_program + slots_;
  if (jump.form->name != "ja32") path_.assume(between(as_word(-0x8000), jump.off, 0x7fff));
}

Condition SequenceProof::is_valid(const Statement& statement) const {
  if (!statement.form->accesses_memory()) return statement.is_valid();
  return statement.is_valid() &&
         (!equal(statement.base(), bpf::kFramePointer) ||
          between(Term(0) - shape_.depth, statement.off, Term(0) - statement.form->size));
}

bool SequenceProof::goes_far() const {
  return std::ranges::any_of(body_, [&](const Statement& each) {
    return each.form->jumps() && (each.target == 0 || each.target == forward_target());
  });
}

FunctionSource SequenceProof::function(const ir::Stretch& stretch) const {
  const bpf::Numbering& numbering = conventions_.features.numbering;
  std::vector<Slot> slots(forward_target() + 1,
                          slot_for(with_imm(bpf::form_named("mov64_imm"), 0, 1)));
  for (const Statement& each : body_) std::ranges::copy(each.slots(numbering), &slots[each.slot]);
  if (landing_) {
    const std::size_t from = landing_->is_backward ? body_end_ : kBodyStart - 1;
    slots[from] =
        Statement{.form = landing_->form, .off = landing_->slot - (from + 1)}.slots(numbering)[0];
  }
  FunctionSource source = function_with(slots);
  if (landing_ && !landing_->form->jumps())
    source.indirect_targets = {static_cast<std::uint32_t>(first_slot_ + landing_->slot)};
  for (std::size_t marker = 0; marker < stretch.words_after_marker.size(); ++marker) {
    const std::size_t slot = first_slot_ + (marker == 0 ? 1 : body_end_ + 1);
    source.slots[slot] = slot_for(conventions_.markers[marker].first);
    source.markers[slot] = conventions_.markers[marker].second;
  }
  return source;
}

bool SequenceProof::enter_or_excuse(Compilation compilation) {
  if (enter(std::move(compilation))) return true;
  const bool has_branch = std::ranges::any_of(
      body_, [](const Statement& each) { return each.form->kind == bpf::Kind::branch; });
  // A refused program has no code, so its distance is known only to within the body's words.
  const Word slack = (body_end_ - kBodyStart + 2) * 16;
  path_.require(goes_far() && !less_signed(gap_ + slack, has_branch ? 1 << 18 : 1 << 25),
                Claim::program_accepted);
  return false;
}

Leeway SequenceProof::leeway() const {
  Leeway made{0, false};
  for (const Statement& each : body_)
    made.keeps_auxiliary = made.keeps_auxiliary || each.names(bpf::kAuxiliary);
  return made;
}

void SequenceProof::check_from(std::size_t slot) {
  entry_ = slot;
  Sequence& sequence = sequence_.emplace(path_, relation_, body_, slot, Sequence::Against::code,
                                         arena_.value_or(Arena{}));
  sequence.require_of_code(code_[0], body_words(), address_of_slot(sequence.source().exit),
                           leeway());
}

void SequenceProof::prefer_replayable() {
  for (const Statement& each : body_) {
    path_.prefer(!each.names(bpf::kAuxiliary));
    for (const Term& reg : {each.src, each.dst}) path_.prefer(!equal(reg, bpf::kFramePointer));
  }
  if (sequence_) prefer_accesses_in(kWitnessMemory, *sequence_, path_);
  path_.prefer(equal(gap_, slots_));
  prefer_small(gap_);
  for (const Statement& each : body_) {
    prefer_small(each.imm);
    prefer_small(each.off);
  }
}

}  // namespace jitcheck::solver
