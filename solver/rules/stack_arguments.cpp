// insn/ rules for the loads and stores of stack arguments. They must lie where AAPCS64 has them, as
// a kfunc takes them from there.
#include "bpf/case/parser.hpp"
#include "solver/rules/families.hpp"
#include "solver/rules/instruction.hpp"
#include "solver/rules/watch.hpp"

namespace jitcheck::solver {
namespace {

class StackArgumentProof : public InstructionProof {
 public:
  StackArgumentProof(const ProofContext& context, Path& path, const bpf::Form* form)
      : InstructionProof(context, path, *form,
                         shape_for(*form, path, context.conventions.features)),
        loads_(form->kind == bpf::Kind::load_argument) {
    is_subprogram_ = takes_arguments_ = loads_;
    frame_registers_ |= arm64::just(arm64::kFrameRegister) | arm64::just(arm64::kStackPointer);
    const unsigned most = conventions_.features.most_stack_arguments();
    index_ = path.variable("argument", std::bit_width(most));
    path.assume(less_unsigned(index_, loads_ ? most : shape_.outgoing));
    off_ = loads_ ? shift_left(index_ + 1, 3) : Term(0) - shift_left(index_ + 1, 3);
  }

  bool check() override {
    if (!compile_and_enter({function_with({slot()})}))
      throw ClaimViolation(Claim::program_accepted, true);
    check_argument_move(index_);
    return true;
  }

  Witness witness(const ClaimViolation& violation) override {
    Witness found = InstructionProof::witness(violation);
    if (loads_) found.cases = {load_in_subprogram(path_.model())};
    return found;
  }

 private:
  // A load may count from SP, and then depends on all that the prologue pushes.
  static Shape shape_for(const bpf::Form& form, Path& path, const bpf::TreeFeatures& features) {
    Shape shape = form.kind == bpf::Kind::load_argument ? Shape::any(path, features)
                                                        : Shape::with_any_frame(path, features);
    shape.pass_any_arguments(path, features);
    return shape;
  }

  // The subprogram saves the registers that it uses, and then all its other arguments.
  [[nodiscard]] bpf::Case load_in_subprogram(const Model& model) const {
    const unsigned count = conventions_.features.most_stack_arguments();
    std::vector<Word> used{0, 1, 2, 3, 4, 5};
    for (Word reg = 6; reg < bpf::kFramePointer; ++reg) {
      if (model.holds(shape_.uses[reg - 6])) used.push_back(reg);
    }
    std::string text = std::format("-- program main lowered\n{}call inner\nexit\ninner:\n",
                                   stores_of_arguments(count));
    for (const Word reg : used) text += std::format("r{} = {}\n", reg, 100 + reg);
    text += std::format("r{} = *(u64 *)(params +{})\nr0 += r{}\n", model(dst_), model(off_),
                        model(dst_));
    for (const Word reg : used) text += std::format("r0 += r{}\n", reg);
    for (unsigned number = 1; number <= count; ++number)
      text += std::format("r1 = *(u64 *)(params +{})\nr0 += r1\n", number * 8);
    return bpf::parse_case(
        std::format("{}r1 = map[mem][0]\n*(u64 *)(r1 +0) = r0\n{}r0 = 0\nexit\n-- mem 8", text,
                    shape_.assembly(model)));
  }

  // A witness passes numbers of its own, so a bug that needs one exact value may not show in it.
  [[nodiscard]] bool is_faithful(const Model& model) const override {
    return !loads_ && InstructionProof::is_faithful(model);
  }

  bool loads_;
  Term index_;
};

}  // namespace

void add_stack_argument_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features) {
  for (const bpf::Form& form : bpf::all_forms()) {
    if (form.moves_argument() && features.has(form))
      rules.push_back(make_rule<StackArgumentProof>("insn/" + form.name, &form));
  }
}

}  // namespace jitcheck::solver
