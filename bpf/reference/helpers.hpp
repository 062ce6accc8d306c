// The helpers that act on memory: those of maps, and those that read from the stream.
#pragma once

#include "bpf/reference/store.hpp"

namespace jitcheck::bpf {

// The reference's memory.
class HelperMemory {
 public:
  struct Spot {
    Store* store = nullptr;
    std::size_t offset = 0;
  };

  virtual ~HelperMemory() = default;
  // Both throw InvalidCase.
  virtual Spot locate(Register pointer, Value address, Word size) = 0;
  [[noreturn]] virtual void fail(std::string_view reason) const = 0;
};

// For one run.
class Helpers {
 public:
  Helpers(const Case& test_case, std::span<Store> regions, HelperMemory& memory)
      : case_(test_case), regions_(regions), memory_(memory) {}

  HelperEffect call(const Helper& helper, const RegisterFile& registers);

 private:
  std::vector<Value> read_argument(Register pointer, std::size_t size);
  void write(std::size_t offset, std::span<const Value> bytes);
  std::optional<std::size_t> find_slot(std::span<const Value> key);
  std::optional<std::size_t> find_state(bool (*is_selected)(Word)) const;
  Word use_map(Helper::Returns operation);
  Word stream(const Helper& helper);

  const Case& case_;
  std::span<Store> regions_;
  HelperMemory& memory_;
  std::size_t streamed_ = 0;

  // Of the call that is under way.
  const RegisterFile* registers_ = nullptr;
  std::uint32_t map_ = 0;
  MapShape shape_;
  HelperEffect effect_;
};

}  // namespace jitcheck::bpf
