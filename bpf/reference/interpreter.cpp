#include "bpf/reference/interpreter.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>

#include "bpf/case/context.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/isa/semantics.hpp"
#include "bpf/reference/builtin_calls.hpp"
#include "bpf/reference/helpers.hpp"
#include "bpf/reference/store.hpp"
#include "bpf/reference/values.hpp"

namespace jitcheck::bpf {
namespace {

Value code_address(Location at) { return {std::bit_cast<Word>(at), Value::kCode}; }

// The result does not depend on the register's value, so the register may be undefined.
bool clears(const Instruction& instruction) {
  return instruction.form->op == Op::bit_xor && instruction.form->has_src &&
         instruction.dst == instruction.src;
}

class Interpreter : HelperMemory {
 public:
  Interpreter(const Case& test_case, const TreeFeatures& features, const RunLimits& limits,
              StackDepths& depths)
      : case_(test_case),
        features_(features),
        limits_(limits),
        depths_(depths),
        regions_(test_case.regions.size()) {}

  Trace run(const Input& input) {
    start(input);
    while (nesting_ != 0) {
      const Instruction& instruction = instruction_at(case_, at_);
      if (++total_steps_ > limits_.max_steps) {
        fail(std::format("the case has not ended after {} steps", limits_.max_steps));
      }
      if (trace_.step_count < limits_.recorded_steps)
        trace_.steps.push_back({at_, registers_, nesting_});
      if (limits_.records_path) trace_.path.push_back(at_);
      fate_ = limits_.fates != nullptr ? (*limits_.fates)[at_.program][at_.function][at_.index]
                                       : Fate::kept;
      next_ = at_;
      ++next_.index;
      execute(instruction);
      // Blinding goes through r11, and leaves alone only the instructions that name it.
      if (case_.machine.blinding && instruction.dst != kAuxiliary && instruction.src != kAuxiliary)
        registers_[kAuxiliary] = {};
      at_ = next_;
      ++trace_.step_count;
      if (instruction.ends_segment() && fate_ != Fate::removed) ++segment_;
    }
    return std::move(trace_);
  }

  Attempt attempt(const Input& input) try {
    return {run(input)};
  } catch (const InvalidCase& invalid) {
    return {std::move(trace_), invalid.what(), stray_};
  }

 private:
  // A call of bpf_loop that is under way.
  struct Loop {
    Location callback;
    Value context;
    Word turns = 0;
    Word done = 0;
    bool is_inlined = false;
  };

  struct Frame {
    std::int32_t id = 0;
    std::uint32_t may_goto_turns = 0;
    std::uint32_t removed_turns = 0;  // likewise, of any may_goto that the verifier has removed
    std::optional<Loop> loop;         // that has called it
    Location return_to;
    RegisterFile callers_registers;
    Store stack;
  };

  void start(const Input& input) {
    input_ = &input;
    trace_ = {};
    helpers_.emplace(case_, regions_, static_cast<HelperMemory&>(*this));
    segment_ = tail_call_count_ = helper_ordinal_ = 0;
    for (std::uint32_t index = 0; index < regions_.size(); ++index) {
      fill_region(case_, input, index,
                  regions_[index].reset_defined(case_.regions[index].bytes.size()));
    }
    for (Store& page : std::span(arena_).first(uses_arena_ ? arena_.size() : 0))
      fill_arena_page(case_, page.reset_defined(kPageSize));
    registers_ = {};
    registers_[1] = Value::number(region_address(0));
    registers_[2] = Value::number(regions_[0].size());
    if (const ProgramType type = case_.machine.program_type; type != ProgramType::none) {
      const Bytes bytes = initial_context(type, input);
      std::ranges::copy(bytes, context_.reset_defined(bytes.size()));
      registers_[1] = Value::number(kContextAddress);
      registers_[2] = {};
    }
    push_frame();
    enter({}, only(1) | only(2));
    at_ = next_;
  }

  [[noreturn]] void fail(std::string_view reason) const override {
    throw InvalidCase(instruction_at(case_, at_).line,
                      std::format("{} ({})", reason, describe(case_, at_)));
  }

  void execute(const Instruction& instruction) {
    const Form& form = *instruction.form;
    Value& dst = registers_[instruction.dst];
    const Value src = form.has_src ? registers_[instruction.src] : Value::number(instruction.imm);
    switch (form.kind) {
      case Kind::alu:
        dst = clears(instruction) ? Value::number(0) : compute_value(form, dst, src);
        break;
      case Kind::branch: branch(instruction, dst, src); break;
      case Kind::jump: next_.index = instruction.target; break;
      case Kind::load: load(instruction); break;
      case Kind::store: store(instruction, src); break;
      case Kind::atomic: atomic(instruction, src); break;
      case Kind::load_argument: dst = read_argument(instruction.argument(), true); break;
      case Kind::store_argument: write_argument(instruction.argument(), src); break;
      case Kind::load_context:
      case Kind::store_context: access_context(instruction, src); break;
      case Kind::builtin_call: call(builtin_of(form)); break;
      case Kind::load_imm64: dst = src; break;
      case Kind::load_array: dst = Value::number(array_address(instruction.target)); break;
      case Kind::load_region:
        dst = Value::number(region_address(instruction.target) + src.bits);
        break;
      case Kind::load_function:
        dst = code_address({at_.program, static_cast<std::uint16_t>(instruction.target)});
        break;
      case Kind::load_label:
        dst = code_address({at_.program, at_.function, instruction.target});
        break;
      case Kind::cast:
        dst = src.is_number() ? Value::number(cast_address(form, src.bits, case_.machine.user_arena,
                                                           kThisCpuOffset))
                              : Value{};
        break;
      case Kind::barrier: break;
      case Kind::may_goto: may_goto(instruction); break;
      case Kind::indirect_jump: jump_to(dst); break;
      case Kind::throw_call: throw_exception(); break;
      case Kind::helper_call: call_helper(src, case_.prototype_of(instruction)); break;
      case Kind::register_call: call_helper(dst, nullptr); break;
      case Kind::local_call: call_function(instruction); break;
      case Kind::tail_call: tail_call(); break;
      case Kind::exit: leave(); break;
    }
  }

  void branch(const Instruction& instruction, Value dst, Value src) {
    const auto taken = decide_branch(*instruction.form, dst, src);
    if (!taken) fail("the branch depends on an undefined value, or on where the stack lies");
    if (*taken) next_.index = instruction.target;
  }

  void may_goto(const Instruction& instruction) {
    // One that makes no difference does not use up the count, once the verifier has removed it. But
    // a verifier may also remove a whole loop by mistake, and that must still end here.
    Frame& frame = frames_[nesting_ - 1];
    const bool is_removed = fate_ == Fate::removed;
    std::uint32_t& turns = is_removed ? frame.removed_turns : frame.may_goto_turns;
    turns == 0 ? next_.index = instruction.target : --turns;
    if (!is_removed) registers_[kAuxiliary] = {};
  }

  void jump_to(Value target) {
    next_ = std::bit_cast<Location>(target.bits);
    if (target.frame != Value::kCode || !next_.in_same_function(at_))
      fail("the register holds no label of this function");
  }

  Event& record(Event::Type type) {
    if (fate_ == Fate::elided) return elided_ = {};
    return trace_.events.emplace_back(
        Event{.type = type, .at = at_, .step = trace_.step_count, .segment = segment_});
  }

  struct Place {
    Store* store;  // null for a fault

    std::size_t offset;
    Event& event;
  };

  // Checks and records an access.
  Place access(const Instruction& instruction, Event::Type type) {
    const unsigned size = instruction.form->size;
    Event& event = record(type);
    event.size = static_cast<std::uint8_t>(size);
    event.stands_alone = instruction.form->stands_alone();
    event.address = registers_[instruction.base()];
    const Word address = event.address.bits += as_word(instruction.off);
    if (!event.address.is_defined()) fail("the address is undefined");
    if (instruction.form->must_be_aligned() && address % size != 0)
      fail("the atomic is misaligned");
    if (instruction.form->space == Space::arena) return access_arena(instruction, event);
    if (instruction.form->space == Space::probed) {
      if (!event.address.is_number()) fail("a probed load cannot read the stack");
      event.faults = (is_user_address(address) && is_user_address(address + size - 1)) ||
                     kHoles[1].holds(address, size);
      if (event.faults) return {nullptr, 0, event};
    }
    const auto [store, offset] = locate(instruction.base(), event.address, size);
    return {store, offset, event};
  }

  Spot locate(Register pointer, Value address, Word size) override {
    if (!address.is_defined()) fail("the address is undefined");
    if (address.is_in_frame()) {
      const auto live = std::span(frames_).first(nesting_);
      const auto frame = std::ranges::find(live, address.frame, &Frame::id);
      if (frame == live.end()) fail("the address is in a frame that has ended");
      const std::size_t offset = address.bits + kMaxStackDepth;
      if (!Range{0, kMaxStackDepth}.holds(offset, size)) fail("the access leaves the stack frame");
      const Location owner = trace_.frames[frame->id];
      unsigned& depth = depths_[owner.program][owner.function];
      if (fate_ != Fate::elided) depth = std::max<unsigned>(depth, kMaxStackDepth - offset);
      return {&frame->stack, offset};
    }
    const std::size_t index = (address.bits - kRegionArea.start) / kObjectSpacing;
    if (index >= regions_.size() ||
        !Range{region_address(index), regions_[index].size()}.holds(address.bits, size)) {
      stray_ = {pointer, address.bits};
      fail(std::format("the access at {:#x} is outside every region", address.bits));
    }
    return {&regions_[index], address.bits - region_address(index)};
  }

  Place access_arena(const Instruction& instruction, Event& event) {
    const Value base = registers_[instruction.base()];
    if (!base.is_number() || base.bits >= kArenaSize) fail("an arena pointer has only 32 bits");
    const Word address = event.address.bits += case_.machine.kernel_arena;
    const auto pages = arena_pages(case_.machine.kernel_arena);
    for (std::size_t page = 0; page < arena_.size(); ++page) {
      if (pages[page].holds(address, event.size))
        return {&arena_[page], address - pages[page].start, event};
      if (pages[page].overlaps(address, event.size)) fail("only a part of the access faults");
    }
    event.faults = true;
    return {nullptr, 0, event};
  }

  static Value read(const Place& place) {
    return place.store != nullptr ? place.store->read(place.offset, place.event.size)
                                  : Value::number(0);
  }

  void load(const Instruction& instruction) {
    const Place place = access(instruction, Event::Type::read);
    registers_[instruction.dst] = compute_value(*instruction.form, {}, read(place));
  }

  static void write(const Place& place, Value value) {
    if (place.store == nullptr) return;
    place.store->write(place.offset, place.event.size, value);
    place.event.value = read(place);
  }

  void store(const Instruction& instruction, Value value) {
    write(access(instruction, Event::Type::write), value);
  }

  void atomic(const Instruction& instruction, Value src) {
    const Form& form = *instruction.form;
    const Place place = access(instruction, Event::Type::atomic);
    const Value old = place.event.old = read(place);
    if (form.op != Op::cmpxchg) {
      write(place, compute_value(form, old, src));
    } else if (old.is_number() && src.is_number() && registers_[0].is_number()) {
      write(place, Value::number(atomic_result(form, old.bits, src.bits, registers_[0].bits)));
    } else {
      write(place, {});
    }
    registers_[kAuxiliary] = {};  // a JIT may use it as scratch here
    if (const auto output = instruction.output()) registers_[*output] = old;
  }

  // The kernel keeps these fields where it likes, so only the values that a program gets count.
  void access_context(const Instruction& instruction, Value stored) {
    const Value base = registers_[instruction.base()];
    if (!base.is_number() || base.bits != kContextAddress)
      fail("the register does not hold the context");
    const Form& form = *instruction.form;
    if (form.kind == Kind::store_context) return context_.write(instruction.off, form.size, stored);
    Value& dst = registers_[instruction.dst];
    switch (field_accessed_by(instruction, case_.machine.program_type)->use) {
      case ContextField::Use::packet_start: dst = Value::number(region_address(0)); break;
      case ContextField::Use::packet_end:
        dst = Value::number(region_address(0) + regions_[0].size());
        break;
      default: dst = compute_value(form, {}, context_.read(instruction.off, form.size));
    }
  }

  void forget(Registers forgotten) {
    for (unsigned reg = 0; reg < kRegisterCount; ++reg) {
      if (includes(forgotten, reg)) registers_[reg] = {};
    }
  }

  // A JIT may keep the incoming and the outgoing stack arguments in the same registers. So the
  // verifier lets a function load the former only until it stores one of the latter or calls.
  [[nodiscard]] Value read_argument(unsigned index, bool is_incoming) const {
    return is_incoming == arguments_are_incoming_ && index < stack_arguments_.size()
               ? stack_arguments_[index]
               : Value{};
  }

  void write_argument(unsigned index, Value value) {
    if (std::exchange(arguments_are_incoming_, false)) stack_arguments_.clear();
    if (index >= stack_arguments_.size()) stack_arguments_.resize(index + 1);
    stack_arguments_[index] = value;
  }

  void end_call() {
    forget(kCallerSaved);
    stack_arguments_.clear();
  }

  void pass_by(const Prototype& prototype, HelperCall& call) const {
    call.arguments = {};
    for (unsigned index = 0; index < prototype.arguments.size(); ++index) {
      const CType& type = prototype.arguments[index];
      const bool is_in_register = index < kRegisterArguments;
      Value value =
          is_in_register ? registers_[index + 1] : read_argument(index - kRegisterArguments, false);
      if (value.is_number()) {
        value.bits = type.as_passed(value.bits, case_.machine.kernel_arena);
      } else if (type.is_arena || type.size != sizeof(Word)) {
        value = {};
      }
      (is_in_register ? call.arguments[index] : call.stack_arguments.emplace_back()) = value;
    }
  }

  void record_helper(std::uint32_t id) {
    record(Event::Type::helper).index = trace_.helper_calls.size();
    std::copy_n(&registers_[1], 5,
                trace_.helper_calls.emplace_back(HelperCall{id}).arguments.begin());
  }

  void call_helper(Value number, const Prototype* prototype) {
    if (!number.is_number() || number.bits > kMaxHelperId) fail("there is no such helper");
    const auto id = static_cast<std::uint32_t>(number.bits);
    if (id == kLoopId) return call_loop();
    Value result = Value::number(helper_result(case_, *input_, id, 0, helper_ordinal_));
    if (!is_fixed_helper(id)) {
      const Helper helper = helper_with_id(case_, id);
      if (helper.returns == Helper::Returns::argument) result = registers_[1];
      record_helper(id);
      if (prototype != nullptr) pass_by(*prototype, trace_.helper_calls.back());
      // A verifier that is told to spoils the upper halves that it takes for unused.
      if (limits_.fates != nullptr && case_.machine.random_upper_halves && prototype == nullptr)
        trace_.helper_calls.back().arguments = {};
      if (helper.acts())
        result.bits = (trace_.effects[helper_ordinal_] = helpers_->call(helper, registers_)).result;
      if (limits_.answer) result = Value::number(limits_.answer(trace_.helper_calls.back(), at_));
      ++helper_ordinal_;
    }
    if (prototype != nullptr)
      result = prototype->result == kVoid ? Value{}
                                          : Value::number(prototype->result.extend(result.bits));
    end_call();
    registers_[0] = result;
  }

  void call(const BuiltinFunction& function) {
    auto [result, effect] =
        call_builtin(function.builtin, registers_, case_, *input_, *helpers_, *this);
    if (fate_ == Fate::inlined) {
      for (const HelperEffect::Write& write : effect.writes) {
        Event& event = record(Event::Type::write);
        event.size = static_cast<std::uint8_t>(write.bytes.size());
        event.stands_alone = event.by_kernel = true;
        event.address =
            write.through != 0 ? registers_[write.through] : Value::number(write.address);
      }
    } else {
      record_helper(id_of(function.builtin));
      auto& arguments = trace_.helper_calls.back().arguments;
      std::fill(arguments.begin() + function.arguments, arguments.end(), Value{});
      // A real map starts before its values, and only the kernel knows by how much.
      if (function.builtin >= Builtin::map_lookup_elem &&
          function.builtin <= Builtin::map_delete_elem)
        arguments[0] = {};
      trace_.builtin_effects.push_back(std::move(effect));
    }
    end_call();
    registers_[0] = result;
  }

  void call_loop() {
    const Loop loop{std::bit_cast<Location>(registers_[2].bits), registers_[3],
                    zero_extend(registers_[1].bits, 32), 0, fate_ == Fate::inlined};
    const bool is_function = registers_[2].frame == Value::kCode && loop.callback.index == 0 &&
                             loop.callback.program == at_.program &&
                             loop.callback.function != at_.function;
    if (!registers_[1].is_number() || !is_function)
      fail("bpf_loop takes a count in r1 and a subprogram in r2");
    if (!loop.is_inlined) record_helper(kLoopId);
    if (loop.turns <= kMaxLoopTurns) return go_on_with(loop, false);
    end_call();
    registers_[0] = Value::number(as_word(-E2BIG));
  }

  void go_on_with(const Loop& loop, bool stops) {
    end_call();
    registers_[0] = Value::number(loop.done);
    if (stops || loop.done == loop.turns) return;
    Event& call = record(Event::Type::call);
    call.index = trace_.frames.size();
    call.by_kernel = !loop.is_inlined;
    push_frame();
    frames_[nesting_ - 1].loop = loop;
    registers_[1] = Value::number(loop.done);
    registers_[2] = loop.context;
    enter(loop.callback, only(1) | only(2));
  }

  // The callback takes the place of the innermost main function.
  void throw_exception() {
    record_helper(kThrowId);
    auto& arguments = trace_.helper_calls.back().arguments;
    if (limits_.fates != nullptr) std::fill(arguments.begin() + 1, arguments.end(), Value{});
    stack_arguments_.clear();
    Event& event = record(Event::Type::tail_call);
    event.index = trace_.frames.size();
    for (; trace_.frames[frames_[nesting_ - 1].id].function != 0; --nesting_) ++event.unwound;
    enter({at_.program, static_cast<std::uint16_t>(
                            case_.programs[at_.program].exception_callback().value_or(0))},
          only(1));
  }

  void push_frame() {
    // A callback that is passed on can recurse where no call in the code does.
    if (nesting_ == (features_.tail_call_limit + 1) * kMaxCallFrames)
      fail("calls are nested too deeply");
    if (nesting_ == frames_.size()) frames_.emplace_back();
    Frame& frame = frames_[nesting_++];
    frame.loop.reset();
    frame.return_to = next_;
    frame.callers_registers = registers_;
    trace_.deepest_nesting = std::max(trace_.deepest_nesting, nesting_);
  }

  // Starts a function in the innermost frame.
  void enter(Location function, Registers passed) {
    Frame& frame = frames_[nesting_ - 1];
    frame.id = static_cast<std::int32_t>(trace_.frames.size());
    frame.stack.reset_undefined(kMaxStackDepth);
    frame.may_goto_turns = frame.removed_turns = case_.machine.may_goto_turns;
    trace_.frames.push_back(function);
    forget(~passed);
    registers_[kFramePointer] = {0, frame.id};
    next_ = function;
  }

  void call_function(const Instruction& instruction) {
    record(Event::Type::call).index = trace_.frames.size();
    push_frame();
    if (std::exchange(arguments_are_incoming_, true)) stack_arguments_.clear();
    enter({at_.program, static_cast<std::uint16_t>(instruction.target)}, kArguments);
  }

  TailCallOutcome try_tail_call() {
    const Word offset = registers_[2].bits - kArrayArea.start;
    if (!registers_[2].is_number() || offset % kObjectSpacing != 0 ||
        offset / kObjectSpacing >= case_.arrays.size()) {
      fail("r2 is not a program array");
    }
    if (!registers_[3].is_number()) fail("the index in r3 is undefined");
    const ProgramArray& array = case_.arrays[offset / kObjectSpacing];
    const auto index = static_cast<std::uint32_t>(registers_[3].bits);
    if (index >= array.size) return TailCallOutcome::bad_index;
    if (tail_call_count_ >= features_.tail_call_limit) return TailCallOutcome::over_limit;
    const auto slot = array.programs.find(index);
    if (slot != array.programs.end() || features_.empty_slot_counts) ++tail_call_count_;
    if (slot == array.programs.end()) return TailCallOutcome::empty_slot;
    ++trace_.tail_calls;
    Event& event = record(Event::Type::tail_call);
    event.index = trace_.frames.size();
    event.value = registers_[1];
    enter({static_cast<std::uint16_t>(slot->second)}, only(1));
    return TailCallOutcome::taken;
  }

  void tail_call() {
    const TailCallOutcome outcome = try_tail_call();
    if (outcome != TailCallOutcome::taken) forget(kCallerSaved);
    trace_.tail_call_outcomes |= 1U << static_cast<unsigned>(outcome);
    if (trace_.step_count < limits_.recorded_steps) trace_.steps.back().tail_call = outcome;
  }

  void leave() {
    trace_.result = record(Event::Type::exit).value = registers_[0];
    const Frame& frame = frames_[--nesting_];
    registers_ = frame.callers_registers;
    end_call();
    registers_[0] = trace_.result;
    next_ = frame.return_to;
    std::optional<Loop> loop = frame.loop;
    if (!loop) return;
    if (!trace_.result.is_number()) fail("the callback's result is not a number");
    ++loop->done;
    go_on_with(*loop, trace_.result.bits != 0);
  }

  const Case& case_;
  const TreeFeatures& features_;
  const RunLimits& limits_;
  StackDepths& depths_;
  std::vector<Store> regions_;
  std::array<Store, arena_pages(0).size()> arena_;
  bool uses_arena_ = case_.uses_arena();
  std::vector<Frame> frames_;  // the first `nesting_` are live
  unsigned nesting_ = 0;
  std::uint32_t total_steps_ = 0;

  const Input* input_ = nullptr;
  Trace trace_;
  RegisterFile registers_;
  std::vector<Value> stack_arguments_;
  bool arguments_are_incoming_ = false;
  Location at_;
  Location next_;
  Fate fate_ = Fate::kept;  // of the instruction at `at_`
  Event elided_;
  Store context_;
  std::uint32_t segment_ = 0;
  unsigned tail_call_count_ = 0;
  unsigned helper_ordinal_ = 0;
  std::optional<Helpers> helpers_;
  std::optional<Attempt::Stray> stray_;
};

}  // namespace

Reference interpret(const Case& test_case, const TreeFeatures& features, const RunLimits& limits) {
  check_form(test_case);
  if (test_case.attachments) return {};
  Reference reference{.stack_depths = direct_stack_depths(test_case)};
  for (auto& depths : reference.stack_depths) {
    if (limits.fates != nullptr) std::ranges::fill(depths, 0);
  }
  Interpreter interpreter(test_case, features, limits, reference.stack_depths);
  for (const Input& input : test_case.inputs) reference.traces.push_back(interpreter.run(input));
  reference.call_load = check_frames(test_case, reference.stack_depths);
  return reference;
}

Attempt attempt(const Case& test_case, const Input& input, const RunLimits& limits) {
  static const TreeFeatures any_tree;
  StackDepths depths = direct_stack_depths(test_case);
  return Interpreter(test_case, any_tree, limits, depths).attempt(input);
}

}  // namespace jitcheck::bpf
