#include "bpf/reference/verifier/forecast.hpp"

#include <cstdlib>
#include <set>

#include "bpf/case/editing.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/case/stack_arguments.hpp"
#include "bpf/isa/builtins.hpp"
#include "bpf/reference/verifier/form_rules.hpp"
#include "bpf/reference/verifier/types.hpp"

namespace jitcheck::bpf {
namespace {

using Of = Type::Of;
using Remedy = Objection::Remedy;

class TypeWalk {
 public:
  TypeWalk(const Case& test_case, Forecast& forecast) : case_(test_case), forecast_(forecast) {}

  void walk_program(std::uint16_t program) {
    steps_ = 0;
    arguments_ = count_stack_arguments(case_, case_.programs[program]);
    for (Location at{program}; at.function < arguments_.size(); ++at.function) {
      at_ = at;
      if (arguments_[at.function].stored > arguments_[at.function].passed)
        reject("the function stores a stack argument that none of its calls takes");
    }
    TypeState state;
    state.registers[1] = {Of::region, 0, 0, true};
    if (program == 0) state.registers[2] = kNumber;
    walk_function({program}, state, 0);
    if (const auto callback = case_.programs[program].exception_callback()) {
      state.registers = {Type{}, kNumber};
      walk_function({program, static_cast<std::uint16_t>(*callback)}, state, 0);
    }
  }

 private:
  // The state at its exits, if it has any.
  std::optional<TypeState> walk_function(Location at, TypeState state, std::uint32_t frame) {
    const Function& function = case_.programs[at.program].functions[at.function];
    state.registers[kFramePointer] = {Of::stack, frame, 0};
    functions_[frame] = at.function;
    std::set<std::uint32_t> joins;
    for (const Instruction& each : function.code) {
      if (each.form->names_instruction()) joins.insert(each.target);
    }
    std::map<std::uint32_t, TypeState> known{{0, state}};
    std::optional<TypeState> at_exit;
    for (std::set<std::uint32_t> pending{0}; !pending.empty();) {
      at.index = pending.extract(pending.begin()).value();
      state = known.at(at.index);
      for (bool goes_on = true; goes_on && step(at, state, frame); ++at.index) {
        if (function.code[at.index].kind() == Kind::exit)
          at_exit ? at_exit->merge(state) : void(at_exit = state);
        goes_on = false;
        for (const std::uint32_t next : successors(function, at.index)) {
          if (!joins.contains(next)) {
            goes_on = true;
            continue;
          }
          const auto [entry, is_first] = known.try_emplace(next, state);
          const TypeState before = entry->second;
          entry->second.merge(state);
          if (is_first || entry->second != before) pending.insert(next);
        }
      }
    }
    return at_exit;
  }

  void reject(std::string reason, Remedy remedy = Remedy::none, Register reg = 0) {
    if (!forecast_.rejection) forecast_.rejection = {at_, std::move(reason), remedy, reg};
  }

  void leak(Register reg, Remedy remedy = Remedy::number) {
    forecast_.leaks[at_] |= remedy == Remedy::number ? only(reg) : mask_of(kRegisterCount);
    if (!forecast_.leak)
      forecast_.leak = {at_, std::format("the address in r{} is used as a number", reg), remedy,
                        reg};
  }

  Type read(const TypeState& state, Register reg) {
    const Type type = state.registers[reg];
    if (type.of == Of::nothing)
      reject(std::format("r{} may not have been set", reg), Remedy::number, reg);
    if (type.of == Of::mixed)
      reject(std::format("r{} is a pointer on some paths only", reg), Remedy::number, reg);
    return type;
  }

  Type read_argument(unsigned index, const TypeState& state, bool is_incoming) {
    const auto found = state.stack_arguments.find(index);
    if (state.arguments_are_incoming == is_incoming && found != state.stack_arguments.end() &&
        found->second.of != Of::nothing)
      return found->second;
    reject(std::format("argument {} may not have been set, or is lost by now",
                       index + kRegisterArguments + 1));
    return kNumber;
  }

  void read_as_number(const TypeState& state, Register reg, bool may_leak) {
    const Type type = read(state, reg);
    if (!type.is_pointer()) return;
    leak(reg);
    forecast_.only_passes_context &= !type.may_be_context;
    if (!may_leak)
      reject(std::format("this cannot be done with the pointer in r{}", reg), Remedy::number, reg);
  }

  // False where the path ends without an exit.
  bool step(Location at, TypeState& state, std::uint32_t frame) {
    at_ = at;
    if (++steps_ > kMaxSlots || frame == kMaxCallFrames) {
      reject("the program is too complex");
      leak(0, Remedy::none);
      forecast_.leaks[{}] = mask_of(kRegisterCount);  // as the rest is not looked at
      return false;
    }
    const Instruction& instruction = instruction_at(case_, at);
    Type& dst = state.registers[instruction.dst];
    switch (instruction.kind()) {
      case Kind::alu: dst = compute_type(instruction, state); break;
      case Kind::load:
      case Kind::store:
      case Kind::atomic: access(instruction, state); break;
      case Kind::load_argument: dst = read_argument(instruction.argument(), state, true); break;
      case Kind::store_argument:
        if (std::exchange(state.arguments_are_incoming, false)) state.stack_arguments.clear();
        state.stack_arguments[instruction.argument()] =
            instruction.form->has_src ? read(state, instruction.src) : kNumber;
        break;
      case Kind::load_context: dst = kNumber; break;
      case Kind::store_context:
        if (instruction.form->has_src) read_as_number(state, instruction.src, true);
        break;
      case Kind::builtin_call: call_builtin(builtin_of(*instruction.form).builtin, state); break;
      case Kind::load_array: dst = {Of::array, instruction.target}; break;
      case Kind::load_region:
        dst = {Of::region, instruction.target, instruction.imm, false, true};
        break;
      case Kind::load_function: dst = {Of::function, instruction.target}; break;
      case Kind::load_label: dst = {Of::label}; break;
      case Kind::indirect_jump: read(state, instruction.dst); break;
      case Kind::helper_call: call_helper(instruction, state, frame); break;
      case Kind::local_call: return call(instruction.target, state, frame);
      case Kind::tail_call: tail_call(state); break;
      case Kind::exit: leave(state, frame); break;
      default:
        if (instruction.kind() == Kind::branch &&
            (has_operands_in_one_region(instruction, state) || tests_for_null(instruction)))
          break;
        for (Register reg = 0; reg < kRegisterCount; ++reg) {
          if (includes(instruction.inputs(), reg)) read_as_number(state, reg, true);
        }
        if (instruction.output()) dst = kNumber;
    }
    return instruction.kind() != Kind::throw_call;
  }

  // Their order and their difference are then the same wherever that region lies.
  static bool has_operands_in_one_region(const Instruction& instruction, const TypeState& state) {
    const Type &dst = state.registers[instruction.dst], &src = state.registers[instruction.src];
    return instruction.form->has_src && instruction.form->bits == 64 &&
           instruction.form->op != Op::jset && dst.of == Of::region && src.of == Of::region &&
           dst.index == src.index && !dst.may_be_context && !src.may_be_context;
  }

  // Only a case with a type of program has calls that may return a pointer or null.
  [[nodiscard]] bool tests_for_null(const Instruction& branch) const {
    const Form& form = *branch.form;
    return case_.machine.program_type != ProgramType::none && form.bits == 64 && form.has_imm &&
           branch.imm == 0 && (form.op == Op::jeq || form.op == Op::jne);
  }

  static void call_builtin(Builtin builtin, TypeState& state) {
    // These give a pointer into the map, or into the iterator, that r1 points to.
    const bool gives_pointer =
        builtin == Builtin::map_lookup_elem || builtin == Builtin::iter_num_next;
    const Type result = gives_pointer ? state.registers[1] : kNumber;
    state.end_call();
    state.registers[0] = result;
  }

  Type compute_type(const Instruction& instruction, const TypeState& state) {
    constexpr std::int64_t kFarthest = 1 << 29;
    const Form& form = *instruction.form;
    if (form.op == Op::mov && form.bits == 64 && form.has_src) return read(state, instruction.src);
    if (form.op == Op::mov && form.has_imm)
      return {Of::number, 0, as_signed(zero_extend(instruction.imm, form.bits))};
    if (form.op == Op::sub && has_operands_in_one_region(instruction, state)) return kNumber;
    Type type = state.registers[instruction.dst];
    if (type.is_memory() && form.bits == 64 && (form.op == Op::add || form.op == Op::sub)) {
      forecast_.only_passes_context &= !type.may_be_context;
      if (form.has_src) read_as_number(state, instruction.src, false);
      const Type added =
          form.has_src ? state.registers[instruction.src] : Type{Of::number, 0, instruction.imm};
      if (added.of != Of::number || !added.offset) type.offset.reset();
      if (type.offset) *type.offset += form.op == Op::add ? *added.offset : -*added.offset;
      if (form.op == Op::sub && type.of == Of::stack)
        reject("nothing may be subtracted from a pointer to the stack", Remedy::addition);
      if (std::abs(type.offset.value_or(0)) >= kFarthest) reject("the pointer is moved too far");
      return type;
    }
    const bool may_leak = form.op == Op::mov || (!form.has_src && !form.has_imm);
    if (form.has_src) read_as_number(state, instruction.src, may_leak);
    if (includes(instruction.inputs(), instruction.dst))
      read_as_number(state, instruction.dst, may_leak);
    return kNumber;
  }

  // The slot, for an access to the stack.
  std::optional<std::pair<std::uint32_t, std::int64_t>> check_place(const Instruction& instruction,
                                                                    const TypeState& state) {
    const Form& form = *instruction.form;
    const Type base = read(state, instruction.base());
    forecast_.only_passes_context &= !base.may_be_context;
    if (form.fetches && instruction.output() == instruction.base())
      reject("an atomic cannot fetch into its address register");
    if (form.space != Space::plain) return std::nullopt;
    if (!base.is_memory() || !base.offset) {
      reject(std::format("r{} is no pointer with a known offset", instruction.base()));
      if (!base.is_memory() || !state.spills.empty()) leak(instruction.base(), Remedy::none);
      return std::nullopt;
    }
    const std::int64_t offset = *base.offset + instruction.off;
    const bool is_stack = base.of == Of::stack;
    const Range bounds{0, is_stack ? kMaxStackDepth : case_.regions[base.index].bytes.size()};
    if (!bounds.holds(as_word(offset) + (is_stack ? kMaxStackDepth : 0), form.size))
      reject("the access is out of bounds");
    if ((is_stack || form.must_be_aligned()) && offset % form.size != 0)
      reject("the access is misaligned", Remedy::alignment);
    if (!is_stack) return std::nullopt;
    unsigned& depth = forecast_.stack_depths[at_.program][functions_[base.index]];
    depth = std::max<std::int64_t>(depth, std::min<std::int64_t>(-offset, kMaxStackDepth));
    return std::pair(base.index, offset & -8);
  }

  void access(const Instruction& instruction, TypeState& state) {
    const Form& form = *instruction.form;
    const auto slot = check_place(instruction, state);
    const bool is_whole = slot && form.size == 8 && form.kind != Kind::atomic;
    const auto spilled = slot ? state.spills.extract(*slot) : decltype(state.spills)::node_type();
    if (spilled && !is_whole) {
      // The reference knows nothing of what is left of a pointer to the stack.
      if (spilled.mapped().of != Of::stack && spilled.mapped().of != Of::mixed)
        leak(instruction.base(), Remedy::none);
      if (form.kind != Kind::store) reject("a part of a spilled pointer is read");
    }
    if (form.kind == Kind::load) {
      if (spilled) state.spills.emplace(*slot, spilled.mapped());
      state.registers[instruction.dst] = spilled && is_whole ? spilled.mapped() : kNumber;
      return;
    }
    if (form.op == Op::cmpxchg) read_as_number(state, 0, true);
    if (const Type value = state.registers[instruction.src];
        form.has_src && is_whole && value.is_pointer()) {
      if (value.of == Of::stack && slot->first != state.registers[kFramePointer].index)
        reject("a pointer to the stack is spilled into a caller's frame");
      state.spills.emplace(*slot, read(state, instruction.src));
    } else if (form.has_src) {
      read_as_number(state, instruction.src, !slot || form.kind == Kind::atomic);
    }
    if (const auto output = instruction.output()) state.registers[*output] = kNumber;
  }

  void call_helper(const Instruction& instruction, TypeState& state, std::uint32_t frame) {
    if (instruction.imm == kLoopId) {
      for (const Register reg : {1, 4}) read_as_number(state, reg, false);
      const Type zero{Of::number, 0, 0};
      if (state.registers[1] == zero)
        reject("a callback that cannot run may be removed, though r2 names it");
      if (state.registers[4] != zero) reject("bpf_loop takes no flags");
      if (state.registers[3] != zero && state.registers[3].of != Of::stack)
        reject("bpf_loop passes on only 0 or a pointer to the stack");
      const Type callback = read(state, 2);
      TypeState inside = state;
      inside.registers = {Type{}, kNumber, read(state, 3)};
      if (callback.of != Of::function) {
        reject("r2 is no subprogram");
      } else if (call(callback.index, inside, frame)) {
        inside.registers = state.registers;
        state.merge(inside);
      }
    } else if (helper_with_id(case_, instruction.imm).returns == Helper::Returns::argument) {
      read_as_number(state, 1, true);
    }
    const Prototype* prototype = case_.prototype_of(instruction);
    for (unsigned index = 0; prototype != nullptr && index < prototype->arguments.size(); ++index)
      index < kRegisterArguments ? read(state, index + 1)
                                 : read_argument(index - kRegisterArguments, state, false);
    state.end_call();
    if (prototype == nullptr || prototype->result != kVoid) state.registers[0] = kNumber;
  }

  bool call(std::uint32_t function, TypeState& state, std::uint32_t frame) {
    const Location caller = at_;
    TypeState entry = state;
    entry.forget(~kArguments);
    entry.arguments_are_incoming = true;
    for (unsigned index = 0; index < arguments_[function].incoming; ++index)
      read_argument(index, state, false);
    auto at_exit = walk_function({caller.program, static_cast<std::uint16_t>(function)},
                                 std::move(entry), frame + 1);
    at_ = caller;
    if (!at_exit) return false;
    state.spills = std::move(at_exit->spills);
    std::erase_if(state.spills, [&](const auto& spill) { return spill.first.first > frame; });
    state.end_call();
    state.registers[0] = at_exit->registers[0];
    if (state.registers[0].of != Of::number &&
        case_.programs[caller.program].reaching(Kind::tail_call)[function])
      state.registers[0] = {state.registers[0].is_pointer() ? Of::mixed : Of::nothing};
    return true;
  }

  void tail_call(TypeState& state) {
    const Type context = state.registers[1];
    if (context.of != Of::region || context.index != 0 || context.offset != 0)
      reject("a tail call needs the context in r1", Remedy::context);
    forecast_.only_passes_context &= !context.may_be_map;
    if (read(state, 2).of != Of::array) reject("r2 is no program array");
    read_as_number(state, 3, true);
    state.forget(kCallerSaved);
  }

  void leave(const TypeState& state, std::uint32_t frame) {
    if (frame == 0) return read_as_number(state, 0, true);
    if (state.registers[0].of == Of::stack)
      reject("a subprogram returns a pointer to the stack", Remedy::number, 0);
  }

  const Case& case_;
  Forecast& forecast_;
  Location at_;
  std::array<std::uint16_t, kMaxCallFrames + 1> functions_{};  // by frame
  std::vector<StackArguments> arguments_;                      // by function
  std::size_t steps_ = 0;
};

}  // namespace

Forecast forecast_verifier(const Case& test_case) {
  Forecast forecast{.stack_depths = direct_stack_depths(test_case)};
  TypeWalk walk(test_case, forecast);
  for (std::size_t program = 0; program < test_case.programs.size(); ++program)
    walk.walk_program(static_cast<std::uint16_t>(program));
  if (!forecast.rejection) forecast.rejection = objection_to_form(test_case, forecast.stack_depths);

  return forecast;
}

}  // namespace jitcheck::bpf
