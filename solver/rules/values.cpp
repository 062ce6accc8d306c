// insn/ rules for arithmetic and 64-bit immediates, and the encode/ rules for immediate moves.
#include "arm64/extensions.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/isa/semantics.hpp"
#include "solver/rules/families.hpp"
#include "solver/rules/instruction.hpp"

namespace jitcheck::solver {
namespace {

// Forms that only the verifier makes.
enum class Variant : std::uint8_t { plain, zero_extension, function_address };

class ValueProof : public InstructionProof {
 public:
  ValueProof(const ProofContext& context, Path& path, const bpf::Form* form, Variant variant)
      : InstructionProof(context, path, *form,
                         shape_for(*form, path, context.conventions.features)),
        variant_(variant) {
    if (form_.op == bpf::Op::to_user) place_arena_anywhere();
    // In a program with subprograms, the glue would put a real address there.
    tries_subprogram_ = variant != Variant::function_address;
  }

  bool check() override {
    if (!compile_and_enter({function_with(slots())}))
      throw ClaimViolation(Claim::program_accepted, true);
    if (form_.kind == bpf::Kind::barrier) {
      check_barrier();
      return true;
    }
    Bus no_memory;
    run_to_next(no_memory, form_.is_wide() ? 2 : 1);
    const Condition is_right = equal(after(dst_), expected());
    // A shift that stands for a product is beyond the solver until its factor is known.
    const bool is_product = form_.op == bpf::Op::mul || form_.divides();
    if (is_product && form_.has_imm && !is_right.is_surely(true) && path_.values_of(imm_, 128)) {
      path_.require(equal(after(dst_), bpf::compute(form_, before(dst_), Term(path_.choose(imm_)))),
                    Claim::result_correct);
    } else {
      path_.require(is_right, Claim::result_correct);
    }
    require_others_kept(dst_);
    return true;
  }

 private:
  // A JIT may work r10 out from SP, and a copy of it then depends on the frame.
  static Shape shape_for(const bpf::Form& form, Path& path, const bpf::TreeFeatures& features) {
    if (form.name != "mov64_reg") return Shape::full();
    Shape shape = Shape::with_any_frame(path, features);
    shape.pass_any_arguments(path, features);
    return shape;
  }

  [[nodiscard]] Statement statement() const override {
    return {&form_, dst_, src_, off_, imm_, 0, 0, variant_ == Variant::zero_extension};
  }

  Term expected() {
    if (form_.kind == bpf::Kind::cast)
      return bpf::cast_address<Term>(form_, before(src_), arena_.value_or(Arena{}).user,
                                     bpf::kThisCpuOffset);
    return form_.is_wide() ? imm_ : bpf::compute(form_, before(dst_), source_operand());
  }

  std::vector<Slot> slots() {
    path_.assume(statement().is_valid());
    std::vector<Slot> made = statement().slots(conventions_.features.numbering);
    if (variant_ == Variant::function_address) {
      path_.assume(equal(shift_right(imm_, 48), 0xffff) && equal(zero_extend(imm_, 2), 0));
      made[0].src = bpf::kPseudoFunction;
    }
    return made;
  }

  [[nodiscard]] bool is_faithful(const Model& model) const override {
    return variant_ == Variant::plain && InstructionProof::is_faithful(model);
  }

  Variant variant_;
};

}  // namespace

void add_value_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features) {
  const auto add = [&](const std::string& name, const bpf::Form& form,
                       Variant variant = Variant::plain) {
    rules.push_back(make_rule<ValueProof>(name, &form, variant));
  };
  for (const bpf::Kind kind : {bpf::Kind::alu, bpf::Kind::cast, bpf::Kind::barrier}) {
    for (const bpf::Form* form : bpf::forms_of(kind)) {
      // The verifier makes a plain move of a cast to the kernel's address.
      if (features.has(*form) && form->op != bpf::Op::to_kernel) add("insn/" + form->name, *form);
    }
  }
  add("insn/lddw", bpf::form_named("lddw"));
  add("insn/zext32", bpf::form_named("mov32_reg"), Variant::zero_extension);
  // The JIT's sequences for these are static functions, so they are reached through instructions.
  add("encode/move32", bpf::form_named("mov32_imm"));
  add("encode/move64", bpf::form_named("lddw"));
  add("encode/kernel-address", bpf::form_named("lddw"), Variant::function_address);
}

}  // namespace jitcheck::solver
