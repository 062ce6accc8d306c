#include "solver/cpu.hpp"

#include <set>
#include <utility>

#include "arm64/disassembly.hpp"
#include "arm64/execute.hpp"
#include "arm64/extensions.hpp"
#include "bpf/case/environment.hpp"

namespace jitcheck::solver {
namespace {

using arm64::Access;
using arm64::Branch;
using arm64::Register31;

// The machine that arm64/machine.hpp describes.
struct Cpu {
  using Value = Term;

  bool decide(Condition condition) { return path.decide(condition); }
  Word choose(Term term) { return path.choose(term); }
  Term simplify(Term term) { return path.as_variable(term); }

  bool is_zero_register(Term number, Register31 meaning) {
    return meaning == Register31::zero && decide(equal(number, 31));
  }
  Term read(Term number, Register31 meaning) {
    return is_zero_register(number, meaning) ? 0 : registers.get(number);
  }
  void write(Term number, Register31 meaning, Term value) {
    if (!is_zero_register(number, meaning)) registers.set(number, value);
  }
  [[nodiscard]] arm64::Flags<Term> flags() const { return registers.flags; }
  void set_flags(const arm64::Flags<Term>& flags) { registers.flags = flags; }

  [[nodiscard]] Term pc() const { return address; }
  void branch(Term target, Branch how) { next = {target, how}; }
  void branch_if(Condition taken, Term target) {
    if (decide(taken)) next = {target, Branch::direct};
  }

  Term load(Term at, Access access) { return bus.load(at, access); }
  void store(Term at, Access access, Term value) { bus.store(at, access, value); }
  Term store_exclusive(Term at, Access access, Term value) {
    return bus.store_exclusive(at, access, value) ? 0 : 1;
  }
  void use_stack_pointer_if(Condition used) {
    if (decide(used))
      path.require(equal(zero_extend(registers.get(arm64::kStackPointer), 4), 0),
                   Claim::sp_aligned_at_access);
  }
  void barrier(arm64::Barrier kind) { bus.barrier(kind); }
  static void hint(Word /*number*/) {}
  Term system_register(Word encoding) {
    if (encoding == arm64::kTpidrEl1)
      return decide(has_vhe(path)) ? path.fresh("guest") : bpf::kThisCpuOffset;
    if (encoding == arm64::kTpidrEl2) {
      path.require(has_vhe(path), Claim::instruction_defined);
      return bpf::kThisCpuOffset;
    }
    if (encoding != arm64::kSpEl0)
      throw NotUnderstood("the code reads system register {:#x}", encoding);
    return current_task(path);
  }

  Path& path;
  RegisterFile& registers;
  Bus& bus;
  Term address;
  Departure next;
};

void step(Cpu& cpu, Term word, bool has_lse) {
  const Term stack_pointer = cpu.registers.get(arm64::kStackPointer);
  cpu.next = {cpu.address + 4};
  if (word == arm64::kSpeculationBarrier)
    cpu.path.require(has_sb(cpu.path), Claim::instruction_defined);
  if (cpu.decide(arm64::needs_lrcpc2(word)))
    cpu.path.require(has_lrcpc2(cpu.path), Claim::instruction_defined);
  switch (arm64::execute(cpu, word, has_lse)) {
    case arm64::Outcome::done: break;
    case arm64::Outcome::unknown: {
      const auto example = static_cast<std::uint32_t>(cpu.path.model()(word));
      if (!arm64::is_instruction(example)) throw ClaimViolation(Claim::encoding_valid, false);
      throw NotUnderstood("the prover has no meaning for '{}'", arm64::disassemble(example));
    }
    case arm64::Outcome::trap: throw ClaimViolation(Claim::no_trap, true);
    case arm64::Outcome::undefined: throw ClaimViolation(Claim::instruction_defined, false);
    case arm64::Outcome::reserved: throw ClaimViolation(Claim::no_reserved_option, true);
    case arm64::Outcome::unpredictable:
      throw ClaimViolation(Claim::no_unpredictable_instruction, false);
  }
  cpu.bus.end_instruction(stack_pointer, cpu.registers.get(arm64::kStackPointer));
}

// Induction over the turns of a loop. The first two are exact. Then all that the loop has changed
// is forgotten, so that the third stands for every later one, provided that it changes nothing
// more.
class Loop {
 public:
  void visit(std::size_t word, const Cpu& cpu) {
    first_visits_.try_emplace(word, cpu.registers.cells());
  }

  void go_back_to(std::size_t word, Cpu& cpu) {
    if (turns_++ == 0) head_ = word;
    if (word != head_) throw NotUnderstood("the code has more than one loop");
    if (turns_ == 1) return;
    const std::vector<RegisterFile::Cell>& at_first = first_visits_[word];
    for (std::size_t index = 0; index < cpu.registers.cells().size(); ++index) {
      const RegisterFile::Cell cell = cpu.registers.cells()[index];
      const Term first = index < at_first.size() ? at_first[index].value : cell.initial;
      if (forgotten_.contains(index) || cpu.path.is_certain(equal(cell.value, first))) continue;
      if (turns_ == 3) throw NotUnderstood("the code has a loop whose turns differ");
      forgotten_.insert(index);
      cpu.registers.forget(cell.number);
    }
    if (turns_ == 3) throw PathCovered();
    cpu.registers.forget_flags();
    cpu.path.is_exact = false;
  }

 private:
  std::map<std::size_t, std::vector<RegisterFile::Cell>> first_visits_;
  std::size_t head_ = 0;
  unsigned turns_ = 0;
  std::set<std::size_t> forgotten_;
};

}  // namespace

RegisterFile::RegisterFile(Path& path, std::string name) : path_(&path), name_(std::move(name)) {
  forget_flags();
}

void RegisterFile::forget_flags() {
  const Term bits = path_->fresh("flags", 4);
  const auto bit = [&](unsigned index) { return Condition::from_bit(field(bits, index, 1)); };
  flags = {bit(3), bit(2), bit(1), bit(0)};
}

RegisterFile::Cell& RegisterFile::cell(Term number) {
  for (Cell& each : cells_) {
    if (each.number == number) return each;
  }
  for (Cell& each : cells_) {
    if (each.number.is_constant() && number.is_constant()) continue;
    if (path_->decide(equal(each.number, number), "are two registers the same?")) return each;
  }
  const Term initial = number.is_constant()
                           ? path_->numbered_variable(name_ + "x", number.constant(), 64)
                           : path_->fresh("operand");
  return cells_.emplace_back(Cell{number, initial, initial});
}

Term Bus::load(Term /*address*/, Access /*access*/) {
  throw ClaimViolation(Claim::no_memory_access, true);
}
void Bus::store(Term /*address*/, Access /*access*/, Term /*value*/) {
  throw ClaimViolation(Claim::no_memory_access, true);
}
bool Bus::store_exclusive(Term /*address*/, Access /*access*/, Term /*value*/) {
  throw ClaimViolation(Claim::no_memory_access, true);
}

Departure run_code(Path& path, RegisterFile& registers, Bus& bus, const Code& code,
                   std::size_t first, Range window, bool has_lse, bool follows_loops) {
  Cpu cpu{path, registers, bus, 0, {code.address_of(first)}};
  Loop loop;
  for (std::size_t word = first; window.holds(word);) {
    loop.visit(word, cpu);
    cpu.address = code.address_of(word);
    try {
      step(cpu, code.words[word], has_lse);
    } catch (const AccessFaults&) {
      return {.address = cpu.address, .is_fault = true};
    }
    if (cpu.next.how > Branch::direct) break;
    // A target that can have several values lies beyond a stretch (see ir/stretch.hpp), so it is
    // outside the window.
    const auto distance = cpu.next.how == Branch::none
                              ? std::vector<Word>{4}
                              : path.values_of(cpu.next.address - cpu.address, 1);
    if (!distance) break;
    const std::size_t target = word + (as_signed(distance->front()) / 4);
    if (window.holds(target) && !path.is_certain(equal(code.address_of(target), cpu.next.address)))
      break;
    if (target <= word && !follows_loops) break;
    if (target <= word && window.holds(target)) loop.go_back_to(target, cpu);
    word = target;
  }
  return cpu.next;
}

}  // namespace jitcheck::solver
