#include "solver/programs/functions.hpp"

#include <ranges>

#include "bpf/case/liveness.hpp"
#include "bpf/case/stack_arguments.hpp"
#include "bpf/loader/loadable.hpp"

namespace jitcheck::solver {
namespace {

// Reads the functions of one program.
class FunctionReader {
 public:
  FunctionReader(const oracle::CompiledCase& compiled, std::uint16_t program,
                 const host::HostedJit& jit, const bpf::TreeFeatures& features)
      : compiled_(compiled),
        case_(*compiled.test_case),
        program_(case_.programs[program]),
        lowered_((compiled.rewritten ? compiled.rewritten->lowered : compiled.lowered)[program]),
        jit_(jit),
        features_(features) {
    for (std::size_t index = 0; index < lowered_.size(); ++index) {
      if (!lowered_[index].slots.empty())
        order_.push_back({program, static_cast<std::uint16_t>(index)});
    }
    if (compiled.rewritten)
      std::ranges::sort(order_, {}, [&](bpf::Location at) {
        return compiled.rewritten->first_slots[program][at.function];
      });
  }

  void add_to(std::deque<JittedFunction>& functions) const {
    const std::size_t first = functions.size();
    for (const bpf::Location at : order_) {
      if (is_exception_callback(at.function) && !can_throw()) continue;
      JittedFunction& function = functions.emplace_back();
      function.at = at;
      function.image = image_of(at);
      function.machine = case_.machine;
      function.starts = lowered_[at.function].starts;
      function.boundary = &functions[first];
      function.shares_count = program_.has(bpf::Kind::tail_call);
      read_code(function);
      read_statements(function);
      find_live_registers(function);
      describe_frame(function);
    }
  }

 private:
  [[nodiscard]] const host::Image& image_of(bpf::Location at) const {
    return compiled_.code.value().image_of(at);
  }

  [[nodiscard]] bool is_exception_callback(std::size_t function) const {
    return program_.has(bpf::Kind::throw_call) && program_.exception_callback() == function;
  }

  // A verifier keeps the callback even if it has removed each throw as dead code.
  [[nodiscard]] bool can_throw() const {
    bool throws = false;
    for_each_instruction(case_, [&](const bpf::Instruction& each, bpf::Location at) {
      throws |= at.program == order_[0].program && each.kind() == bpf::Kind::throw_call &&
                !(compiled_.rewritten && compiled_.rewritten->is_dead(at));
    });
    return throws;
  }

  // Of those that it passes. A verifier may have removed some that the case has.
  static Word stack_arguments_stored(const JittedFunction& function) {
    Word count = 0;
    for (const Statement& each : function.statements) {
      if (each.form->kind == bpf::Kind::store_argument)
        count = std::max(count, (0 - each.off.constant()) / sizeof(Word));
    }
    return count;
  }

  void read_code(JittedFunction& function) const {
    const host::Image& image = function.image;
    function.code = {.entry = (image.entry - image.code.start) / 4,
                     .image = image.code.start,
                     .private_stack = image.private_stack};
    for (Word address = image.code.start; address < image.code.end(); address += 4)
      function.code.words.emplace_back(jit_.memory().word_at(address));
    for (const std::uint32_t offset : image.slot_offsets)
      function.code.starts.push_back(offset / 4);
    if (!std::ranges::is_sorted(function.code.starts) ||
        function.code.starts.back() > function.code.words.size())
      throw NotUnderstood("the JIT's line offsets are out of order");
  }

  // The verifier has put the number of a subprogram into the offset.
  [[nodiscard]] bpf::Location subprogram_in(const bpf::Slot& slot) const {
    return order_.at(slot.off);
  }

  [[nodiscard]] Callee callee_of(const bpf::Form& form, const bpf::Slot& slot,
                                 const bpf::Instruction& origin) const {
    Callee callee{bpf::kCallBase + as_word(slot.imm)};
    if (form.kind == bpf::Kind::local_call) {
      const bpf::Location at = subprogram_in(slot);
      callee.address = image_of(at).entry;
      callee.prototype.arguments.resize(bpf::kRegisterArguments + arguments_[at.function].incoming);
    } else if (form.calls_kfunc()) {
      if (const bpf::Prototype* given = case_.prototype_of(origin)) callee.prototype = *given;
      if (origin.kind() == bpf::Kind::throw_call) callee.prototype = {bpf::kVoid, {bpf::CType{}}};
      // A verifier leaves the kfunc's id there for a JIT that can call any address.
      if (const auto id = loader::callee_id(origin); id && compiled_.rewritten)
        callee.address = compiled_.rewritten->verification.callees.at(*id);
    } else if (as_word(slot.imm) <= bpf::kMaxHelperId && features_.inlined_helpers[slot.imm]) {
      callee.inlined = slot.imm;
    }
    callee.is_timer = origin.kind() == bpf::Kind::may_goto;
    return callee;
  }

  void read_statements(JittedFunction& function) const {
    const std::span slots(lowered_[function.at.function].slots);
    for (std::size_t slot = 0; slot < slots.size(); slot = function.statements.back().end()) {
      const auto read = features_.numbering.decode(slots.subspan(slot), forms_);
      if (!read)
        throw NotUnderstood("the JIT has got an instruction with the unknown opcode {:#04x}",
                            slots[slot].opcode);
      Statement& statement =
          function.statements.emplace_back(statement_for(read->instruction, slot));
      const bpf::Form& form = *statement.form;
      if (form.jumps()) function.landings.insert(statement.target = slot + 1 + read->distance);
      if (form.is_wide() && slots[slot].src == bpf::kPseudoFunction)
        statement.imm = image_of(subprogram_in(slots[slot])).entry;
      if (form.calls() && form.kind != bpf::Kind::tail_call)
        function.callees[slot] =
            callee_of(form, slots[slot], instruction_at(case_, function.origin_of(slot)));
    }
    for (const bpf::Instruction& each : program_.functions[function.at.function].code) {
      if (each.kind() == bpf::Kind::load_label)
        function.landings.insert(function.starts[each.target]);
    }
  }

  static bpf::Instruction instruction_of(const Statement& statement) {
    return {statement.form, static_cast<bpf::Register>(statement.dst.constant()),
            static_cast<bpf::Register>(statement.src.constant())};
  }

  static bpf::Registers registers_named(const JittedFunction& function) {
    bpf::Registers named = 0;
    for (const Statement& each : function.statements)
      named |= bpf::only(each.dst.constant()) | bpf::only(each.src.constant());
    return named;
  }

  static bpf::Registers live_before(const Statement& statement, const JittedFunction& function) {
    const bpf::Instruction instruction = instruction_of(statement);
    const bpf::Kind kind = instruction.kind();
    const bool goes_on =
        kind != bpf::Kind::jump && kind != bpf::Kind::exit && kind != bpf::Kind::indirect_jump;
    bpf::Registers live = goes_on ? function.live[statement.end()] : 0;
    if (statement.form->jumps()) live |= function.live.at(statement.target);
    if (kind == bpf::Kind::indirect_jump) live = ~bpf::only(bpf::kAuxiliary);
    if (const auto output = instruction.output()) live &= ~bpf::only(*output);
    if (const auto callee = function.callees.find(statement.slot);
        callee != function.callees.end() && callee->second.is_timer)
      return function.live[statement.end()] | bpf::only(bpf::kAuxiliary);
    if (statement.form->calls()) return (live & ~bpf::kCallerSaved) | bpf::kArguments;
    return live | instruction.inputs();
  }

  // A register that the function does not name still holds its caller's value.
  static void find_live_registers(JittedFunction& function) {
    const bpf::Registers always =
        (bpf::kCalleeSaved & ~registers_named(function)) | bpf::only(bpf::kFramePointer);
    function.live.assign(function.statements.back().end() + 1, always);
    function.live.back() |= bpf::only(0);
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (const Statement& each : std::views::reverse(function.statements)) {
        const bpf::Registers live = live_before(each, function) | always;
        has_changed = std::exchange(function.live[each.slot], live) != live || has_changed;
      }
    }
  }

  void describe_frame(JittedFunction& function) const {
    const std::size_t index = function.at.function;
    const bpf::Registers named = registers_named(function);
    Outline& outline = function.outline;
    outline.shape = {.depth = lowered_[index].stack_depth,
                     .copies_frame_pointer = bpf::includes(named, bpf::kFramePointer),
                     .private_stack = function.image.private_stack.size != 0,
                     .outgoing = stack_arguments_stored(function)};
    for (std::size_t reg = 0; reg < outline.shape.uses.size(); ++reg)
      outline.shape.uses[reg] = bpf::includes(named, reg + 6);
    outline.calls = !function.callees.empty();
    outline.tail_calls = std::ranges::any_of(function.statements, [](const Statement& each) {
      return each.form->kind == bpf::Kind::tail_call;
    });
    outline.is_subprogram = index != 0;
    outline.reaches_tail_call =
        outline.tail_calls || (!compiled_.rewritten && lowered_[index].tail_call_reachable);
    outline.takes_arguments = arguments_[index].incoming != 0;
    if (case_.uses_arena(program_))
      outline.arena = {case_.machine.kernel_arena, case_.machine.user_arena};
    outline.is_exception_callback = is_exception_callback(index);
  }

  const oracle::CompiledCase& compiled_;
  const bpf::Case& case_;
  const bpf::Program& program_;
  const bpf::LoweredProgram& lowered_;
  const host::HostedJit& jit_;
  const bpf::TreeFeatures& features_;
  std::vector<const bpf::Form*> forms_ = features_.lowered_forms();
  std::vector<bpf::StackArguments> arguments_ = count_stack_arguments(case_, program_);
  std::vector<bpf::Location> order_;  // as the kernel numbers them
};

}  // namespace

void JittedFunction::assume_machine(Path& path) const {
  path.assume(has_vhe(path) == machine.vhe && has_sb(path) == machine.sb &&
              has_lrcpc2(path) == (machine.rcpc == bpf::Rcpc::lrcpc2));
}

bpf::Location JittedFunction::origin_of(std::size_t slot) const {
  const auto later = std::ranges::upper_bound(starts, slot) - starts.begin();
  return {at.program, at.function,
          static_cast<std::uint32_t>(std::max<std::ptrdiff_t>(later, 1) - 1)};
}

std::deque<JittedFunction> functions_of(const oracle::CompiledCase& compiled,
                                        const host::HostedJit& jit,
                                        const bpf::TreeFeatures& features) {
  std::deque<JittedFunction> functions;
  for (std::size_t program = 0; program < compiled.test_case->programs.size(); ++program)
    FunctionReader(compiled, program, jit, features).add_to(functions);
  return functions;
}

}  // namespace jitcheck::solver
