// encode/ rules for the kernel's exported encoders: for every value, the word means what was asked
// for, or the encoder refuses. Register fields are covered by the insn/ rules.
#include "bpf/case/parser.hpp"
#include "solver/cpu.hpp"
#include "solver/ir/executor.hpp"
#include "solver/rules/families.hpp"
#include "support/format.hpp"

namespace jitcheck::solver {
namespace {

constexpr unsigned kTarget = 1;  // registers
constexpr unsigned kSource = 2;

enum class Encoder : std::uint8_t {
  add_sub,
  logical,
  move_wide,
  scaled_offset,
  branch,
  conditional_branch,
  compare_branch
};

class OneLoad : public Bus {
 public:
  Term load(Term at, arm64::Access access) override {
    address = at;
    size = access.size;
    return 0;
  }

  Term address;
  unsigned size = 0;
};

class EncoderProof : public Proof {
 public:
  EncoderProof(const ProofContext& context, Path& path, Encoder encoder)
      : Proof(context, path), encoder_(encoder), registers_(path, "") {}

  bool check() override {
    switch (encoder_) {
      case Encoder::add_sub: return check_add_sub();
      case Encoder::logical: return check_logical();
      case Encoder::move_wide: return check_move_wide();
      case Encoder::scaled_offset: return check_scaled_offset();
      default: return check_branch();
    }
  }

  // The JIT may never ask the encoder for this value, so no program need show it.
  Witness witness(const ClaimViolation& /*violation*/) override {
    prefer_small(asked_);
    const Model model = path_.model();
    Witness found{.is_faithful = false, .values = path_.describe(model)};
    if (witness_.empty()) return found;
    const std::int64_t value = as_signed(model(asked_));
    const std::string body =
        format_at_runtime(witness_, static_cast<std::int32_t>(value), value, value & 0x7fff);
    found.cases.push_back(bpf::parse_case(
        std::format("-- asm\nr0 = 0x123456789abcdef0 ll\n{}\nexit\n-- mem 8", body)));
    return found;
  }

 private:
  Word constant(const std::string& name) const {
    const auto found = context_.jit.enumerators.find("AARCH64_INSN_" + name);
    if (found == context_.jit.enumerators.end())
      throw NotUnderstood("the tree has no constant AARCH64_INSN_{}", name);
    return found->second;
  }

  unsigned choose_width() { return path_.decide(path_.flag("is_64_bit")) ? 64 : 32; }
  Word variant(unsigned width) const { return constant(std::format("VARIANT_{}BIT", width)); }
  static char letter(unsigned width) { return width == 64 ? 'r' : 'w'; }

  // Runs the word that the encoder gives, if it gives one.
  bool encode_and_run(const char* function, const std::vector<Term>& arguments, Term pc = 0) {
    const Term word = zero_extend(ir::Executor(context_.jit, path_)
                                      .call(std::string("aarch64_insn_gen_") + function, arguments),
                                  32);
    if (path_.decide(equal(word, conventions_.facts.break_fault))) return false;
    departure_ = run_code(path_, registers_, bus_, {.words = {word}, .image = pc}, 0, {0, 1});
    return true;
  }

  Term before(unsigned reg) { return registers_.cell(reg).initial; }

  bool require_result(Term expected, unsigned width) {
    path_.require(equal(registers_.get(kTarget), zero_extend(expected, width)),
                  Claim::immediate_encoded);
    return true;
  }

  bool check_add_sub() {
    const unsigned width = choose_width();
    const bool subtracts = path_.decide(path_.flag("subtracts"));
    asked_ = sign_extend(path_.variable("imm", 32), 32);
    witness_ = std::format("{}0 {}= {{0}}", letter(width), subtracts ? '-' : '+');
    return encode_and_run("add_sub_imm", {kTarget, kSource, asked_, variant(width),
                                          constant(subtracts ? "ADSB_SUB" : "ADSB_ADD")}) &&
           require_result(subtracts ? before(kSource) - asked_ : before(kSource) + asked_, width);
  }

  bool check_logical() {
    const unsigned width = choose_width();
    asked_ = path_.variable("imm", 64);
    witness_ = std::format("{}0 ^= {{0}}", letter(width));
    return encode_and_run("logical_immediate",
                          {constant("LOGIC_EOR"), variant(width), kSource, kTarget, asked_}) &&
           require_result(before(kSource) ^ asked_, width);
  }

  bool check_move_wide() {
    const unsigned width = choose_width();
    const Term imm = sign_extend(path_.variable("imm", 32), 32);
    const Word position = 16 * path_.choose(path_.variable("halfword", width == 64 ? 2 : 1));
    asked_ = shift_left(imm, position);
    witness_ = "r0 = {1} ll";
    const std::array<std::pair<const char*, Term>, 3> kinds{
        {{"MOVEWIDE_ZERO", asked_},
         {"MOVEWIDE_INVERSE", ~asked_},
         {"MOVEWIDE_KEEP", asked_ | (before(kTarget) & ~(mask_of(16) << position))}}};
    const Term kind = path_.variable("kind", 2);
    path_.assume(less_unsigned(kind, kinds.size()));
    const auto& [name, expected] = kinds[path_.choose(kind)];
    return encode_and_run("movewide", {kTarget, imm, position, variant(width), constant(name)}) &&
           require_result(expected, width);
  }

  bool check_scaled_offset() {
    const Word bits = Word{8} << path_.choose(path_.variable("scale", 2));
    asked_ = path_.variable("offset", 32);
    witness_ = std::format("r1 -= {{2}}\nr0 = *(u{} *)(r1 +{{2}})", bits);
    if (!encode_and_run("load_store_imm", {kTarget, kSource, sign_extend(asked_, 32),
                                           constant(std::format("SIZE_{}", bits)),
                                           constant("LDST_LOAD_IMM_OFFSET")})) {
      return false;
    }
    path_.require(equal(bus_.address, before(kSource) + asked_) && bus_.size == bits / 8,
                  Claim::offset_encoded);
    return true;
  }

  bool check_branch() {
    const Term pc = shift_left(path_.variable("pc", 62), 2);
    asked_ = path_.variable("distance", 64);
    const Term target = pc + asked_;
    registers_.flags.zero = true;
    registers_.set(kSource, 0);
    bool is_encoded = false;
    if (encoder_ == Encoder::branch) {
      is_encoded = encode_and_run(
          "branch_imm",
          {pc, target,
           constant(path_.decide(path_.flag("links")) ? "BRANCH_LINK" : "BRANCH_NOLINK")},
          pc);
    } else if (encoder_ == Encoder::conditional_branch) {
      is_encoded = encode_and_run("cond_branch_imm", {pc, target, constant("COND_EQ")}, pc);
    } else {
      is_encoded = encode_and_run(
          "comp_branch_imm",
          {pc, target, kSource, variant(choose_width()), constant("BRANCH_COMP_ZERO")}, pc);
    }
    if (is_encoded) path_.require(equal(departure_.address, target), Claim::distance_encoded);
    return is_encoded;
  }

  Encoder encoder_;
  RegisterFile registers_;
  OneLoad bus_;
  Departure departure_;
  Term asked_;
  std::string witness_;  // assembly, with the value as {0} in 32 bits, {1} in 64, {2} as an offset
};

}  // namespace

void add_encoder_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& /*features*/) {
  for (const auto& [name, encoder] : {std::pair{"add-sub-immediate", Encoder::add_sub},
                                      {"logical-immediate", Encoder::logical},
                                      {"move-wide", Encoder::move_wide},
                                      {"scaled-offset", Encoder::scaled_offset},
                                      {"branch", Encoder::branch},
                                      {"conditional-branch", Encoder::conditional_branch},
                                      {"compare-branch", Encoder::compare_branch}}) {
    rules.push_back(make_rule<EncoderProof>(std::string("encode/") + name, encoder));
  }
}

}  // namespace jitcheck::solver
