#include "bpf/reference/lowering.hpp"

#include <algorithm>

#include "bpf/case/environment.hpp"
#include "bpf/case/stack_arguments.hpp"

namespace jitcheck::bpf {
namespace {

// What the instructions of one function share.
struct Context {
  const Case& test_case;
  const TreeFeatures& features;
  bool adds_guards = false;
  std::int16_t count_offset = 0;  // of may_goto's
  Word& next_label;               // in the jump table
};

// The timed form counts to half, is topped up once by the kernel, and then counts to the end.
std::uint32_t first_count(const Context& context) {
  const std::uint32_t turns = context.test_case.machine.may_goto_turns;
  return context.features.has(kTimedMayGoto) ? turns - (turns / 2) : turns;
}

// Writes out the slots that stand for one instruction.
class Expansion {
 public:
  Expansion(const Instruction& instruction, const Numbering& numbering, LoweredFunction& lowered)
      : instruction_(instruction),
        form_(*instruction.form),
        numbering_(numbering),
        slots_(lowered.slots),
        kfuncs_(lowered.kfuncs) {}

  void expand(Context& context) {
    const bool add_guards = context.adds_guards;
    const bool is_signed = form_.op == Op::sdiv || form_.op == Op::smod;
    if (add_guards && form_.divides() && form_.has_src) {
      is_signed ? guard_signed() : guard_unsigned();
    } else if (add_guards && is_signed && instruction_.imm == -1) {
      put(form_.op == Op::sdiv ? negate() : with_imm(form_named("mov32_imm"), instruction_.dst, 0));
    } else if (add_guards && form_.op == Op::cmpxchg && form_.bits == 32) {
      put(instruction_);
      put(clear_upper_half(0));
      slots_.back().imm = 1;  // marks a zero extension that the verifier added
    } else {
      resolve(context);
    }
  }

 private:
  void put(const Instruction& instruction, std::int64_t distance = 0) {
    numbering_.encode({instruction, distance}, slots_);
  }
  void skip(std::int64_t distance) { put({.form = &form_named("ja")}, distance); }
  void skip_if(Op condition, Register reg, std::int64_t imm, std::int64_t distance) {
    put(with_imm(form_for(condition, form_.bits, false), reg, imm), distance);
  }
  [[nodiscard]] Instruction negate() const {
    return with_imm(form_for(Op::neg, form_.bits, false), instruction_.dst, 0);
  }
  static Instruction clear_upper_half(Register reg) {
    return with_src(form_named("mov32_reg"), reg, reg);
  }

  // A 32-bit remainder by zero keeps dst, but must clear its upper half.
  [[nodiscard]] int remainder_ending_slots() const { return form_.bits == 32 ? 1 : 0; }
  void put_remainder() {
    put(instruction_);
    if (form_.bits != 32) return;
    skip(1);
    put(clear_upper_half(instruction_.dst));
  }

  void guard_unsigned() {
    if (form_.op == Op::mod) {
      skip_if(Op::jeq, instruction_.src, 0, 1 + remainder_ending_slots());
      put_remainder();
      return;
    }
    skip_if(Op::jne, instruction_.src, 0, 2);
    put(with_src(form_named("xor32_reg"), instruction_.dst, instruction_.dst));
    skip(1);
    put(instruction_);
  }

  // With r11 = src + 1, the divisors -1 and 0 become 0 and 1, and one test finds both.
  void guard_signed() {
    put(with_src(form_named("mov64_reg"), kAuxiliary, instruction_.src));
    put(with_imm(form_for(Op::add, form_.bits, false), kAuxiliary, 1));
    if (form_.op == Op::smod) {
      skip_if(Op::jgt, kAuxiliary, 1, 3);
      skip_if(Op::jeq, kAuxiliary, 1, 3 + remainder_ending_slots());
      put(with_imm(form_named("mov32_imm"), instruction_.dst, 0));
      skip(1);
      put_remainder();
      return;
    }
    skip_if(Op::jgt, kAuxiliary, 1, 4);
    skip_if(Op::jeq, kAuxiliary, 0, 1);
    put(with_imm(form_for(Op::mov, form_.bits, false), instruction_.dst, 0));
    put(negate());
    skip(1);
    put(instruction_);
  }

  // Its second slot jumps to the target.
  void count_down(const Context& context) {
    put({&form_named("ldxdw"), kAuxiliary, kFramePointer, context.count_offset});
    skip_if(Op::jeq, kAuxiliary, 0, 0);
    put(with_imm(form_named("sub64_imm"), kAuxiliary, 1));
    if (context.features.has(kTimedMayGoto)) {
      skip_if(Op::jne, kAuxiliary, 0, 2);
      put(with_imm(form_named("mov64_imm"), kAuxiliary, context.count_offset));
      put(with_imm(form_named("call_helper"), 0,
                   as_signed(helper_address(kTimedMayGotoId) - kCallBase)));
    }
    put({&form_named("stxdw"), kFramePointer, kAuxiliary, context.count_offset});
  }

  void call_kfunc(Word address, const Prototype& prototype) {
    put(with_imm(form_named("call_kfunc"), 0, as_signed(address - kCallBase)));
    kfuncs_.try_emplace(slots_.back().imm, prototype);
    for (const Instruction& extension : extension_of_result(prototype)) put(extension);
  }

  // Turns references into the addresses and indexes that the JIT expects.
  void resolve(Context& context) {
    Instruction resolved = instruction_;
    const Form& lddw = form_named("lddw");
    switch (form_.kind) {
      case Kind::load_array:
        put(with_imm(lddw, resolved.dst, as_signed(array_address(resolved.target))));
        break;
      case Kind::load_region:
        put(with_imm(lddw, resolved.dst,
                     as_signed(region_address(resolved.target)) + resolved.imm));
        break;
      case Kind::load_function:
        put(with_imm(lddw, resolved.dst, 0));
        slots_.rbegin()[1].src = kPseudoFunction;
        slots_.rbegin()[1].off = static_cast<std::int16_t>(resolved.target);
        break;
      case Kind::load_label:
        put(with_imm(
            lddw, resolved.dst,
            as_signed(std::exchange(context.next_label, context.next_label + sizeof(Word)))));
        put(with_src(form_named("ldxdw"), resolved.dst, resolved.dst));
        break;
      case Kind::may_goto: count_down(context); break;
      case Kind::cast:
        put(form_.op == Op::to_kernel
                ? with_src(form_named("mov32_reg"), resolved.dst, resolved.src)
                : resolved);
        break;
      case Kind::throw_call: call_kfunc(helper_address(kThrowId), {kVoid, {CType{}}}); break;
      case Kind::helper_call:
        if (form_.calls_kfunc()) {
          const Prototype* prototype = context.test_case.prototype_of(resolved);
          return call_kfunc(helper_address(context.test_case, resolved.imm),
                            prototype != nullptr ? *prototype : Prototype{});
        }
        if (!context.features.inlined_helpers[resolved.imm]) {
          resolved.imm = as_signed(helper_address(context.test_case, resolved.imm) - kCallBase);
        }
        put(resolved);
        break;
      case Kind::local_call:
        put(resolved, 1);
        slots_.back().off = static_cast<std::int16_t>(resolved.target);
        break;
      default: put(resolved);
    }
  }

  const Instruction& instruction_;
  const Form& form_;
  const Numbering& numbering_;
  std::vector<Slot>& slots_;
  std::map<std::int32_t, Prototype>& kfuncs_;
};

bool link_jumps(const Function& function, const Numbering& numbering, LoweredFunction& lowered) {
  std::vector<Slot> jump;
  for (std::size_t index = 0; index < function.code.size(); ++index) {
    Instruction instruction = function.code[index];
    if (!instruction.form->names_instruction()) continue;
    const std::uint32_t target = lowered.starts[instruction.target];
    std::uint32_t slot = lowered.starts[index];
    if (instruction.kind() == Kind::load_label) {
      lowered.indirect_targets.push_back(target);
      continue;
    }
    if (instruction.kind() == Kind::may_goto) {
      instruction = with_imm(form_named("jeq64_imm"), kAuxiliary, 0);
      ++slot;
    }
    const std::int64_t distance = std::int64_t{target} - (slot + 1);
    if (!reaches(*instruction.form, distance)) return false;
    numbering.encode({instruction, distance}, jump);
    lowered.slots[slot] = jump.back();
  }
  return true;
}

// Below the frame come the count of may_goto and, for the timed form, a time stamp.
void add_hidden_stack(Context& context, LoweredFunction& lowered) {
  const bool is_timed = context.features.has(kTimedMayGoto);
  const unsigned depth = round_up(lowered.stack_depth, 8) + (is_timed ? 16 : 8);
  lowered.hidden_stack = depth - lowered.stack_depth;
  lowered.stack_depth = depth;
  context.count_offset = static_cast<std::int16_t>(-static_cast<int>(depth));
  Instruction store{&form_named("stdw"), kFramePointer, 0, context.count_offset,
                    first_count(context)};
  encode({store}, lowered.slots);
  store.off += 8;
  store.imm = 0;
  if (is_timed) encode({store}, lowered.slots);
}

bool lower_function(const Function& function, Context& context, LoweredFunction& lowered) {
  if (std::ranges::contains(function.code, Kind::may_goto, &Instruction::kind))
    add_hidden_stack(context, lowered);
  for (const Instruction& instruction : function.code) {
    lowered.starts.push_back(lowered.slots.size());
    Expansion(instruction, context.features.numbering, lowered).expand(context);
    if (instruction.form->space != Space::plain) ++lowered.traits.faulting_accesses;
  }
  lowered.starts.push_back(lowered.slots.size());
  return link_jumps(function, context.features.numbering, lowered);
}

}  // namespace

std::vector<Instruction> extension_of_result(const Prototype& prototype) {
  if (prototype.result == kVoid || prototype.result.size == sizeof(Word)) return {};
  const unsigned upper_bits = 64 - (prototype.result.size * 8);
  return {
      with_imm(form_named("lsh64_imm"), 0, upper_bits),
      with_imm(form_named(prototype.result.is_signed ? "arsh64_imm" : "rsh64_imm"), 0, upper_bits)};
}

std::optional<std::vector<LoweredProgram>> lower(const Case& test_case, const StackDepths& depths,
                                                 const TreeFeatures& features) {
  std::vector<LoweredProgram> programs;
  Word next_label = kJumpTable.start;
  for (const Program& program : test_case.programs) {
    const auto& function_depths = depths[programs.size()];
    const std::vector<bool> tail_calls = program.reaching(Kind::tail_call);
    const bool throws = program.has(Kind::throw_call);
    const bool has_arena = test_case.uses_arena(program);
    const std::vector<StackArguments> arguments = count_stack_arguments(test_case, program);
    Context context{test_case, features, !program.lowered, 0, next_label};
    LoweredProgram& functions = programs.emplace_back();
    for (const Function& function : program.functions) {
      const std::size_t index = functions.size();
      LoweredFunction& lowered = functions.emplace_back(LoweredFunction{
          .stack_depth = function_depths[index],
          .tail_call_reachable = tail_calls[index],
          .traits = {program.classic, has_arena, function.private_stack, throws && index == 0,
                     throws && function.is_exception_callback},
          .incoming_arguments = arguments[index].incoming,
          .outgoing_arguments = arguments[index].outgoing()});
      // A verifier that allows no tail calls in subprograms gives every program that tail-calls the
      // largest frame.
      if (!features.has(kSubprogramTailCalls) && tail_calls[index])
        lowered.stack_depth = features.stack_limit;
      if (!lower_function(function, context, lowered)) return std::nullopt;
    }
  }
  return programs;
}

}  // namespace jitcheck::bpf
