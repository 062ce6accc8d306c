// Runs emitted code on an engine, and plays the kernel around it.
#pragma once

#include <memory>
#include <optional>

#include "bpf/reference/trace.hpp"
#include "emulator/address_space.hpp"
#include "emulator/execution.hpp"
#include "support/random.hpp"

namespace jitcheck::emulator {

constexpr std::size_t kMaxTracedSteps = 400'000;

// Runs a hosted JIT's code as the kernel would, and records what it does. The oracle compares that
// with the reference.
class Emulator : Engine::Listener {
 public:
  // A tracing emulator also records every instruction, up to kMaxTracedSteps.
  Emulator(host::HostedJit& jit, Engine::Kind kind);

  // Both must live until the next load().
  void load(const bpf::Case& test_case, const CodeMap& code);

  // Helpers that act do what they did in `reference`. The result is good until the next run.
  const Execution& run(const bpf::Input& input, const bpf::Trace& reference,
                       std::uint64_t max_blocks, const RegisterMap& register_map);

  [[nodiscard]] const AddressSpace& address_space() const { return address_space_; }
  bool has_given_up() { return engine_->has_given_up(); }

 private:
  void on_block(Word address, Word size) override;
  void on_instruction(Word address) override;
  void on_access(Word address, unsigned size, bool writes, Word value) override;
  void on_forbidden_access(Word address, unsigned size, bool writes) override;
  void on_exception(bool is_undefined_instruction) override;

  void follow_branch(Word from, Word to);
  // A missing pad is laid to `blamed`, as the word in its place may be any.
  bool lands_on_pad(Word blamed, Word to, arm64::Branch branch, Word through);
  void resume_at(Word address);
  Event& record(Event::Type type, Word pc, Word address);
  void record_transfer(Event::Type type, Word pc, Word address);
  void end(Event::Type type, Word pc, Word address, std::optional<Violation> violation = {});

  // In kernel_calls.cpp.
  void run_kernel_function(Word from, Word to, std::uint32_t id);
  void apply(const bpf::HelperEffect::Write& write);
  void run_builtin();
  void clobber();
  void call_from_kernel(Event::Type type, Registers registers, Word target, Word link);
  void go_on_with_loop(bool stops);
  void throw_exception(Word from);
  Word end_kfunc(const bpf::Prototype& prototype, Word result);

  // In assembly.cpp.
  void enter_assembly(Word from, Word entry);
  void follow_assembly(Word from, Word to);
  void check_time();
  // What the JIT's assembly does counts as done by the instruction that has called it.
  [[nodiscard]] Word answerable_for(Word pc) const { return assembly_call_.value_or(pc); }

  // In traps.cpp.
  void skip_faulting_access();
  bool runs_above_unicorn(Word pc);
  bool is_part_of_failing_store(Word pc, Word address, bool writes);
  void mend_spoiled_byte();

  // A call of bpf_loop that is under way.
  struct Loop {
    Registers at_call{};
    Word done = 0;
  };

  host::HostedJit& jit_;

  AddressSpace address_space_;
  Engine::Kind kind_;
  std::unique_ptr<Engine> engine_;
  Word translated_bytes_ = 0;
  const bpf::Case* case_ = nullptr;
  const CodeMap* code_ = nullptr;

  // Of the current run.
  const bpf::Input* input_ = nullptr;
  const bpf::Trace* reference_ = nullptr;
  RegisterMap registers_;
  Execution execution_;
  Random junk_{0};
  std::uint64_t blocks_left_ = 0;
  Word last_pc_ = 0;  // the end of the previous block
  std::optional<Word> resume_at_;
  std::vector<Loop> loops_;
  std::optional<Word> assembly_call_;  // its address, while that code runs
  bool has_left_assembly_ = false;     // for a function that jitcheck lacks
  std::optional<Registers> at_fault_;
  std::uint8_t* spoiled_byte_ = nullptr;
  Range split_access_;
  std::uint32_t lap_ = 0;
  unsigned helper_ordinal_ = 0, builtin_ordinal_ = 0;
  bool ended_ = false;
};

}  // namespace jitcheck::emulator
