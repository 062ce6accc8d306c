#include "probe/dwarf/location.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "probe/dwarf/types.hpp"

namespace jitcheck::probe {
namespace {

using Operations = std::span<const Dwarf_Op>;

// For one that is the same at every address. Empty for a list.
Operations fixed_expression(const Die& die, unsigned name) {
  auto attribute = die.attribute(name);
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (!attribute || dwarf_getlocation(&*attribute, &operations, &count) != 0) return {};
  return {operations, count};
}

Operations expression_at(Dwarf_Attribute& attribute, Word address) {
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation_addr(&attribute, address, &operations, &count, 1) != 1) return {};
  return {operations, count};
}

bool names_register(const Dwarf_Op& operation) {
  return operation.atom >= DW_OP_reg0 && operation.atom <= DW_OP_reg31;
}

std::vector<Piece> constant_pieces(const Dwarf_Block& block) {
  std::vector<Piece> pieces;
  for (std::size_t at = 0; at < block.length; at += sizeof(Word)) {
    const std::size_t size = std::min(sizeof(Word), block.length - at);
    Word value = 0;
    std::memcpy(&value, block.data + at, size);
    pieces.push_back({Piece::Kind::value, Formula::constant(value), size * 8});
  }
  return pieces;
}

// Runs a DWARF expression on formulas in place of numbers.
class StackMachine {
 public:
  StackMachine(const Frame& frame, Dwarf_Attribute* source, unsigned depth = 0)
      : frame_(frame), source_(source), depth_(depth) {}

  std::vector<Piece> run(Operations operations) && {
    std::vector<Piece> pieces;
    auto first = operations.begin();
    for (auto each = first; each != operations.end(); ++each) {
      if (each->atom != DW_OP_piece && each->atom != DW_OP_bit_piece) continue;
      const bool is_shifted = each->atom == DW_OP_bit_piece && each->number2 != 0;
      pieces.push_back(is_shifted ? Piece{} : run_piece({first, each}));
      pieces.back().bits = each->number * (each->atom == DW_OP_piece ? 8 : 1);
      first = each + 1;
    }
    if (pieces.empty()) pieces.push_back(run_piece(operations));
    return pieces;
  }

 private:
  // A formula can double in size with each two operations.
  static constexpr std::size_t kMostOperations = 32;

  [[noreturn]] static void give_up() {
    throw Unavailable{"is optimized away, into a computation that jitcheck does not follow"};
  }

  Piece run_piece(Operations operations) {
    stack_.clear();
    kind_ = Piece::Kind::memory;
    try {
      if (operations.empty()) return {};
      if (operations.size() > kMostOperations) give_up();
      for (const Dwarf_Op& operation : operations) step(operation);
      return {kind_, pop()};
    } catch (const Unavailable& lack) {
      return {.lack = lack};
    }
  }

  Formula pop() {
    if (stack_.empty()) give_up();
    Formula top = std::move(stack_.back());
    stack_.pop_back();
    return top;
  }

  void push(Formula formula) { stack_.push_back(std::move(formula)); }

  void pick(Word index) {
    if (index >= stack_.size()) give_up();
    push(stack_[stack_.size() - 1 - index]);
  }

  void push_register(Word number, Word offset) {
    const bool is_arm64 = frame_.binary.architecture() == Binary::Architecture::arm64;
    if (number > (is_arm64 ? 31 : 15))
      throw Unavailable{"is in a vector register, which a probe cannot read"};
    push(Formula{Formula::Op::reg, number}.plus(offset));
  }

  void push_result_of(Operations operations, Dwarf_Attribute* source) {
    if (operations.empty() || depth_ == 2)
      throw Unavailable{"is on the stack, and the file does not say where this frame is"};
    Piece piece = StackMachine(frame_, source, depth_ + 1).run_piece(operations);
    if (piece.kind == Piece::Kind::missing) throw Unavailable(piece.lack);
    push(std::move(piece.formula));
  }

  void push_frame_base() {
    auto base = frame_.function.attribute(DW_AT_frame_base);
    const Operations operations = base ? expression_at(*base, frame_.address) : Operations{};
    const Word entry = frame_.function.entry().value_or(0);
    if (!operations.empty() && operations[0].atom != DW_OP_call_frame_cfa &&
        Range{entry, frame_.prologue_end - entry}.holds(frame_.address))
      throw Unavailable{"is in a frame that is not set up yet"};
    push_result_of(operations, base ? &*base : nullptr);
  }

  void push_indexed_address(const Dwarf_Op& operation) {
    Dwarf_Attribute entry;
    Dwarf_Addr address = 0;
    if (dwarf_getlocation_attr(source_, &operation, &entry) != 0 ||
        dwarf_formaddr(&entry, &address) != 0)
      give_up();
    push({Formula::Op::address, address});
  }

  void push_implicit_value(const Dwarf_Op& operation) {
    Dwarf_Block block;
    if (dwarf_getlocation_implicit_value(source_, &operation, &block) != 0 ||
        constant_pieces(block).size() != 1)
      give_up();
    push(constant_pieces(block)[0].formula);
    kind_ = Piece::Kind::value;
  }

  void convert(const Dwarf_Op& operation) {
    if (operation.number == 0) return;
    Dwarf_Die target;
    if (dwarf_getlocation_die(source_, &operation, &target) != 0) give_up();
    const Word encoding = Die(target).number(DW_AT_encoding).value_or(0);
    const Word size = Die(target).number(DW_AT_byte_size).value_or(0);
    if (encoding == DW_ATE_float || size == 0 || size > sizeof(Word)) give_up();
    push(pop().narrowed(size * 8, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char));
  }

  void step_with_two_operands(std::uint8_t atom) {
    using Op = Formula::Op;
    static const std::map<std::uint8_t, Op> ops{
        {DW_OP_plus, Op::add},       {DW_OP_minus, Op::subtract}, {DW_OP_mul, Op::multiply},
        {DW_OP_and, Op::bit_and},    {DW_OP_or, Op::bit_or},      {DW_OP_xor, Op::bit_xor},
        {DW_OP_shl, Op::shift_left}, {DW_OP_shr, Op::shift_right}};
    const Formula right = pop(), left = pop();
    if (atom == DW_OP_swap) {
      stack_.insert(stack_.end(), {right, left});
    } else if (atom == DW_OP_shra && right.op == Op::constant && right.number < 64) {
      push(left.with(Op::shift_right, right.number).narrowed(64 - right.number, true));
    } else if (ops.contains(atom)) {
      push(Formula::combine(ops.at(atom), left, right));
    } else {
      give_up();
    }
  }

  void step(const Dwarf_Op& operation) {
    const std::uint8_t atom = operation.atom;
    if (names_register(operation) || atom == DW_OP_regx) {
      kind_ = Piece::Kind::value;
      return push_register(atom == DW_OP_regx ? operation.number : atom - DW_OP_reg0, 0);
    }
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
      return push_register(atom - DW_OP_breg0, operation.number);
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
      return push(Formula::constant(atom - DW_OP_lit0));
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
      return push(Formula::constant(operation.number));
    switch (atom) {
      case DW_OP_bregx: return push_register(operation.number, operation.number2);
      case DW_OP_fbreg: push_frame_base(); return push(pop().plus(operation.number));
      case DW_OP_call_frame_cfa:
        return push_result_of(frame_.binary.frame_address_at(frame_.address), nullptr);
      case DW_OP_addr: return push({Formula::Op::address, operation.number});
      case DW_OP_addrx:
      case DW_OP_GNU_addr_index: return push_indexed_address(operation);
      case DW_OP_implicit_value: return push_implicit_value(operation);
      case DW_OP_stack_value: kind_ = Piece::Kind::value; return;
      case DW_OP_deref: return push(Formula::load(pop(), sizeof(Word)));
      case DW_OP_deref_size:
        if (!std::has_single_bit(operation.number) || operation.number > sizeof(Word)) give_up();
        return push(Formula::load(pop(), operation.number));
      case DW_OP_plus_uconst: return push(pop().plus(operation.number));
      case DW_OP_neg:
        return push(Formula::combine(Formula::Op::subtract, Formula::constant(0), pop()));
      case DW_OP_not: return push(pop().with(Formula::Op::bit_xor, ~Word{0}));
      case DW_OP_convert:
      case DW_OP_GNU_convert: return convert(operation);
      case DW_OP_dup: return pick(0);
      case DW_OP_over: return pick(1);
      case DW_OP_pick: return pick(operation.number);
      case DW_OP_drop: pop(); return;
      case DW_OP_nop:
      case DW_OP_GNU_uninit: return;
      case DW_OP_entry_value:
      case DW_OP_GNU_entry_value:
      case DW_OP_GNU_parameter_ref:
      case DW_OP_implicit_pointer:
      case DW_OP_GNU_implicit_pointer: throw Unavailable{};
      default: return step_with_two_operands(atom);
    }
  }

  const Frame& frame_;
  Dwarf_Attribute* source_;
  unsigned depth_;
  std::vector<Formula> stack_;
  Piece::Kind kind_ = Piece::Kind::memory;
};

// gcc starts a parameter's list after the landing pad and the ftrace call, which keep its register.
Operations register_after_padding(Dwarf_Attribute& list, Word entry) {
  constexpr Word kLongestPadding = 12;
  Dwarf_Addr base = 0, start = 0, end = 0;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocations(&list, 0, &base, &start, &end, &operations, &count) <= 0 || count != 1 ||
      start - entry > kLongestPadding || !names_register(*operations))
    return {};
  return {operations, count};
}

}  // namespace

std::vector<Piece> locate(const Die& variable, const Frame& frame) {
  if (auto list = variable.attribute(DW_AT_location)) {
    Operations operations = expression_at(*list, frame.address);
    if (operations.empty() && frame.address == frame.function.entry() &&
        variable.tag() == DW_TAG_formal_parameter &&
        std::ranges::contains(frame.function.children(), variable))
      operations = register_after_padding(*list, frame.address);
    return StackMachine(frame, &*list).run(operations);
  }
  if (auto constant = variable.attribute(DW_AT_const_value)) {
    if (Dwarf_Block block; dwarf_formblock(&*constant, &block) == 0) return constant_pieces(block);
    if (const auto number = variable.number(DW_AT_const_value))
      return {{Piece::Kind::value, Formula::constant(*number)}};
  }
  if (variable.attribute(DW_AT_external)) {
    for (const Symbol& symbol : frame.binary.symbols()) {
      if (symbol.is_global && symbol.name == variable.name())
        return {{Piece::Kind::memory, {Formula::Op::address, symbol.range.start}}};
    }
    return {{.lack = {"is defined in another binary"}}};
  }
  return {{}};
}

bool is_stored_by_prologue(const Die& parameter, const Die& function) {
  const Operations place = fixed_expression(parameter, DW_AT_location);
  const Operations base = fixed_expression(function, DW_AT_frame_base);
  if (place.empty() || names_register(place[0]) || place.back().atom == DW_OP_stack_value ||
      place[0].atom == DW_OP_regx)
    return false;
  const bool is_in_callers_frame = place[0].atom == DW_OP_fbreg && !base.empty() &&
                                   base[0].atom == DW_OP_call_frame_cfa &&
                                   as_signed(place[0].number) >= 0;
  return !is_in_callers_frame;
}

}  // namespace jitcheck::probe
