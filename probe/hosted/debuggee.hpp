// Stops the hosted JIT at a line, and reads its variables.
#pragma once

#include <unordered_map>

#include "bpf/case/printer.hpp"
#include "kernel/hosted/hosted_jit.hpp"
#include "probe/answer.hpp"
#include "probe/hosted/watch.hpp"
#include "probe/scope.hpp"

namespace jitcheck::probe {

// A JIT that pauses at the start of each line while it compiles one case.
class Debuggee {
 public:
  explicit Debuggee(const Compiling& job);
  Debuggee(const Debuggee&) = delete;
  Debuggee& operator=(const Debuggee&) = delete;
  ~Debuggee();

  [[nodiscard]] FunctionFinder& finder() { return finder_; }
  [[nodiscard]] const host::HostedJit& jit() const { return jit_; }

  // `on_pause` gets the number of the site among `sites`, and must not throw. Each local starts out
  // as bytes of `filler`. Returns how the JIT failed, if it did.
  std::optional<std::string> compile(const std::vector<Site>& sites, std::uint8_t filler,
                                     const std::function<void(std::size_t, Word moment)>& on_pause);

  // These are for `on_pause` to call.
  [[nodiscard]] Reading read(const Fetch& fetch) const;
  // With no readings.
  [[nodiscard]] Hit position();

 private:
  struct InstructionPointer {
    Formula formula;
    bool is_parameter = false;
  };

  [[nodiscard]] std::optional<Word> load(Word address, unsigned size) const;
  [[nodiscard]] std::optional<Word> value_in(const host::Pause& frame,
                                             const Formula& formula) const;
  [[nodiscard]] std::string string_at(Word address) const;
  const std::vector<InstructionPointer>& instruction_pointers_at(Word pc);
  std::optional<std::size_t> current_slot();

  const Compiling& job_;
  host::HostedJit jit_;
  Binary binary_;
  FunctionFinder finder_;
  Word bias_;                        // from an address in the binary to one in this process
  std::vector<host::Pause> frames_;  // the latest pause of each, outermost first
  std::unordered_map<Word, std::vector<InstructionPointer>> pointers_;
  std::vector<std::vector<std::vector<bpf::PrintedInstruction>>> printed_;  // by program
  std::array<int, 2> pipe_{};
};

// A line can start in several places, of which sites_for() gives only the first.
std::vector<Site> with_all_starts(const std::vector<Site>& sites);

}  // namespace jitcheck::probe
