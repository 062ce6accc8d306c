// Runs one call of a function that programs are attached to: its caller, trampolines, programs and
// the function itself. It stops at each call into the kernel, which its user then plays.
#pragma once

#include <memory>

#include "arm64/effects.hpp"
#include "emulator/address_space.hpp"
#include "emulator/execution.hpp"
#include "support/random.hpp"

namespace jitcheck::emulator {

class CallEmulator : Engine::Listener {
 public:
  CallEmulator(host::HostedJit& jit, Engine::Kind kind);

  // For a new case. With `records`, it keeps each instruction that it runs.
  void load(const host::MachineCode& targets, bool records);
  // Does what ftrace would. With no trampoline, the function gets its NOPs back.
  void trace(Range function, Word trampoline);
  // Those bytes of code have changed.
  void forget_code(Range range) { engine_->forget_code(range); }
  bool has_given_up() { return engine_ && engine_->has_given_up(); }

  struct Stop {
    enum class Type : std::uint8_t { service, returned, finished, trouble };
    Type type = Type::trouble;
    Word pc = 0;       // of the branch, or of the instruction that is in trouble
    Word address = 0;  // that it goes to, or accesses
    Registers registers{};
    Violation violation{};  // only for Type::trouble
  };

  void start(Word caller, Word seed);
  // `returned` is the return from the caller's one call, and `finished` the caller's own.
  Stop run();
  // Returns from a service, having changed all that a C function and an interrupt may.
  void finish_service(Word result);

  [[nodiscard]] const Registers& at_start() const { return at_start_; }
  // As the caller has made its call.
  [[nodiscard]] const Registers& at_call() const { return at_call_; }
  // Null outside the stack.
  [[nodiscard]] Word* stack_word(Word address) const;
  [[nodiscard]] arm64::Effects effects_at(Word pc) const { return arm64::effects_of(word_at(pc)); }

  struct Instruction {
    Word pc = 0;  // 0 for a service, which changes the caller-saved registers
    Range accessed;
  };
  std::vector<Instruction> instructions;
  std::vector<Event> stack_accesses;  // since the last stop

 private:
  void on_block(Word address, Word size) override;
  void on_instruction(Word /*address*/) override {}
  void on_access(Word address, unsigned size, bool writes, Word value) override;
  void on_forbidden_access(Word address, unsigned size, bool writes) override;
  void on_exception(bool is_undefined_instruction) override;

  void open_engine();
  void check_block(Word from, Range block);
  void stop(Stop::Type type, Word pc, Word address, Violation violation = {});
  [[nodiscard]] std::uint32_t word_at(Word address) const;
  void set_target_word(Word address, std::uint32_t word);

  host::HostedJit& jit_;
  Engine::Kind kind_;
  std::unique_ptr<Engine> engine_;
  Mapping stack_{kStack.size}, helpers_{bpf::kHelperArea.size}, targets_{host::kTargetText.size};
  const host::MachineCode* loaded_targets_ = nullptr;
  const host::MachineCode* loaded_assembly_ = nullptr;
  std::array<Word, 2> text_run_{};  // how far into the near and the far text it has run
  Word translated_bytes_ = 0;
  bool records_ = false;

  Random junk_{0};
  Registers at_start_{}, at_call_{}, registers_{};
  Word next_pc_ = 0, last_pc_ = 0, awaited_return_ = 0;
  std::uint64_t blocks_left_ = 0;
  std::optional<Stop> stop_;
};

}  // namespace jitcheck::emulator
