// encode/ rules for operands of the kernel's encoders that a JIT may not pass today: each goes into
// the field that the architecture has for it, or the encoder refuses.
#include <algorithm>

#include "solver/ir/executor.hpp"
#include "solver/rules/families.hpp"

namespace jitcheck::solver {
namespace {

constexpr Word kIs64Bit = Word{1} << 31;

struct Enumerator {
  const char* name;  // after AARCH64_INSN_
  Word bits;
};

struct Parameter {
  enum class Type : std::uint8_t { fixed, reg, choice, shift, pair_offset };
  Type type;
  Word number = 0;  // the value if it is fixed, or else the field's lowest bit
  std::vector<Enumerator> choices{};
};

struct Layout {
  const char* function;  // after aarch64_insn_gen_
  Word bits;
  std::vector<Parameter> parameters;
};

std::vector<Layout> layouts() {
  using enum Parameter::Type;
  const auto one_of = [](std::vector<Enumerator> choices) {
    return Parameter{choice, 0, std::move(choices)};
  };
  const Parameter rd{reg, 0}, rn{reg, 5}, ra{reg, 10}, rm{reg, 16};
  const Parameter variant = one_of({{"VARIANT_32BIT", 0}, {"VARIANT_64BIT", kIs64Bit}});
  const Parameter variant_and_n =
      one_of({{"VARIANT_32BIT", 0}, {"VARIANT_64BIT", kIs64Bit | (1 << 22)}});
  const Parameter size = one_of(
      {{"SIZE_8", 0}, {"SIZE_16", 0x40000000}, {"SIZE_32", 0x80000000}, {"SIZE_64", 0xc0000000}});
  const Parameter add_or_subtract = one_of({{"ADSB_ADD", 0},
                                            {"ADSB_ADD_SETFLAGS", 0x20000000},
                                            {"ADSB_SUB", 0x40000000},
                                            {"ADSB_SUB_SETFLAGS", 0x60000000}});
  const Parameter barrier = one_of({{"MB_OSHLD", 0x100},
                                    {"MB_OSHST", 0x200},
                                    {"MB_OSH", 0x300},
                                    {"MB_NSHLD", 0x500},
                                    {"MB_NSHST", 0x600},
                                    {"MB_NSH", 0x700},
                                    {"MB_ISHLD", 0x900},
                                    {"MB_ISHST", 0xa00},
                                    {"MB_ISH", 0xb00},
                                    {"MB_LD", 0xd00},
                                    {"MB_ST", 0xe00},
                                    {"MB_SY", 0xf00}});
  const auto order = [&](Word acquire, Word release) {
    return one_of({{"MEM_ORDER_NONE", 0},
                   {"MEM_ORDER_ACQ", acquire},
                   {"MEM_ORDER_REL", release},
                   {"MEM_ORDER_ACQREL", acquire | release}});
  };
  const Parameter logic = one_of({{"LOGIC_AND", 0},
                                  {"LOGIC_ORR", 0x20000000},
                                  {"LOGIC_EOR", 0x40000000},
                                  {"LOGIC_AND_SETFLAGS", 0x60000000}});
  const Parameter inverted_logic = one_of({{"LOGIC_BIC", 0},
                                           {"LOGIC_ORN", 0x20000000},
                                           {"LOGIC_EON", 0x40000000},
                                           {"LOGIC_BIC_SETFLAGS", 0x60000000}});
  const Parameter bitfield = one_of({{"BITFIELD_MOVE_SIGNED", 0},
                                     {"BITFIELD_MOVE", 0x20000000},
                                     {"BITFIELD_MOVE_UNSIGNED", 0x40000000}});
  const Parameter two_sources = one_of({{"DATA2_UDIV", 0x800},
                                        {"DATA2_SDIV", 0xc00},
                                        {"DATA2_LSLV", 0x2000},
                                        {"DATA2_LSRV", 0x2400},
                                        {"DATA2_ASRV", 0x2800},
                                        {"DATA2_RORV", 0x2c00}});
  const Parameter three_sources = one_of({{"DATA3_MADD", 0}, {"DATA3_MSUB", 0x8000}});
  const Parameter pair = one_of({{"LDST_STORE_PAIR_POST_INDEX", 0},
                                 {"LDST_LOAD_PAIR_POST_INDEX", 0x400000},
                                 {"LDST_STORE_PAIR_PRE_INDEX", 0x1000000},
                                 {"LDST_LOAD_PAIR_PRE_INDEX", 0x1400000}});
  const Parameter exclusive_load = one_of({{"LDST_LOAD_EX", 0}, {"LDST_LOAD_ACQ_EX", 0x8000}});
  const Parameter exclusive_store = one_of({{"LDST_STORE_EX", 0}, {"LDST_STORE_REL_EX", 0x8000}});
  const Parameter atomic = one_of({{"MEM_ATOMIC_ADD", 0},
                                   {"MEM_ATOMIC_CLR", 0x1000},
                                   {"MEM_ATOMIC_EOR", 0x2000},
                                   {"MEM_ATOMIC_SET", 0x3000},
                                   {"MEM_ATOMIC_SWP", 0x8000}});
  const Parameter if_zero = one_of({{"BRANCH_COMP_ZERO", 0}, {"BRANCH_COMP_NONZERO", 0x1000000}});
  return {{"add_sub_imm", 0x11000400, {rd, rn, {fixed, 1}, variant, add_or_subtract}},
          {"add_sub_shifted_reg", 0x0b000000, {rd, rn, rm, {shift, 10}, variant, add_or_subtract}},
          {"logical_immediate", 0x12000000, {logic, variant_and_n, rn, rd, {fixed, 1}}},
          {"logical_shifted_reg", 0x0a000000, {rd, rn, rm, {shift, 10}, variant, logic}},
          {"logical_shifted_reg", 0x0a200000, {rd, rn, rm, {shift, 10}, variant, inverted_logic}},
          {"bitfield", 0x13000000, {rd, rn, {shift, 16}, {shift, 10}, variant_and_n, bitfield}},
          {"data2", 0x1ac00000, {rd, rn, rm, variant, two_sources}},
          {"data3", 0x1b000000, {rd, ra, rn, rm, variant, three_sources}},
          {"load_store_pair", 0x28800000, {rd, ra, rn, {pair_offset, 15}, variant, pair}},
          {"load_store_ex", 0x085f7c00, {rd, rn, {fixed, 31}, size, exclusive_load}},
          {"load_store_ex", 0x08007c00, {rd, rn, rm, size, exclusive_store}},
          {"atomic_ld_op", 0x38200000, {rd, rn, rm, size, atomic, order(1 << 23, 1 << 22)}},
          {"cas", 0x08a07c00, {rd, rn, rm, size, order(1 << 22, 1 << 15)}},
          {"comp_branch_imm", 0x34000020, {{fixed, 0}, {fixed, 4}, rd, variant, if_zero}},
          {"dmb", 0xd50330bf, {barrier}},
          {"dsb", 0xd503309f, {barrier}}};
}

// No program need show any of this.
class FieldProof : public Proof {
 public:
  using Proof::Proof;

  Witness witness(const ClaimViolation& /*violation*/) override {
    return {.is_faithful = false, .values = path_.describe(path_.model())};
  }

 protected:
  // Nothing if the index is past the end.
  template <class Item>
  const Item* pick(const std::vector<Item>& items, const std::string& name) {
    const Term index = path_.variable(name, std::bit_width(items.size()));
    return path_.decide(less_unsigned(index, items.size())) ? &items[path_.choose(index)] : nullptr;
  }

  // Nothing if the tree lacks it.
  std::optional<Word> value_of(const char* name) const {
    const auto found = context_.jit.enumerators.find(std::string("AARCH64_INSN_") + name);
    return found == context_.jit.enumerators.end() ? std::nullopt : std::optional(found->second);
  }

  Term call(const std::string& function, const std::vector<Term>& arguments) {
    return zero_extend(ir::Executor(context_.jit, path_).call(function, arguments), 32);
  }
};

class OperandProof : public FieldProof {
 public:
  using FieldProof::FieldProof;

  bool check() override {
    static const std::vector<Layout> all = layouts();
    const Layout* layout = pick(all, "encoder");
    if (layout == nullptr) return false;
    const std::string function = std::string("aarch64_insn_gen_") + layout->function;
    if (!std::ranges::contains(context_.jit.functions, function, &ir::Function::name)) return false;
    arguments_.resize(layout->parameters.size());
    expected_ = layout->bits;
    if (!pass_choices(layout->parameters)) return false;
    pass_numbers(layout->parameters);
    const Term word = call(function, arguments_);
    if (path_.decide(equal(word, conventions_.facts.break_fault))) return false;
    path_.require(fits_ && equal(word, expected_), Message(Claim::operands_encoded, function));
    return true;
  }

 private:
  bool pass_choices(const std::vector<Parameter>& parameters) {
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      if (parameters[index].type != Parameter::Type::choice) continue;
      const Enumerator* chosen =
          pick(parameters[index].choices, std::format("choice{}", index + 1));
      const auto value = chosen != nullptr ? value_of(chosen->name) : std::nullopt;
      if (!value) return false;
      arguments_[index] = *value;
      expected_ = expected_ | chosen->bits;
    }
    return true;
  }

  void pass_numbers(const std::vector<Parameter>& parameters) {
    using enum Parameter::Type;
    const bool is_wide = (expected_.constant() & kIs64Bit) != 0;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      const auto& [type, number, choices] = parameters[index];
      if (type == fixed) arguments_[index] = number;
      if (type == fixed || type == choice) continue;
      const Term value = sign_extend(
          path_.variable(std::format("argument{}", index + 1), type == reg ? 5 : 32), 32);
      Term bits = value;
      if (type == shift) fits_ = fits_ && less_unsigned(value, is_wide ? 64 : 32);
      if (type == pair_offset) {
        const unsigned scale = is_wide ? 3 : 2;
        bits = field(value, scale, 7);
        fits_ = fits_ && equal(shift_left(sign_extend(bits, 7), scale), value);
      }
      arguments_[index] = value;
      expected_ = expected_ | shift_left(bits, number);
    }
  }

  std::vector<Term> arguments_;
  Term expected_;
  Condition fits_ = true;
};

class ImmediateProof : public FieldProof {
 public:
  using FieldProof::FieldProof;

  bool check() override {
    static const std::vector<Enumerator> fields{
        {"IMM_26", 0x03ffffff}, {"IMM_19", 0x00ffffe0}, {"IMM_16", 0x001fffe0},
        {"IMM_14", 0x0007ffe0}, {"IMM_12", 0x003ffc00}, {"IMM_9", 0x001ff000},
        {"IMM_7", 0x003f8000},  {"IMM_6", 0x0000fc00},  {"IMM_S", 0x0000fc00},
        {"IMM_R", 0x003f0000},  {"IMM_N", 0x00400000},  {"IMM_ADR", kAdrLow | kAdrHigh}};
    const Enumerator* chosen = pick(fields, "field");
    const auto type = chosen != nullptr ? value_of(chosen->name) : std::nullopt;
    if (!type) return false;
    const Term before = path_.variable("word", 32);
    const Term value = path_.variable("value", 64);
    const Term word = call("aarch64_insn_encode_immediate", {*type, before, value});
    if (path_.decide(equal(word, conventions_.facts.break_fault))) return false;
    const Term placed = chosen->bits == (kAdrLow | kAdrHigh)
                            ? place(value, kAdrLow) | place(shift_right(value, 2), kAdrHigh)
                            : place(value, chosen->bits);
    path_.require(equal(word, (before & ~chosen->bits) | placed), Claim::immediate_field_encoded);
    return true;
  }

 private:
  static constexpr Word kAdrLow = 0x60000000, kAdrHigh = 0x00ffffe0;

  static Term place(Term value, Word mask) {
    return shift_left(value, std::countr_zero(mask)) & mask;
  }
};

}  // namespace

void add_field_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& /*features*/) {
  rules.push_back(make_rule<OperandProof>("encode/operands"));
  rules.push_back(make_rule<ImmediateProof>("encode/immediate-field"));
}

}  // namespace jitcheck::solver
