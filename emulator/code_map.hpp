// Maps each word of emitted code to the BPF instruction that it is for.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "arm64/effects.hpp"
#include "kernel/hosted/hosted_jit.hpp"

namespace jitcheck::emulator {

// What a word of emitted code is for.
struct Origin {
  enum class Part : std::uint8_t { prologue, body, epilogue };
  Part part = Part::prologue;
  bpf::Location at;               // in a prologue or epilogue, only its function counts
  std::uint32_t segment_end = 0;  // the instruction that ends the segment that it is in
};

// A compiled case, word by word.
class CodeMap {
 public:
  CodeMap(const bpf::Case& test_case, const std::vector<bpf::LoweredProgram>& lowered,
          std::vector<std::vector<host::Image>> images, const host::HostedJit& jit,
          std::optional<std::map<std::uint32_t, Word>> callees = {});

  // Whether it has come through the tree's verifier, which then has given its `callees`.
  [[nodiscard]] bool is_verified() const { return callees_.has_value(); }
  // The id of the function at `to`, for a call at `from`.
  [[nodiscard]] std::optional<std::uint32_t> callee_at(const bpf::Case& test_case, Word from,
                                                       Word to) const;

  // Null outside all images.
  [[nodiscard]] const Origin* origin_of(Word address) const;
  // Null in a prologue or an epilogue too.
  [[nodiscard]] const Origin* body_origin_of(Word address) const;
  // An instruction with no code, which may share the word with a store that the verifier has added.
  [[nodiscard]] const Origin* sharer_of(Word address) const;
  [[nodiscard]] bool is_in_body(Word address) const;
  [[nodiscard]] std::uint32_t word_at(Word address) const { return memory_.word_at(address); }
  // None outside all images.
  [[nodiscard]] const arm64::Effects& effects_at(Word address) const;

  [[nodiscard]] const host::Image& image_of(bpf::Location at) const {
    return images_[at.program][at.function];
  }
  [[nodiscard]] Range code_of(bpf::Location at) const;
  [[nodiscard]] std::uint32_t segment_end_of(bpf::Location at) const {
    return function_at(at).segment_ends[at.index];
  }
  [[nodiscard]] unsigned stack_depth_of(bpf::Location at) const {
    return function_at(at).stack_depth;
  }
  [[nodiscard]] bool has(unsigned option) const { return options_.has(option); }
  [[nodiscard]] Range span() const { return span_; }

 private:
  struct Function {
    std::vector<Word> starts;  // of each instruction's code, and then of the epilogue
    std::vector<std::uint32_t> segment_ends;
    unsigned stack_depth = 0;
  };

  [[nodiscard]] const Function& function_at(bpf::Location at) const {
    return functions_[at.program][at.function];
  }
  void add_function(bpf::Location at, const bpf::Function& source,
                    const bpf::LoweredFunction& lowered);

  const host::Memory& memory_;
  std::optional<std::map<std::uint32_t, Word>> callees_;
  bool has_lse_;
  bpf::KernelOptions options_;
  std::vector<std::vector<host::Image>> images_;
  std::vector<std::vector<Function>> functions_;
  Range span_;
  std::vector<std::optional<Origin>> origins_;
  std::map<Word, Origin> sharers_;
  mutable std::vector<std::optional<arm64::Effects>> effects_;  // decoded when first asked for
};

}  // namespace jitcheck::emulator
