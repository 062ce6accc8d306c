#include "solver/ir/executor.hpp"

#include <algorithm>
#include <utility>

namespace jitcheck::solver::ir {
namespace {

// A short program takes some tens of thousands.
constexpr std::uint64_t kMaxSteps = 20'000'000;
constexpr std::size_t kDeepestCall = 200;
constexpr unsigned kIdleBlocks = 16;

// The comparison with which that block may count the turns of a loop.
const Instruction* order_test_in(const Block& block) {
  const auto test = std::ranges::find_if(block.code, [](const Instruction& each) {
    const bool compares_variables =
        each.opcode == Opcode::ne && each.operands[1].kind == Operand::Kind::local;
    return compares_variables || (each.opcode >= Opcode::ult && each.opcode <= Opcode::sle);
  });
  return test != block.code.end() ? &*test : nullptr;
}

// In "!error && i < length", the count comes after the loop's head.
std::size_t counting_block(const Function& function, std::size_t index) {
  const Block& head = function.blocks[index];
  const Instruction& last = head.code.back();
  if (order_test_in(head) != nullptr || last.opcode != Opcode::branch) return index;
  for (const std::size_t next : last.blocks) {
    if (order_test_in(function.blocks[next]) != nullptr) return next;
  }
  return index;
}

unsigned size_of(const Instruction& access) { return (access.bits + 7) / 8; }

}  // namespace

Executor::Executor(const Program& program, Path& path, Stretch stretch)
    : program_(program),
      path_(path),
      stretch_(std::move(stretch)),
      memory_(program, path, stretch_.slots) {}

Executor::Frame::Frame(const Program& whole, const Function& called)
    : program(whole), function(called) {
  if (!program.spare_locals.empty()) {
    locals = std::move(program.spare_locals.back());
    program.spare_locals.pop_back();
  }
  locals.resize(std::max({locals.size(), function.locals, function.parameters}));
}

Term Executor::call(std::string_view name, const std::vector<Term>& arguments) {
  const auto function = std::ranges::find(program_.functions, name, &Function::name);
  if (function == program_.functions.end() || function->parameters != arguments.size()) {
    throw NotUnderstood("the JIT has no function {}() with {} parameters", name, arguments.size());
  }
  Frame frame(program_, *function);
  for (std::size_t index = 0; index < arguments.size(); ++index)
    frame.locals[index] = {arguments[index]};
  return run(frame).bits;
}

Term Executor::used(const Frame& frame, const Instruction& instruction, std::size_t operand) {
  const Value value = value_of(frame.locals, instruction.operands[operand]);
  if (!value.poison.is_surely(false)) {
    path_.require(!value.poison, Message(Claim::value_defined, instruction.place), false);
  }
  return value.bits;
}

void Executor::read_phis(const Frame& frame, std::size_t from, std::size_t to, Values& values) {
  values.clear();
  for (const Instruction& phi : frame.function.blocks[to].code) {
    if (phi.opcode != Opcode::phi) break;
    values.push_back(value_of(
        frame.locals, phi.operands[std::ranges::find(phi.blocks, from) - phi.blocks.begin()]));
  }
}

void Executor::note_choice(Word choice) {
  choices_.push_back(choice);
  if (looks_) looks_->note_choice(choice);
}

Value Executor::run(Frame& frame) {
  const Function& function = frame.function;
  if (function.blocks.empty()) {
    memory_.oldest_used = 0;
    return {run_host(function.name, frame.arguments())};
  }
  Values phis;
  const Block* counting = nullptr;
  for (std::size_t index = 0;;) {
    const Block& block = function.blocks[index];
    program_.note(block, Use::run);
    steps_ += block.code.size();
    if (steps_ > kMaxSteps || calls_.size() > kDeepestCall)
      throw ClaimViolation(Claim::jit_terminates, true);
    for (std::size_t at = 0; at < phis.size(); ++at) frame.locals[block.code[at].result] = phis[at];
    for (std::size_t at = phis.size(); at + 1 < block.code.size(); ++at)
      step(frame, block.code[at]);
    const Instruction& last = block.code.back();
    if (last.opcode == Opcode::ret) {
      for (const Word allocation : frame.allocations) memory_.release(allocation);
      if (looks_) looks_->leave(calls_.size());
      return last.operands.empty() ? Value{} : value_of(frame.locals, last.operands[0]);
    }
    if (block.heads_loop) counting = &function.blocks[counting_block(function, index)];
    if (&block == counting) tell_of_loop(frame, block);
    if (block.rejoins_at && is_idle_branch(frame, index, phis)) {
      index = *block.rejoins_at;
      continue;
    }
    const std::size_t from = std::exchange(index, choose_successor(frame, block));
    if (!last.operands.empty() && !value_of(frame.locals, last.operands[0]).bits.is_constant())
      note_choice((Word{block.number} << 32) + index);
    read_phis(frame, from, index, phis);
  }
}

std::size_t Executor::choose_successor(Frame& frame, const Block& block) {
  const Instruction& last = block.code.back();
  if (last.opcode == Opcode::jump) return last.blocks[0];
  if (last.opcode == Opcode::unreachable)
    throw ClaimViolation(Message(Claim::unreachable_not_reached, last.place), false);
  if (last.opcode == Opcode::unsupported) throw NotUnderstood("{} is not understood", last.place);
  const Term term = used(frame, last, 0);
  if (last.opcode == Opcode::branch) {
    const bool scans_stretch =
        block.heads_loop && !term.is_constant() &&
        (term.node()->dependence.kinds & (Dependence::input | Dependence::placement)) == 0;
    const bool holds =
        scans_stretch ? memory_.fix(term) != 0 : path_.decide(Condition::from_bit(term & 1));
    return last.blocks[holds ? 0 : 1];
  }
  std::size_t index = 0;
  while (index < last.numbers.size() && !path_.decide(equal(term, last.numbers[index]))) ++index;
  return last.blocks[index];
}

void Executor::step(Frame& frame, const Instruction& instruction) {
  if (only_computes(instruction)) return compute_into(frame.locals, instruction);
  const auto operand = [&](std::size_t index) { return used(frame, instruction, index); };
  Value& result = frame.locals[instruction.result];
  switch (instruction.opcode) {
    case Opcode::allocate:
      result = {frame.allocations.emplace_back(memory_.allocate(instruction.numbers[0], false))};
      break;
    case Opcode::load:
      result = {
          sign_extend(load(operand(0), size_of(instruction), instruction.place), instruction.bits)};
      break;
    case Opcode::store: store(frame, instruction); break;
    case Opcode::copy_memory: copy(operand(0), operand(1), operand(2), instruction.place); break;
    case Opcode::set_memory: memory_.fill(operand(0), operand(1), operand(2)); break;
    case Opcode::call: make_call(frame, instruction); break;
    default: throw NotUnderstood("{} is not understood", instruction.place);
  }
}

void Executor::tell_of_loop(const Frame& frame, const Block& head) {
  const Instruction* test = looks_ ? order_test_in(head) : nullptr;
  if (!looks_ || test == nullptr) return;
  // In "0 <= i", the counter comes second.
  const std::size_t first = test->operands[0].kind == Operand::Kind::constant ? 1 : 0;
  const Term counter = value_of(frame.locals, test->operands[first]).bits;
  const Term bound = value_of(frame.locals, test->operands[1 - first]).bits;
  if (!are_constant(counter, bound)) return;
  // A call that has scanned the program must be run again, for its scan to be seen.
  if (looks_->pass_loop_head(calls_.size(), head, counter.constant(), bound.constant(),
                             frame.locals[test->result].bits != 0))
    memory_.oldest_used = 0;
}

Term Executor::load(Term address, unsigned size, const std::string& place) {
  // A pointer to one instruction or another must be known, to tell a look from a plain read.
  if (looks_ && (dependence_of(address).kinds & Dependence::input) != 0 &&
      looks_->is_in_program(path_.value_at_zero(address)))
    address = path_.choose(address);
  const Term held = memory_.load(address, size);
  if (!looks_ || !looks_->is_in_program(address)) return held;
  return looks_->read(memory_, address.constant(), size, place).value_or(held);
}

void Executor::copy(Term to, Term from, Term size, const std::string& place) {
  memory_.copy(to, from, size);
  if (!looks_ || !looks_->is_in_program(from)) return;
  looks_->follow_copy(memory_.fix(to), {from.constant(), memory_.fix(size)});
  // The copy of an instruction or two is a read of them.
  for (Word byte = 0; looks_->is_in_program(from) && byte < memory_.fix(size); ++byte)
    memory_.store(to + byte, 1, load(from + byte, 1, place));
}

void Executor::store(const Frame& frame, const Instruction& instruction) {
  Term value = used(frame, instruction, 0);
  if (instruction.increments && pending_words_) {
    value = value + *pending_words_;
    pending_words_.reset();
    ++markers_met_;
  }
  memory_.store(used(frame, instruction, 1), size_of(instruction),
                zero_extend(value, instruction.bits));
}

void Executor::make_call(Frame& frame, const Instruction& instruction) {
  const std::size_t given = instruction.operands.size() - 1;
  const Word callee = (path_.choose(used(frame, instruction, given)) - kFirstFunction) / 4;
  if (callee >= program_.functions.size())
    throw NotUnderstood("{} calls outside the JIT", instruction.place);
  Frame called(program_, program_.functions[callee]);
  for (std::size_t index = 0; index < std::max(given, called.function.parameters); ++index) {
    const Term argument = index < given ? used(frame, instruction, index) : 0;
    if (index < called.function.parameters) called.locals[index] = {argument};
  }
  calls_.push_back(&instruction);
  const Value result = frame.locals[instruction.result] = run_or_recall(callee, called);
  calls_.pop_back();
  if (instruction.bits != 32 || !result.bits.is_constant()) return;
  const auto marker =
      stretch_.words_after_marker.find(jitcheck::zero_extend(result.bits.constant(), 32));
  if (marker != stretch_.words_after_marker.end()) pending_words_ = marker->second;
}

Value Executor::run_or_recall(Word callee, Frame& frame) {
  if (const PureCall* known = program_.pure_calls.recall(callee, frame.arguments(), path_)) {
    memory_.skip_objects(known->objects);
    for (const Word choice : known->choices) note_choice(choice);
    return {known->result};
  }
  const std::size_t first_own = memory_.object_count(), first_choice = choices_.size();
  const std::size_t first_decision = path_.decisions().size(), consulted = path_.consultations();
  const std::size_t outer = std::exchange(memory_.oldest_used, first_own);
  const Value result = run(frame);
  const auto decisions = std::span(path_.decisions()).subspan(first_decision);
  if (memory_.oldest_used != 0 && memory_.oldest_used == first_own &&
      result.poison.is_surely(false) && path_.consultations() - consulted == decisions.size()) {
    PureCall call{callee,
                  {},
                  {decisions.begin(), decisions.end()},
                  {choices_.begin() + as_signed(first_choice), choices_.end()},
                  result.bits,
                  memory_.object_count() - first_own};
    for (const Value& argument : frame.arguments()) call.arguments.push_back(argument.bits);
    program_.pure_calls.keep(std::move(call), path_);
  }
  memory_.oldest_used = std::min(memory_.oldest_used, outer);
  return result;
}

Term Executor::run_host(const std::string& name, Arguments arguments) {
  if (name == "jitcheck_host_allocate")
    return memory_.allocate(memory_.fix(arguments[0].bits), path_.choose(arguments[1].bits) != 0);
  if (name == "jitcheck_host_allocate_percpu")
    return leaves_percpu_unread_ ? memory_.allocate_unread(arguments[0].bits)
                                 : memory_.allocate(memory_.fix(arguments[0].bits), true);
  if (name == "jitcheck_host_allocate_text") {
    const Term shift =
        images_ < stretch_.image_shifts.size() ? stretch_.image_shifts[images_++] : 0;
    return shift + memory_.allocate(memory_.fix(arguments[0].bits), true);
  }
  if (name.starts_with("jitcheck_host_note_")) return 0;
  if (name == "jitcheck_host_free") {
    memory_.release(arguments[0].bits);
  } else if (name == "jitcheck_host_copy_text") {
    memory_.copy(arguments[0].bits, arguments[1].bits, arguments[2].bits);
  } else if (name == "jitcheck_host_log") {
    last_logged_at_.clear();
    for (const Instruction* each : calls_) last_logged_at_ += each->place + " ";
  } else if (name == "jitcheck_host_warn") {
    throw ClaimViolation(Message(Claim::warning_not_reached, calls_.back()->place), true);
  } else {
    throw NotUnderstood("{} needs a part of the kernel that jitcheck does not supply",
                        calls_.back()->place);
  }
  return 0;
}

bool Executor::is_idle_branch(Frame& frame, std::size_t block, Values& phis) {
  const Block& start = frame.function.blocks[block];
  const Instruction& last = start.code.back();
  if (last.opcode != Opcode::branch && last.opcode != Opcode::multiway) return false;
  const Value term = value_of(frame.locals, last.operands[0]);
  if (term.bits.is_constant() || !term.poison.is_surely(false)) return false;
  std::optional<Values> agreed;
  unsigned budget = kIdleBlocks;
  for (const std::size_t next : last.blocks) {
    if (!is_idle_way(frame, block, next, start.rejoins_at.value_or(0), agreed, budget))
      return false;
  }
  phis = std::move(agreed).value_or(Values{});
  return true;
}

// The values that it sets on the way are used past the join only through the join's phis.
bool Executor::is_idle_way(Frame& frame, std::size_t from, std::size_t to, std::size_t join,
                           std::optional<Values>& phis, unsigned& budget) {
  const Block& block = frame.function.blocks[to];
  program_.note(block, Use::read);
  Values arriving;
  read_phis(frame, from, to, arriving);
  if (to == join) {
    if (!phis) phis = arriving;
    return std::ranges::equal(arriving, *phis, [](const Value& left, const Value& right) {
      return left.bits == right.bits && left.poison.bit() == right.poison.bit();
    });
  }
  if (block.heads_loop || budget-- == 0) return false;
  for (std::size_t at = 0; at < arriving.size(); ++at)
    frame.locals[block.code[at].result] = arriving[at];
  for (std::size_t at = arriving.size(); at + 1 < block.code.size(); ++at) {
    if (!step_idly(frame, block.code[at])) return false;
  }
  const Instruction& last = block.code.back();
  if (last.blocks.empty() ||
      (!last.operands.empty() && !value_of(frame.locals, last.operands[0]).poison.is_surely(false)))
    return false;
  return std::ranges::all_of(last.blocks, [&](std::size_t next) {
    return is_idle_way(frame, to, next, join, phis, budget);
  });
}

bool Executor::step_idly(Frame& frame, const Instruction& instruction) {
  if (only_computes(instruction)) {
    compute_into(frame.locals, instruction);
    return true;
  }
  if (instruction.opcode != Opcode::load && instruction.opcode != Opcode::store) return false;
  const Value first = value_of(frame.locals, instruction.operands.front());
  const Value address = value_of(frame.locals, instruction.operands.back());
  const auto held = memory_.peek(address.bits, size_of(instruction));
  if (looks_ && looks_->is_in_program(address.bits) &&
      looks_->is_look(memory_, address.bits.constant()))
    return false;
  if (!held || !(first.poison || address.poison).is_surely(false)) return false;
  if (instruction.opcode == Opcode::store)
    return *held == zero_extend(first.bits, instruction.bits);
  frame.locals[instruction.result] = {sign_extend(*held, instruction.bits)};
  return true;
}

}  // namespace jitcheck::solver::ir
