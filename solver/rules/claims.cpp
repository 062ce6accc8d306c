// What the code of each instruction that stands alone must do. The built-in rules and the proofs of
// programs share these claims.
#include "arm64/extensions.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/isa/semantics.hpp"
#include "solver/rules/instruction.hpp"

namespace jitcheck::solver {
namespace {

// What a helper that is inlined may read.
class Task : public Bus {
 public:
  Task(Path& path, Word cpu_offset) : path_(path), cpu_offset_(cpu_offset) {}

  Term load(Term address, arm64::Access access) override {
    path_.require(equal(address, current_task(path_) + cpu_offset_) && access.size == 4,
                  Claim::inlined_helper_reads_cpu_number);
    return cpu();
  }
  Term cpu() { return path_.variable("cpu", 32); }

 private:
  Path& path_;
  Word cpu_offset_;
};

}  // namespace

void InstructionProof::check_access(Watch& watch) {
  using bpf::Kind;
  const Term base = before(statement().base());
  const bool is_in_arena = form_.space == bpf::Space::arena;
  if (is_in_arena) path_.assume(less_unsigned(base, bpf::kArenaSize));
  watch.address = base + off_ + (is_in_arena ? arena_.value_or(Arena{}).kernel : 0);
  run_to_next(watch);
  const bool is_seen = !watch.has_failed;
  const Term old = watch.loaded.value_or(0);  // what a fault gives too
  if (!watch.has_faulted) {
    path_.require(form_.kind == Kind::store ? watch.stored.has_value() : watch.loaded.has_value(),
                  Claim::access_performed);
    if (form_.kind != Kind::load) {
      const Term content = form_.kind == Kind::store
                               ? zero_extend(source_operand(), form_.size * 8)
                               : bpf::atomic_result(form_, old, before(src_),
                                                    form_.op == bpf::Op::cmpxchg ? before(0) : 0);
      path_.require(equal(watch.stored.value_or(old), content), Claim::stored_value_correct,
                    is_seen);
    }
  }
  std::optional<Term> output;
  if (form_.kind == Kind::load) output = dst_;
  if (form_.fetches) output = form_.op == bpf::Op::cmpxchg ? 0 : src_;
  if (output) {
    // The verifier clears the upper half after a 32-bit cmpxchg.
    const Term result = zero_extend(after(*output), form_.op == bpf::Op::cmpxchg ? form_.bits : 64);
    path_.require(equal(result, form_.kind == Kind::load ? bpf::compute(form_, Term(0), old) : old),
                  watch.has_faulted ? Claim::fault_loads_zero : Claim::loaded_value_correct,
                  is_seen);
  }
  require_others_kept(output);
}

void InstructionProof::check_order(const Watch& watch) {
  if (watch.has_faulted) return;
  if (form_.ordered)
    path_.require(form_.kind == bpf::Kind::load ? watch.acquires() : watch.releases(),
                  Claim::acquire_release_ordered, false);
  if (!form_.fetches) return;
  const Condition fails = form_.op == bpf::Op::cmpxchg
                              ? !equal(watch.loaded.value_or(0), zero_extend(before(0), form_.bits))
                              : false;
  if (!path_.decide(fails))
    path_.require(watch.is_fully_ordered(), Claim::atomic_fetch_ordered, false);
}

void InstructionProof::check_argument_move(Term index) {
  const bool loads = form_.kind == bpf::Kind::load_argument;
  const Claim claim = loads ? Claim::loaded_value_correct : Claim::stored_value_correct;
  const Term position = index + bpf::kRegisterArguments;
  if (path_.decide(less_unsigned(position, arm64::kArgumentRegisters))) {
    const Word reg = path_.choose(position);
    Bus no_memory;
    run_to_next(no_memory);
    path_.require(loads ? equal(after(dst_), registers_.cell(reg).initial)
                        : equal(registers_.get(reg), source_operand()),
                  claim);
    return loads ? require_others_kept(dst_) : require_others_kept(std::nullopt, arm64::just(reg));
  }
  Watch watch(path_, bpf::form_named(loads ? "ldxdw" : "stxdw"));
  watch.address = (loads ? entry_stack_pointer(path_) : registers_.get(arm64::kStackPointer)) +
                  shift_left(position - arm64::kArgumentRegisters, 3);
  run_to_next(watch);
  const std::optional<Term> moved = loads ? watch.loaded : watch.stored;
  path_.require(moved.has_value(), Claim::access_performed);
  path_.require(equal(moved.value_or(0), loads ? after(dst_) : source_operand()), claim);
  require_others_kept(loads ? std::optional(dst_) : std::nullopt);
}

void InstructionProof::check_barrier() {
  Bus no_memory;
  run_to_next(no_memory);
  require_others_kept(std::nullopt);
  if (!conventions_.features.has(bpf::kSpectreV1Barrier)) return;
  std::vector<std::uint32_t> words;
  for (const Term& word : std::span(code_[0].words).subspan(window(0).start, window(0).size))
    words.push_back(static_cast<std::uint32_t>(path_.choose(word)));
  path_.require(arm64::stops_speculation(words), Claim::speculation_barrier_valid);
}

void InstructionProof::check_inlined_helper(std::uint32_t id) {
  Task task(path_, conventions_.facts.task_cpu_offset);
  run_to_next(task);
  path_.require(equal(after(0), id == bpf::kGetSmpProcessorId ? task.cpu() : current_task(path_)),
                Claim::call_result_in_r0);
}

void InstructionProof::check_indirect_jump() {
  Bus no_memory;
  const Departure end = run(no_memory, window(0), window(0).start);
  path_.require(equal(end.address, before(dst_)) && end.how == arm64::Branch::indirect,
                Claim::indirect_jump_reaches_target);
  require_others_kept(std::nullopt);
}

}  // namespace jitcheck::solver
