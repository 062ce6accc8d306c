// It takes two steps, as a neighbour that is unknown to all of the JIT would make it fork for every
// form. First only the JIT's looks see an unknown neighbour, and the program has a move there. On
// most paths the code is then the same as without. On the others, the path says which neighbours
// matter, and the JIT compiles each of those for real.
#include "solver/rules/neighbours.hpp"

#include "solver/rules/fusion_cases.hpp"

namespace jitcheck::solver {
namespace {

constexpr std::size_t kFarthestBack = 2, kFarthestAhead = 3;
// A look that leaves more opcodes possible than this has only ruled some out.
constexpr std::size_t kMostFusedOpcodes = 128;
constexpr Word kLongestFusionWitness = 15'000;

// The first is a plain jump forwards.
std::vector<Landing> all_landings(const bpf::TreeFeatures& features, std::size_t slot) {
  std::vector<Landing> landings;
  for (const bpf::Kind kind : {bpf::Kind::jump, bpf::Kind::branch, bpf::Kind::indirect_jump}) {
    for (const bpf::Form* form : bpf::forms_of(kind)) {
      if (features.has(*form))
        landings.insert(landings.end(), {{form, false, slot}, {form, true, slot}});
    }
  }
  return landings;
}

class NeighbourProof : public SequenceProof {
 public:
  NeighbourProof(const ProofContext& context, Path& path, const Statement& subject,
                 const Shape& shape)
      : SequenceProof(context, path, shape, kFarthestBack + 1 + kFarthestAhead + 1) {
    subject_ += kFarthestBack;
    body_.emplace_back(subject).slot = subject_;
  }

  bool check() override {
    if (body_[0].form->jumps()) aim(body_[0], subject_ + 1);
    if (body_[0].form->op == bpf::Op::to_user) arena_.emplace();
    if (!path_.decide(is_valid(body_[0])) || !looks_make_a_difference() || !take_neighbours())
      throw PathCovered();
    choose_landing();
    const ir::Stretch far = goes_far() ? stretch() : ir::Stretch{};
    Compilation compilation = compile_with(view_within_body(), far);
    if (landing_ && have_same_body(compilation, compile_with(show_nothing, far)))
      throw PathCovered();
    if (!enter_or_excuse(std::move(compilation))) return false;
    check_from(landing_ && path_.decide(path_.flag("jump_is_taken")) ? landing_->slot
                                                                     : body_.front().slot);
    return true;
  }

 private:
  struct Neighbour {
    Slot slot;
    std::optional<Statement> jump;  // with its target, once it is known to be one
    bool is_aimed = false;
  };

  static std::optional<Term> show_nothing(const ir::Look& /*look*/) { return Term(0); }

  [[nodiscard]] ir::View view_within_body() const {
    return [this](const ir::Look& look) {
      const Range body{first_slot_ + body_.front().slot, body_.back().end() - body_.front().slot};
      const bool is_landing =
          landing_ &&
          look.seen == first_slot_ + (landing_->is_backward ? body_end_ : kBodyStart - 1);
      return body.holds(look.current) && (body.holds(look.seen) || is_landing)
                 ? std::nullopt
                 : std::optional(Term(0));
    };
  }

  Compilation compile_with(ir::View view, const ir::Stretch& stretch) {
    FunctionSource source = function(stretch);
    source.view = std::move(view);
    return compile_here({source}, stretch);
  }

  // A jump's distance must be a real one, so it is chosen when it is first needed.
  void aim_if_it_jumps(Neighbour& neighbour, std::size_t slot) {
    if (std::exchange(neighbour.is_aimed, true)) return;
    Condition is_branch = false;
    for (const bpf::Form* form : bpf::forms_of(bpf::Kind::branch))
      is_branch = is_branch || equal(neighbour.slot.opcode, form->opcode);
    const bool is_long = path_.decide(equal(neighbour.slot.opcode, bpf::form_named("ja32").opcode));
    if (!is_long &&
        !path_.decide(is_branch || equal(neighbour.slot.opcode, bpf::form_named("ja").opcode)))
      return;
    Statement& jump = neighbour.jump.emplace(
        Statement{.form = &bpf::form_named(is_long ? "ja32" : "ja"), .slot = slot});
    aim(jump, slot + 1);
    (is_long ? neighbour.slot.imm : neighbour.slot.off) = jump.off;
  }

  Neighbour& neighbour_at(std::size_t slot) {
    if (slot + kFarthestBack - subject_ > kFarthestBack + kFarthestAhead)
      throw NotUnderstood("the JIT looks at an instruction {} slots away",
                          as_signed(slot - subject_));
    if (!neighbours_.contains(slot))
      neighbours_[slot] = {any_neighbour(path_, conventions_, as_signed(slot - subject_))};
    return neighbours_[slot];
  }

  bool looks_make_a_difference() {
    const ir::View view = [this](const ir::Look& look) {
      if (look.current != first_slot_ + subject_) return Term(0);
      Neighbour& neighbour = neighbour_at(look.seen - first_slot_);
      if (look.reads_number) aim_if_it_jumps(neighbour, look.seen - first_slot_);
      return neighbour.slot.bytes();
    };
    Compilation seen;
    try {
      seen = compile_with(view, stretch());
    } catch (const ClaimViolation&) {
      return true;  // The neighbour may be an invalid one. If it is not, this shows again.
    }
    // Where a neighbour has lost its code, there is no need to fork for the instruction's own.
    const auto has_no_code = [&](const auto& each) {
      return !seen.functions.empty() &&
             seen.functions[0].words_of(first_slot_ + each.first).size == 0;
    };
    return std::ranges::any_of(neighbours_, has_no_code) ||
           !have_same_body(seen, compile_with(show_nothing, stretch()));
  }

  // Nothing if no valid instruction is like that.
  std::optional<Statement> statement_at(std::size_t slot) {
    const bpf::Numbering& numbering = conventions_.features.numbering;
    Neighbour& neighbour = neighbour_at(slot);
    const Word opcode = path_.choose(neighbour.slot.opcode);
    if (opcode == 0 && slot < subject_)
      throw NotUnderstood("the JIT fuses an instruction with half of a wide one");
    aim_if_it_jumps(neighbour, slot);
    const Slot& found = neighbour.slot;
    const auto register_in = [&](Term number) {
      return select(equal(number, numbering.auxiliary), bpf::kAuxiliary, number);
    };
    for (const bpf::Form* form : conventions_.features.lowered_forms()) {
      if (numbering.slot_for(*form).opcode != opcode) continue;
      Statement made{form,
                     form->has_dst ? register_in(found.dst) : 0,
                     form->has_src ? register_in(found.src) : 0,
                     form->has_off() ? found.off : 0,
                     form->has_imm ? found.imm : 0,
                     slot};
      if (neighbour.jump)
        std::tie(made.off, made.target) = std::pair(neighbour.jump->off, neighbour.jump->target);
      if (form->is_wide())
        made.imm =
            zero_extend(found.imm, 32) |
            shift_left(any_neighbour(path_, conventions_, as_signed(slot + 1 - subject_)).imm, 32);
      made.is_zero_extension = form->name == "mov32_reg" && path_.decide(equal(found.imm, 1));
      if (!path_.decide(equal(made.slots(numbering)[0].bytes(), found.bytes()))) continue;
      if (!is_plain(*form))
        throw NotUnderstood("the JIT fuses {} with {}", body_[0].form->name, form->name);
      if (form->op == bpf::Op::to_user) arena_.emplace();
      return path_.decide(is_valid(made)) ? std::optional(made) : std::nullopt;
    }
    return std::nullopt;
  }

  // False if one of them cannot be valid.
  bool take_neighbours() {
    std::set<std::size_t> fused;
    for (const auto& [slot, neighbour] : neighbours_) {
      if (path_.values_of(neighbour.slot.opcode, kMostFusedOpcodes)) fused.insert(slot);
    }
    const bool takes_all = fused.empty();
    for (const auto& [slot, neighbour] : neighbours_) {
      if (takes_all) fused.insert(slot);
    }
    fused.insert(subject_);
    std::vector<Statement> body;
    for (std::size_t slot = *fused.begin(); slot <= *fused.rbegin(); slot = body.back().end()) {
      const std::optional<Statement> next = slot == subject_ ? body_[0] : statement_at(slot);
      if (!next || (slot < subject_ && next->end() > subject_)) return false;
      body.push_back(*next);
    }
    for (const Statement& each : body) {
      const auto is_inside = [&](const Statement& other) {
        return each.form->jumps() && other.slot < each.target && each.target < other.end();
      };
      if (std::ranges::any_of(body, is_inside)) return false;
      circumstances_ += " " + each.form->name;
    }
    body_ = std::move(body);
    return true;
  }

  // One landing for each code that any landing gives. They are told apart on one example.
  std::vector<std::size_t> distinct_landings(const std::vector<Landing>& all) {
    const Model model = path_.model();
    const std::vector<Statement> unknown = body_;
    const Shape unknown_shape = std::exchange(shape_, Shape::full());
    shape_.depth = conventions_.features.most_stack();
    shape_.outgoing = conventions_.features.most_stack_arguments();
    for (Statement& each : body_) {
      each = {each.form,       model(each.dst),
              model(each.src), each.form->jumps() ? path_.value_at_zero(each.off) : model(each.off),
              model(each.imm), each.slot,
              each.target,     each.is_zero_extension};
    }
    std::set<std::vector<Word>> codes;
    std::vector<std::size_t> distinct;
    for (std::size_t index = 0; index < all.size(); ++index) {
      landing_ = all[index];
      if (codes.insert(sample_code()).second) distinct.push_back(index);
    }
    body_ = unknown;
    shape_ = unknown_shape;
    return distinct;
  }

  // The top bits of the body's words, which leave out the distances of jumps, and where each
  // starts.
  std::vector<Word> sample_code() try {
    std::vector<Word> sample;
    for (const Code& code : compile_with(view_within_body(), {}).functions) {
      for (const Statement& each : body_) {
        const Range words = code.words_of(first_slot_ + each.slot, each.end() - each.slot);
        sample.push_back(words.size);
        for (const Term& word : std::span(code.words).subspan(words.start, words.size))
          sample.push_back(path_.value_at_zero(word) >>
                           (goes_far() || each.form->jumps() ? 24 : 0));
      }
    }
    return sample;
  } catch (const ClaimViolation&) {
    return {};
  }

  void choose_landing() {
    for (const Statement& each : std::span(body_).subspan(1)) {
      if (!path_.decide(path_.flag(std::format("jump_lands_at{}", each.slot)))) continue;
      const std::vector<Landing> all = all_landings(conventions_.features, each.slot);
      const std::string key = std::format("{} {}", each.slot, circumstances_);
      if (!context_.landings.contains(key)) context_.landings[key] = distinct_landings(all);
      const std::vector<std::size_t>& distinct = context_.landings[key];
      std::size_t choice = 0;
      while (choice + 1 < distinct.size() &&
             path_.decide(path_.flag(std::format("other_jump{}", choice))))
        ++choice;
      landing_ = all[distinct[choice]];
      circumstances_ += " under " + landing_->form->name;
      return;
    }
  }

  // Nothing if the function does not use r10.
  [[nodiscard]] std::optional<Word> frame_pointer(const Model& model) const {
    for (const RegisterFile::Cell& cell : registers_.cells()) {
      if (model(cell.number) == conventions_.holder(bpf::kFramePointer)) return model(cell.initial);
    }
    return std::nullopt;
  }

  void prepare_witness(const Model& model, std::map<unsigned, Word>& values,
                       bpf::Case& test_case) const override {
    bpf::Bytes& memory = test_case.regions[0].bytes;
    memory.resize(kWitnessMemory.end() - bpf::region_address(0));
    std::vector<bpf::Instruction>& code = test_case.programs[0].functions[0].code;
    const Word top = frame_pointer(model).value_or(0);
    // Through a copy of r10, which leaves the frame's bottom as it is.
    if (top != 0) code.push_back(bpf::copy_of(1, bpf::kFramePointer));
    for (const SharedMemory::Byte& byte :
         sequence_ ? sequence_->memory().bytes() : std::vector<SharedMemory::Byte>{}) {
      const Word address = model(sequence_->memory().address_of(byte.place));
      if (kWitnessMemory.holds(address))
        memory[address - bpf::region_address(0)] = model(byte.value);
      if (Range{top - model(shape_.depth), model(shape_.depth)}.holds(address))
        code.push_back({&bpf::form_named("stb"), 1, 0, static_cast<std::int16_t>(address - top),
                        as_signed(model(byte.value))});
    }
    for (const Statement& each : body_) {
      // With no code there has been no run, so nothing has given a base its value.
      if (!sequence_ && each.form->accesses_memory() && model(each.base()) != bpf::kFramePointer)
        values[model(each.base())] =
            kWitnessMemory.start + (kWitnessMemory.size / 2) - model(each.off);
    }
    values.try_emplace(bpf::kAuxiliary, 0);
    values_ = values;
  }

  [[nodiscard]] std::vector<bpf::Instruction> witness_body(const Model& model) const override {
    // The case's own jumps have other distances, so it errs on the long side.
    const Word gap =
        model(gap_) == 0 || !goes_far() ? 0 : std::min(model(gap_), kLongestFusionWitness) + 16;
    return fusion_code({body_, landing_, landing_ && entry_ == landing_->slot, gap, values_},
                       model);
  }

  [[nodiscard]] bool is_faithful(const Model& model) const override {
    const auto can_be_written = [&](const Statement& each) {
      const bool uses_frame_as_number =
          model(each.form->kind == bpf::Kind::load ? 0 : each.src) == bpf::kFramePointer ||
          (each.form->jumps() && model(each.dst) == bpf::kFramePointer);
      return !each.is_zero_extension && !uses_frame_as_number &&
             !model.holds(each.names(bpf::kAuxiliary));
    };
    const auto is_in_case = [&](const MemorySide::Access& access) {
      const Word address = model(sequence_->memory().address_of(access.place));
      return kWitnessMemory.holds(address, access.size) ||
             frame_pointer(model).value_or(0) - address <= model(shape_.depth);
    };
    return sequence_ && std::ranges::all_of(body_, can_be_written) &&
           std::ranges::all_of(sequence_->source().memory.accesses(), is_in_case) &&
           (!goes_far() || model(gap_) == 0);
  }

  std::map<std::size_t, Neighbour> neighbours_;  // by slot
  mutable std::map<unsigned, Word> values_;      // of the witness that is being made
};

}  // namespace

Slot any_neighbour(Path& path, const Conventions& conventions, std::int64_t distance) {
  const auto any = [&](const char* name, unsigned bits) {
    return path.variable(
        std::format("{}_{}{}", name, distance < 0 ? "before" : "after", std::abs(distance)), bits);
  };
  const Slot slot{any("opcode", 8), any("dst", 4), any("src", 4), sign_extend(any("off", 16), 16),
                  sign_extend(any("imm", 32), 32)};
  for (const Term& reg : {slot.dst, slot.src})
    path.assume(between(0, reg, conventions.features.numbering.auxiliary));
  return slot;
}

std::unique_ptr<Proof> neighbour_proof(const ProofContext& context, Path& path,
                                       const Statement& subject, const Shape& shape) {
  return std::make_unique<NeighbourProof>(context, path, subject, shape);
}

}  // namespace jitcheck::solver
