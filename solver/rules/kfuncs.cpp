// insn/ rules for calls of kfuncs with any prototype. A JIT that looks at each argument would fork
// for each, so one argument at any position has a type of its own, and all others share one.
#include "bpf/case/environment.hpp"
#include "solver/rules/calling.hpp"
#include "solver/rules/families.hpp"

namespace jitcheck::solver {
namespace {

constexpr std::uint32_t kWitnessedKfunc = 201;

CType choose_between(Condition first, const CType& one, const CType& other) {
  const auto either = [&](Condition left, Condition right) {
    return Condition::from_bit(select(first, left.bit(), right.bit()));
  };
  return {select(first, one.size, other.size), either(one.is_signed, other.is_signed),
          either(one.is_arena, other.is_arena), either(one.is_nullable, other.is_nullable)};
}

Term bits_of_type(const CType& type) {
  Term mask = ~Word{0};
  for (const unsigned size : {0, 1, 2, 4})
    mask = select(equal(type.size, size), mask_of(size * 8), mask);
  return mask;
}

bpf::CType type_in(const Model& model, const CType& type) {
  return {static_cast<unsigned>(model(type.size)), model.holds(type.is_signed),
          model.holds(type.is_arena), model.holds(type.is_nullable)};
}

class KfuncProof : public CallingProof {
 public:
  KfuncProof(const ProofContext& context, Path& path, bool has_arena)
      : CallingProof(context, path, bpf::form_named("call_kfunc")), has_arena_(has_arena) {
    imm_ = bpf::helper_address(kWitnessedKfunc) - bpf::kCallBase;
  }

  bool check() override {
    choose_prototype();
    FunctionSource function = function_with({slot()});
    function.kfuncs = {kfunc_};
    if (!compile_and_enter({function})) throw ClaimViolation(Claim::program_accepted, true);
    const Term result = run_call(imm_ + bpf::kCallBase);
    path_.require(equal((after(0) ^ result) & bits_of_type(kfunc_.result), 0),
                  Claim::call_result_in_r0);
    require_saved_registers_kept(arm64::just(arm64::kLinkRegister));
    return true;
  }

 private:
  CType any_integer(const std::string& name) {
    return {shift_left(1, path_.variable(name + "_scale", 2)), path_.flag(name + "_is_signed")};
  }

  CType any_arena_pointer(const std::string& name) {
    return {.is_arena = true, .is_nullable = path_.flag(name + "_is_nullable")};
  }

  void choose_prototype() {
    const unsigned most = bpf::kRegisterArguments + conventions_.features.most_stack_arguments();
    const Term position = path_.variable("position", std::bit_width(most));
    kfunc_ = {imm_,
              choose_between(path_.flag("is_void"), {0}, any_integer("result")),
              {},
              path_.variable("arguments", std::bit_width(most))};
    path_.assume(between(0, kfunc_.argument_count, most));
    CType own = any_integer("argument"), shared = any_integer("others");
    CType leading = shared;  // the verifier allows an arena pointer only among the first five
    if (has_arena_) {
      path_.assume(less_unsigned(position, bpf::kRegisterArguments) &&
                   less_unsigned(position, kfunc_.argument_count));
      // The ways of building an address and those of passing several pointers are taken in turn.
      if (path_.decide(path_.flag("others_are_in_arena"))) {
        arena_.emplace();
        leading = any_arena_pointer("others");
        own =
            choose_between(path_.flag("argument_is_in_arena"), any_arena_pointer("argument"), own);
        path_.assume(own.is_arena || less_unsigned(1, kfunc_.argument_count));
      } else {
        place_arena_anywhere();
        own = any_arena_pointer("argument");
      }
    }
    for (unsigned index = 0; index < most; ++index)
      kfunc_.arguments.push_back(choose_between(
          equal(position, index), own, index < bpf::kRegisterArguments ? leading : shared));
  }

  void check_arguments() override {
    const Term arena = arena_.value_or(Arena{}).kernel;
    for (unsigned index = 0;
         index < std::min<std::size_t>(kfunc_.arguments.size(), arm64::kArgumentRegisters);
         ++index) {
      const CType& type = kfunc_.arguments[index];
      const Term value = argument(index);
      const Term pointer =
          select(type.is_nullable, bpf::kNullableArenaPointer.as_passed(value, arena),
                 bpf::kArenaPointer.as_passed(value, arena));
      const Term difference = registers_.get(index) ^ select(type.is_arena, pointer, value);
      path_.require(
          !less_unsigned(index, kfunc_.argument_count) || equal(difference & bits_of_type(type), 0),
          Claim::typed_arguments_passed);
    }
  }

  void prefer_replayable() override {
    prefer_small(kfunc_.argument_count);
    // A witness stores numbers of its own as the stack arguments.
    for (const RegisterFile::Cell& cell : registers_.cells()) {
      if (cell.number.is_constant() &&
          (conventions_.stack_argument_registers() & arm64::just(cell.number.constant())) != 0)
        path_.prefer(equal(cell.initial, as_word(stored_argument(cell.number.constant() -
                                                                 bpf::kRegisterArguments))));
    }
  }

  void prepare_witness(const Model& model, std::map<unsigned, Word>& /*values*/,
                       bpf::Case& test_case) const override {
    bpf::Prototype& prototype =
        test_case.kfuncs[kWitnessedKfunc] = {type_in(model, kfunc_.result), {}};
    for (const CType& type : std::span(kfunc_.arguments).first(model(kfunc_.argument_count)))
      prototype.arguments.push_back(type_in(model, type));
  }

  [[nodiscard]] std::vector<bpf::Instruction> witness_body(const Model& model) const override {
    std::vector body{with_imm(form_, 0, kWitnessedKfunc)};
    if (model(kfunc_.result.size) == 0) body.push_back(bpf::constant(0, 0));
    return body;
  }

  // A case cannot choose the noise in the result.
  [[nodiscard]] bool is_faithful(const Model& /*model*/) const override { return false; }

  bool has_arena_;
  Kfunc kfunc_;
};

}  // namespace

void add_kfunc_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features) {
  if (features.has(bpf::kKfuncs))
    rules.push_back(make_rule<KfuncProof>("insn/call_kfunc/integers", false));
  if (features.has(bpf::kKfuncs | bpf::kArenas | bpf::kArenaArguments))
    rules.push_back(make_rule<KfuncProof>("insn/call_kfunc/arena", true));
}

}  // namespace jitcheck::solver
