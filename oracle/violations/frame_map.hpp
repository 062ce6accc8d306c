// Maps the reference interpreter's stack frames to addresses in the emulator.
#pragma once

#include <optional>
#include <vector>

#include "bpf/reference/trace.hpp"
#include "emulator/code_map.hpp"
#include "emulator/execution.hpp"

namespace jitcheck::oracle {

// Where the emitted code has put each of the reference's frames. That is the JIT's choice, so a
// frame is placed by the register that holds r10, or else by the first use of a pointer to it.
class FrameMap {
 public:
  struct Activation {
    std::int32_t frame = 0;
    emulator::Registers at_call{};  // a tail call keeps its caller's
    bool by_kernel = false;
  };

  FrameMap(const bpf::Trace& trace, const emulator::CodeMap& code);

  void call(std::uint32_t frame, const emulator::Registers& registers, bool by_kernel);
  void tail_call(std::uint32_t frame) { active_.back().frame = static_cast<std::int32_t>(frame); }
  void leave() { active_.pop_back(); }
  [[nodiscard]] const std::vector<Activation>& active() const { return active_; }

  // Call this for every event, before anything else is asked about it.
  void observe(const emulator::Event& event);

  // Takes `actual` for the address of `pointer` if its frame is not placed yet and could lie there.
  void suggest(bpf::Value pointer, Word actual);
  // Whether `actual` is a right value for `expected`. It may place a frame.
  bool agrees(bpf::Value expected, Word actual);

  // Nothing for an undefined value, or a pointer to a frame that is not placed.
  [[nodiscard]] std::optional<Word> resolve(bpf::Value value) const;
  // Empty if the frame is not placed.
  [[nodiscard]] Range extent(std::int32_t frame) const;
  // Whether the kernel has given the running function these bytes for its stack.
  [[nodiscard]] bool is_own_stack(Word address, Word size) const;
  [[nodiscard]] bool overlaps_live_frame(const emulator::Event& access) const;

  // Such as "r10-16", for an address near the innermost frame.
  [[nodiscard]] std::string describe(Word address) const;
  [[nodiscard]] std::string describe(bpf::Value value) const;

 private:
  [[nodiscard]] bool could_lie_at(std::int32_t frame, Word top, Word base) const;

  const bpf::Trace& trace_;
  const emulator::CodeMap& code_;
  std::vector<Activation> active_;
  std::vector<std::optional<Word>> bases_;
  std::vector<bool> used_;  // a function that never uses r10 need not set its register
};

}  // namespace jitcheck::oracle
