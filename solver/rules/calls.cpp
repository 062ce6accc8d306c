// insn/ rules for calls of helpers and subprograms, from an image at any kernel address.
#include <algorithm>

#include "bpf/case/environment.hpp"
#include "bpf/case/parser.hpp"
#include "bpf/case/stack_arguments.hpp"
#include "solver/rules/calling.hpp"
#include "solver/rules/families.hpp"

namespace jitcheck::solver {
namespace {

using arm64::just;
using arm64::kLinkRegister;
using bpf::form_named;

constexpr std::uint32_t kWitnessHelper = 7;

class CallProof : public CallingProof {
 public:
  // `inlined` is the id of a helper that the JIT inlines, or zero.
  CallProof(const ProofContext& context, Path& path, const bpf::Form* form, std::uint32_t inlined)
      : CallingProof(context, path, *form), inlined_(inlined) {}

  bool check() override {
    if (!compile_call()) throw ClaimViolation(Claim::program_accepted, true);
    if (inlined_ != 0) {
      check_inlined_helper(inlined_);
    } else {
      const Term result = run_call(target());
      path_.require(equal(after(0), result), Claim::call_result_in_r0);
    }
    require_saved_registers_kept(inlined_ != 0 ? 0 : just(kLinkRegister));
    return true;
  }

  Witness witness(const ClaimViolation& violation) override {
    path_.prefer(between(as_word(-(1 << 30)), distance_, 1 << 30));
    Witness found = InstructionProof::witness(violation);
    const Model model = path_.model();
    if (inlined_ == 0) add_placed_helpers(found, model);
    for (bpf::Case test_case : std::vector(found.cases)) {
      test_case.machine.far_images = true;
      found.cases.push_back(std::move(test_case));
    }
    return found;
  }

 private:
  // Calls of a helper at the counterexample's distance, and at the low half of its address. The JIT
  // emits calls of subprograms in the same way.
  void add_placed_helpers(Witness& found, const Model& model) const {
    bpf::Case test_case = found.cases.front();
    std::vector<bpf::Instruction>& code = test_case.programs[0].functions[0].code;
    const auto call = std::ranges::find(code, &form_, &bpf::Instruction::form);
    *call = with_imm(form_named("call_helper"), 0, kWitnessHelper);
    test_case.kfuncs.clear();
    const oracle::CompiledCase compiled = context_.oracle.prepare(test_case);
    if (!compiled.code) return;
    const Word pc =
        compiled.code->code_of({0, 0, static_cast<std::uint32_t>(call - code.begin())}).start;
    const Word same_low_half =
        bpf::kCallBase + jitcheck::sign_extend(model(target_) - bpf::kCallBase, 32);
    for (const Word address : {pc + model(distance_), same_low_half}) {
      test_case.helpers[kWitnessHelper].address = address;
      if (bpf::can_hold_helper(address) && !compiled.code->span().holds(address))
        found.cases.push_back(test_case);
    }
  }

  // A refused program has no code, so the places come from the same program, unshifted.
  void locate(std::vector<FunctionSource> functions, const ir::Stretch& stretch) {
    const std::size_t slot = functions[0].slots.size() - 2;
    if (form_.kind == bpf::Kind::helper_call)
      functions[0].slots[slot].imm = bpf::kFirstHelperDistance;
    for (Kfunc& kfunc : functions[0].kfuncs) kfunc.imm = bpf::kFirstHelperDistance;
    const std::vector<Code> plain = compile(context_.jit, path_, functions).functions;
    if (plain.empty()) return;
    target_ = plain.size() == 1 ? imm_ + bpf::kCallBase
                                : plain[1].address_of(plain[1].entry) + stretch.image_shifts[1];
    // The timer of may_goto has a convention of its own.
    if (conventions_.features.has(bpf::kTimedMayGoto))
      path_.assume(!equal(target_, bpf::helper_address(bpf::kTimedMayGotoId)));
    distance_ = target_ - (plain[0].address_of(plain[0].starts[slot]) + stretch.image_shifts[0]);
  }

  // From where the executor puts an image, to anywhere but the last 16 MiB, which hold no code.
  Term any_shift(const char* name) {
    const Term shift =
        shift_left(sign_extend(path_.variable(name, 47, Dependence::stretch), 47), 2);
    path_.assume(between(0xffff'0000'0000'0000, shift + ir::kFirstObject, as_word(-(1 << 30))));
    return shift;
  }

  bool compile_call() {
    Slot call = slot();
    ir::Stretch stretch{.image_shifts = {any_shift("image_shift")}};
    if (form_.kind == bpf::Kind::local_call) {
      call = {call.opcode, 0, bpf::kPseudoCall, 1, 1};
      stretch.image_shifts.push_back(any_shift("callee_shift"));
    } else if (inlined_ != 0) {
      call.imm = imm_ = inlined_;
    } else {
      // No helper lies so near the call base that its distance could be taken for an id.
      path_.assume(equal(imm_ & 3, 0) && !between(0, imm_, bpf::kMaxHelperId));
    }
    std::vector<FunctionSource> functions{function_with({call})};
    if (form_.kind == bpf::Kind::local_call)
      functions.emplace_back(function_with({})).incoming_arguments = stack_arguments();
    const unsigned count = bpf::kRegisterArguments + stack_arguments();
    if (form_.calls_kfunc()) functions[0].kfuncs = {{imm_, {}, std::vector<CType>(count), count}};
    locate(functions, stretch);
    return compile_and_enter(functions, stretch);
  }

  [[nodiscard]] Term target() const {
    return form_.kind == bpf::Kind::local_call ? code_[1].address_of(code_[1].entry)
                                               : imm_ + bpf::kCallBase;
  }

  // The callee of the rule takes as many as any can.
  [[nodiscard]] unsigned stack_arguments() const {
    return form_.kind == bpf::Kind::local_call || form_.calls_kfunc()
               ? conventions_.features.most_stack_arguments()
               : 0;
  }

  void check_arguments() override {
    const unsigned count =
        std::min(bpf::kRegisterArguments + stack_arguments(), arm64::kArgumentRegisters);
    for (unsigned index = 0; index < count; ++index)
      path_.require(equal(registers_.get(index), argument(index)),
                    index < bpf::kRegisterArguments ? Claim::register_arguments_passed
                                                    : Claim::stack_arguments_passed);
  }

  void prepare_witness(const Model& /*model*/, std::map<unsigned, Word>& /*values*/,
                       bpf::Case& test_case) const override {
    if (form_.calls_kfunc() && stack_arguments() != 0)
      test_case.kfuncs[kWitnessHelper].arguments.resize(bpf::kRegisterArguments +
                                                        stack_arguments());
    if (form_.kind != bpf::Kind::local_call) return;
    bpf::Function callee =
        bpf::parse_case("-- asm\nr0 = r1\nr0 += r2\nr0 ^= r3\nr0 += r4\nr0 ^= r5\nexit")
            .programs[0]
            .functions[0];
    // Where the case stores none, it would load undefined values.
    const bool stores_any = test_case.programs[0].has(bpf::Kind::store_argument);
    for (unsigned index = 0; stores_any && index < stack_arguments(); ++index)
      callee.code.insert(callee.code.end() - 1,
                         {bpf::load_argument(1, index), with_src(form_named("add64_reg"), 0, 1)});
    test_case.programs[0].functions.push_back(callee);
  }

  [[nodiscard]] std::vector<bpf::Instruction> witness_body(const Model& /*model*/) const override {
    if (form_.kind == bpf::Kind::local_call) return {{.form = &form_, .target = 1}};
    return {with_imm(form_, 0, inlined_ != 0 ? inlined_ : kWitnessHelper)};
  }

  // A case can have any distance up to 2 GiB, but not every address.
  [[nodiscard]] bool is_faithful(const Model& /*model*/) const override { return inlined_ != 0; }

  std::uint32_t inlined_;
  Term target_;
  Term distance_;  // from the start of the call's code
};

}  // namespace

void add_call_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features) {
  const bpf::Form& helper = form_named("call_helper");
  rules.push_back(make_rule<CallProof>("insn/call_helper", &helper, 0U));
  if (features.has(bpf::kKfuncs))
    rules.push_back(make_rule<CallProof>("insn/call_kfunc", &form_named("call_kfunc"), 0U));
  rules.push_back(make_rule<CallProof>("insn/call_local", &form_named("call_local"), 0U));
  for (std::uint32_t id = 0; id <= bpf::kMaxHelperId; ++id) {
    if (features.inlined_helpers[id])
      rules.push_back(make_rule<CallProof>(std::format("insn/call_helper/{}", id), &helper, id));
  }
}

}  // namespace jitcheck::solver
