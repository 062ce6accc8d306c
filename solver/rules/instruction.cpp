#include "solver/rules/instruction.hpp"

#include "bpf/case/environment.hpp"
#include "bpf/case/parser.hpp"
#include "solver/rules/neighbours.hpp"

namespace jitcheck::solver {
namespace {

using arm64::kStackPointer;
using bpf::form_named;
using bpf::kAuxiliary;
using bpf::kFramePointer;

// For a program with one function.
void move_into_subprogram(bpf::Case& test_case) {
  std::vector<bpf::Function>& functions = test_case.programs[0].functions;
  functions.insert(functions.begin(), {{{.form = &form_named("call_local"), .target = 1},
                                        {.form = &form_named("exit")}}});
}

}  // namespace

InstructionProof::InstructionProof(const ProofContext& context, Path& path,
                                   const Statement& statement, Shape shape)
    : Proof(context, path),
      form_(*statement.form),
      shape_(shape),
      dst_(statement.dst),
      src_(statement.src),
      off_(statement.off),
      imm_(statement.imm) {
  if (shape_.outgoing == 0) shape_.outgoing = conventions_.features.most_stack_arguments();
  first_slot_ = shape_.source(conventions_.features.numbering).slots.size();
}

void InstructionProof::place_arena_anywhere() {
  constexpr unsigned kPageBits = std::countr_zero(bpf::kPageSize);
  const auto any_page = [&](const char* name, unsigned bits) {
    return shift_left(path_.variable(name, bits - kPageBits), kPageBits);
  };
  arena_ = {any_page("kernel_arena_page", 47) | ~mask_of(47),
            any_page("user_arena_page", bpf::kUserAddressBits)};
  path_.assume(between(bpf::kLowestArena, arena_->kernel, bpf::kHighestArena));
  path_.assume(!equal(arena_->user, 0));
}

FunctionSource InstructionProof::function_with(const std::vector<Slot>& slots) const {
  FunctionSource function = shape_.source(conventions_.features.numbering);
  function.slots.append_range(slots);
  // A JIT may look two instructions ahead only where there are that many.
  if (slots.size() == 1 && is_plain(form_))
    function.slots.push_back({form_named("mov64_imm").opcode});
  function.slots.push_back({form_named("exit").opcode});
  function.subject = first_slot_ + subject_;
  function.wants_private_stack = false;
  function.traits.has_arena = arena_.has_value();
  function.arena = arena_.value_or(Arena{});
  function.traits.faulting_accesses = form_.space != bpf::Space::plain ? 1 : 0;
  return function;
}

Compilation InstructionProof::compile_here(std::vector<FunctionSource> functions,
                                           const ir::Stretch& stretch,
                                           const std::function<void(ir::Executor&)>& prepare) {
  if (takes_arguments_)
    functions[0].incoming_arguments = conventions_.features.most_stack_arguments();
  if (is_subprogram_) functions.insert(functions.begin(), caller_of(functions[0]));
  Compilation compilation = compile(context_.jit, path_, functions, lse_, stretch, prepare);
  if (is_subprogram_ && !compilation.functions.empty())
    compilation.functions.erase(compilation.functions.begin());
  return compilation;
}

bool InstructionProof::have_same_body(const Compilation& one, const Compilation& other) const {
  if (one.functions.empty() || other.functions.empty())
    return one.functions.empty() == other.functions.empty();
  const Code &left = one.functions[0], &right = other.functions[0];
  for (std::size_t slot = first_slot_; slot + 1 < left.starts.size(); ++slot) {
    if (!std::ranges::equal(
            std::span(left.words).subspan(left.starts[slot], left.words_of(slot).size),
            std::span(right.words).subspan(right.starts[slot], right.words_of(slot).size)))
      return false;
  }
  return true;
}

void InstructionProof::check_neighbours(std::vector<FunctionSource> functions,
                                        const ir::Stretch& stretch, const Compilation& alone) {
  if (is_plain(form_)) {
    Shape largest = Shape::full();
    largest.depth = conventions_.features.most_stack();
    largest.private_stack = shape_.private_stack;
    deputy_ = neighbour_proof(context_, path_, statement(), depends_on_frame() ? shape_ : largest);
    deputy_->check();
    throw PathCovered();
  }
  const std::size_t own = functions[0].subject;
  functions[0].view = [&](const ir::Look& look) {
    return look.current == own
               ? any_neighbour(path_, conventions_, as_signed(look.seen - own)).bytes()
               : 0;
  };
  if (have_same_body(alone, compile_here(functions, stretch))) throw PathCovered();
  throw NotUnderstood("the JIT fuses {} with a neighbour", form_.name);
}

bool InstructionProof::compile_and_enter(std::vector<FunctionSource> functions,
                                         const ir::Stretch& stretch) {
  functions[0].hides_neighbours = true;
  Compilation compilation = compile_here(functions, stretch);
  // Paths that differ only in the prologue share one try of each of these.
  const Term taken = path_.taken().bit();
  const bool is_first =
      context_.first_paths.try_emplace(compilation.choices, taken).first->second == taken;
  if (compilation.has_looked_from_subject && (is_first || depends_on_frame()) &&
      path_.decide(path_.flag("has_neighbours")))
    check_neighbours(functions, stretch, compilation);
  // The code of a call depends on where its function lies, which its own rule varies.
  if (is_first && tries_subprogram_ && !is_subprogram_ && !form_.calls() &&
      path_.decide(path_.flag("is_subprogram"))) {
    is_subprogram_ = true;
    const Compilation in_program = std::exchange(compilation, compile_here(functions, stretch));
    // An access that may fault also has an entry in a table, which its words do not show.
    if (have_same_body(in_program, compilation) &&
        (form_.space == bpf::Space::plain || !path_.decide(path_.flag("faults"))))
      throw PathCovered();
    circumstances_ += " in a subprogram";
  }
  return enter(std::move(compilation));
}

bool InstructionProof::enter(Compilation compilation) {
  code_ = std::move(compilation.functions);
  executor_ = std::move(compilation.executor);
  circumstances_ += compilation.refused_at;
  if (code_.empty()) return false;
  // Paths that emit other instructions may have other bugs, so each gets its own counterexample.
  const Range words = window(subject_);
  for (Word word = words.start; word < words.end(); ++word)
    circumstances_ += std::format(" {:x}", path_.value_at_zero(code_[0].words[word]) >> 23);
  FrameRegisters frame = run_prologue(path_, conventions_, code_[0], frame_registers_);
  // The prologue builds the address piece by piece, which Z3 would take apart for each access.
  for (auto& [number, value] : frame) {
    if (arena_ && value != arena_->kernel &&
        (dependence_of(value).variables & dependence_of(arena_->kernel).variables).any() &&
        path_.is_certain(equal(value, arena_->kernel)))
      value = arena_->kernel;
  }
  relation_.enter(frame);
  return true;
}

Range InstructionProof::window(std::size_t first, std::size_t count) const {
  return code_[0].words_of(first_slot_ + first, count);
}

Term InstructionProof::address_of_slot(std::size_t slot) const {
  return code_[0].address_of(code_[0].starts[first_slot_ + slot]);
}

Departure InstructionProof::run(Bus& bus, Range words, std::size_t first) {
  return run_code(path_, registers_, bus, code_[0], first, words, lse_);
}

// The handler's registers are made without a fork, so that only those that it writes cause one.
Term InstructionProof::handle_fault(Term pc) {
  ir::Executor executor = *executor_;
  ir::Memory& memory = executor.memory();
  const Word state = memory.allocate(sizeof(jitcheck_registers), true);
  const Word report = memory.allocate(sizeof(jitcheck_fault_report), true);
  std::array<Term, arm64::kRegisterCount> at_fault;
  for (unsigned reg = 0; reg <= kStackPointer; ++reg) {
    at_fault[reg] = path_.variable(std::format("x{}_at_fault", reg), 64);
    for (const RegisterFile::Cell& cell : registers_.cells())
      at_fault[reg] = select(equal(cell.number, reg), cell.value, at_fault[reg]);
    memory.store(state + (reg * sizeof(Word)), sizeof(Word), at_fault[reg]);
  }
  memory.store(state + offsetof(jitcheck_registers, pc), sizeof(Word), pc);
  path_.require(!equal(executor.call("jitcheck_handle_fault", {code_[0].prog, state, report}), 0),
                Claim::fault_handled);
  const auto reported = [&](std::size_t offset) {
    return memory.load(report + offset, sizeof(Word));
  };
  fault_report_ = {reported(offsetof(jitcheck_fault_report, count)),
                   reported(offsetof(jitcheck_fault_report, is_write)),
                   reported(offsetof(jitcheck_fault_report, address)),
                   reported(offsetof(jitcheck_fault_report, pc))};
  for (unsigned reg = 0; reg <= kStackPointer; ++reg) {
    const Term value = memory.load(state + (reg * sizeof(Word)), sizeof(Word));
    if (value == at_fault[reg]) continue;
    if (!value.is_constant()) throw NotUnderstood("the fault handler computes with registers");
    registers_.set(reg, value);
  }
  return memory.load(state + offsetof(jitcheck_registers, pc), sizeof(Word));
}

void InstructionProof::run_to_next(Bus& bus, std::size_t slots) {
  Departure end = run(bus, window(0, slots), window(0).start);
  if (end.is_fault) {
    const Word offset = path_.choose(handle_fault(end.address) - address_of_slot(0));
    path_.require(offset % 4 == 0 && offset / 4 <= window(0, slots).size, Claim::fault_handled);
    end = run(bus, window(0, slots), window(0).start + (offset / 4));
  }
  path_.require(equal(end.address, address_of_slot(slots)) && end.how <= arm64::Branch::direct,
                Claim::falls_through);
}

void InstructionProof::require_others_kept(std::optional<Term> output,
                                           arm64::RegisterSet may_change) {
  // The verifier keeps a value in r11 only across branches, and instructions that name it.
  Leeway leeway = leeway_.value_or(Leeway{0, statement().names(kAuxiliary) || form_.jumps()});
  leeway.registers |= may_change;
  relation_.require_kept(output, leeway);
}

std::vector<bpf::Instruction> InstructionProof::witness_body(const Model& model) const {
  return {concrete(model)};
}

bool InstructionProof::is_faithful(const Model& model) const {
  // A case cannot compute with the stack's address.
  const bool names_frame = model(src_) == kFramePointer || model(dst_) == kFramePointer;
  return !names_frame || form_.name == "mov64_reg";
}

// Sets the registers, runs the body, and folds all registers into the result. Tail calls up to the
// limit then show a damaged count, or the call of a kfunc shows a damaged stack argument.
bpf::Case InstructionProof::witness_case(const Model& model, Sequel sequel) const {
  Shape shape = shape_;
  if (sequel != Sequel::passes_arguments) shape.outgoing = 0;
  const std::string frame = shape.assembly(model);
  bpf::Case test_case = bpf::parse_case(
      std::format("-- program main lowered\n{}exit\n-- mem 64\n-- array jumps 1\n0: main", frame));
  test_case.machine.lse = lse_;
  if (arena_ && bpf::can_hold_kernel_arena(model(arena_->kernel)))
    test_case.machine.kernel_arena = model(arena_->kernel);
  if (arena_) test_case.machine.user_arena = model(arena_->user);
  test_case.machine.vhe = model.holds(has_vhe(path_));
  test_case.machine.sb = form_.kind != bpf::Kind::barrier || model.holds(has_sb(path_));
  test_case.programs[0].functions[0].code.pop_back();
  const std::vector<bpf::Instruction> frame_code = test_case.programs[0].functions[0].code;

  std::map<unsigned, Word> values;
  for (unsigned reg = 0; reg < kFramePointer; ++reg)
    values[reg] = 0x0101'0101'0101'0101 * (reg + 1);
  for (const RegisterFile::Cell& cell : registers_.cells()) {
    for (unsigned reg = 0; reg < bpf::kRegisterCount; ++reg) {
      if (reg != kFramePointer && conventions_.registers[reg] == model(cell.number))
        values[reg] = model(cell.initial);
    }
  }
  const bool names_auxiliary = model(dst_) == kAuxiliary || model(src_) == kAuxiliary;
  if (names_auxiliary) values.try_emplace(kAuxiliary, 0);
  prepare_witness(model, values, test_case);
  std::vector<bpf::Instruction>& code = test_case.programs[0].functions[0].code;
  for (const auto& [reg, value] : values)
    code.push_back(with_imm(form_named("lddw"), reg, as_signed(value)));

  const std::size_t body_start = code.size();
  for (bpf::Instruction instruction : witness_body(model)) {
    if (instruction.form->names_instruction()) instruction.target += body_start;
    code.push_back(instruction);
  }
  if (form_.name == "mov64_reg" && model(src_) == kFramePointer)
    code.push_back(with_src(form_named("sub64_reg"), model(dst_), kFramePointer));
  if (form_.op == bpf::Op::cmpxchg && form_.bits == 32)
    code.push_back(with_src(form_named("mov32_reg"), 0, 0));
  const bool calls = form_.kind == bpf::Kind::helper_call || form_.kind == bpf::Kind::local_call;
  for (unsigned reg = calls ? 6 : 1; reg < bpf::kRegisterCount; ++reg) {
    if (reg < kFramePointer || (reg == kAuxiliary && names_auxiliary)) {
      code.push_back(with_src(form_named(reg % 2 == 0 ? "xor64_reg" : "add64_reg"), 0, reg));
    }
  }
  code.push_back({.form = &form_named("lddw_region"), .dst = 1});
  code.push_back({.form = &form_named("stxdw"), .dst = 1});
  if (sequel == Sequel::passes_arguments) {
    constexpr std::uint32_t kWitnessKfunc = 200;
    test_case.kfuncs[kWitnessKfunc].arguments.resize(bpf::kRegisterArguments +
                                                     model(shape.outgoing));
    code.push_back(with_imm(form_named("call_kfunc"), 0, kWitnessKfunc));
  }
  code.append_range(frame_code);
  if (sequel == Sequel::tail_calls) {
    code.insert(code.end(), {{.form = &form_named("lddw_array"), .dst = 2},
                             with_imm(form_named("mov64_imm"), 3, 0),
                             {.form = &form_named("tail_call")}});
  }
  code.insert(code.end(), {with_imm(form_named("mov64_imm"), 0, 0), {.form = &form_named("exit")}});
  return test_case;
}

Witness InstructionProof::witness(const ClaimViolation& /*violation*/) {
  for (const Term& reg : {src_, dst_}) {
    path_.prefer(!equal(reg, kFramePointer));
    path_.prefer(!equal(reg, kAuxiliary));
  }
  if (arena_) {
    path_.prefer(equal(arena_->user, Arena{}.user));
    path_.prefer(equal(arena_->kernel, Arena{}.kernel));
    for (const auto& [least, most] : bpf::kArenaStarts)
      path_.prefer(between(least, arena_->kernel, most));
  }
  prefer_replayable();
  for (const Term& term : {imm_, off_, shape_.stores.bit(), shape_.depth, shape_.outgoing})
    prefer_small(term);
  const Model model = path_.model();
  Witness found{
      {witness_case(model, Sequel::nothing), witness_case(model, Sequel::tail_calls)},
      is_faithful(model) && (!arena_ || bpf::can_hold_kernel_arena(model(arena_->kernel))),
      path_.describe(model)};
  if (model(shape_.outgoing) != 0)
    found.cases.push_back(witness_case(model, Sequel::passes_arguments));
  if (is_subprogram_) std::ranges::for_each(found.cases, move_into_subprogram);
  if (lse_) return found;
  // The seeds decide which store-exclusives fail.
  bpf::Case& flaky = found.cases.emplace_back(found.cases.front());
  flaky.machine.flaky_exclusives = true;
  for (Word seed = 1; seed < 32; ++seed) flaky.inputs.push_back({seed});
  return found;
}

}  // namespace jitcheck::solver
