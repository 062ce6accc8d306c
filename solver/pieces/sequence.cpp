#include "solver/pieces/sequence.hpp"

#include "bpf/case/environment.hpp"
#include "bpf/isa/semantics.hpp"

namespace jitcheck::solver {

Term BpfRun::value_in(std::size_t cell) const {
  const auto found = written_.find(cell);
  return found != written_.end() ? found->second : relation_.registers.cells()[cell].initial;
}

Term BpfRun::second_operand(const Statement& statement) {
  const bpf::Form& form = *statement.form;
  if (form.has_src) return get(statement.src);
  // A shift that stands for a product is beyond the solver until its factor is known.
  const bool is_product = form.op == bpf::Op::mul || form.divides();
  return is_product && path_.values_of(statement.imm, 128) ? path_.choose(statement.imm)
                                                           : statement.imm;
}

Term BpfRun::compute(const bpf::Form& form, Term dst, Term operand) {
  if (!splits_divisors || !form.divides()) return bpf::compute(form, dst, operand);
  const bool is_quotient = form.op == bpf::Op::div || form.op == bpf::Op::sdiv;
  if (path_.decide(equal(zero_extend(operand, form.bits), 0)))
    return is_quotient ? 0 : zero_extend(dst, form.bits);
  if ((form.op == bpf::Op::sdiv || form.op == bpf::Op::smod) &&
      path_.decide(equal(zero_extend(~operand, form.bits), 0)))
    return is_quotient ? zero_extend(Term(0) - dst, form.bits) : 0;
  return bpf::compute(form, dst, operand);
}

std::size_t BpfRun::step(const Statement& statement, const Arena& arena) {
  const bpf::Form& form = *statement.form;
  if (form.kind == bpf::Kind::jump) return statement.target;
  const Term operand = second_operand(statement);
  const Term dst = get(statement.dst);
  Term result = operand;
  switch (form.kind) {
    case bpf::Kind::branch:
      return path_.decide(bpf::is_taken(form, dst, operand)) ? statement.target : statement.end();
    case bpf::Kind::store:
      memory.store(dst + statement.off, {form.size}, operand);
      return statement.end();
    case bpf::Kind::load:
      result = bpf::compute(form, dst, memory.load(operand + statement.off, {form.size}));
      break;
    case bpf::Kind::cast:
      result = bpf::cast_address<Term>(form, operand, arena.user, bpf::kThisCpuOffset);
      break;
    case bpf::Kind::alu: result = compute(form, dst, operand); break;
    default: break;
  }
  written_[relation_.cell_of(statement.dst)] = result;
  return statement.end();
}

void BpfRun::run(std::span<const Statement> statements, std::size_t slot, const Arena& arena) {
  exit = slot;
  for (const Statement& statement : statements) {
    if (statement.slot == exit) exit = step(statement, arena);
  }
}

Sequence::Sequence(Path& path, Relation& relation, std::span<const Statement> statements,
                   std::size_t slot, Against against, const Arena& arena)
    : path_(path),
      relation_(relation),
      arena_(arena),
      end_(statements.back().end()),
      memory_(path),
      source_(path, relation, memory_) {
  source_.splits_divisors = against == Against::statements;
  source_.run(statements, slot, arena);
}

void Sequence::require_same_state(const std::function<Term(std::size_t)>& value_in,
                                  MemorySide& memory, const Leeway& leeway) {
  for (std::size_t cell = 0; cell < relation_.registers.cells().size(); ++cell) {
    const Term expected = source_.value_in(cell), actual = value_in(cell);
    if (expected != actual &&
        !path_.decide(relation_.is_free(relation_.registers.cells()[cell].number, leeway)))
      path_.require(equal(expected, actual), source_.has_written(cell)
                                                 ? Claim::result_correct
                                                 : Claim::other_registers_preserved);
  }
  // The other side has written no byte but these.
  for (const SharedMemory::Byte& byte : source_.memory.writes())
    path_.require(equal(source_.memory.content(byte.place), memory.content(byte.place)),
                  Claim::stored_value_correct);
}

void Sequence::require_of_code(const Code& code, Range words, Term next, const Leeway& leeway) {
  MemorySide memory(path_, memory_, &source_.memory);
  // The statements may be a whole loop, of which this is one turn.
  const Departure end =
      run_code(path_, relation_.registers, memory, code, words.start, words, true, false);
  path_.require(equal(end.address, next) && end.how <= arm64::Branch::direct,
                Claim::successor_correct);
  require_same_state([&](std::size_t cell) { return relation_.registers.cells()[cell].value; },
                     memory, leeway);
  path_.require(memory.accesses().size() <= source_.memory.accesses().size(),
                Claim::no_split_access, false);
}

void Sequence::require_of_statements(std::span<const Statement> others, const Leeway& leeway) {
  BpfRun other(path_, relation_, memory_, &source_.memory);
  other.splits_divisors = source_.splits_divisors;
  other.run(others, others.empty() ? end_ : others.front().slot, arena_);
  path_.require(other.exit == source_.exit, Claim::successor_correct);
  require_same_state([&](std::size_t cell) { return other.value_in(cell); }, other.memory, leeway);
}

}  // namespace jitcheck::solver
