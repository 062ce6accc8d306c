// Memory that two pieces of code both start with, and change each on its own.
#pragma once

#include "solver/cpu.hpp"

namespace jitcheck::solver {

// A byte lies at a fixed distance from an *anchor*, which is an unknown address. Bytes with one
// anchor are told apart without the solver; those with two may or may not be the same.
class SharedMemory {
 public:
  struct Place {
    std::size_t anchor = 0;
    Word offset = 0;
    bool operator==(const Place&) const = default;
    [[nodiscard]] Place plus(Word bytes) const { return {anchor, offset + bytes}; }
  };
  struct Byte {
    Place place;
    Term value;
  };

  explicit SharedMemory(Path& path) : path_(path) {}

  Place place_of(Term address);
  [[nodiscard]] Term address_of(Place place) const { return anchors_[place.anchor] + place.offset; }
  [[nodiscard]] Condition are_same(Place one, Place other) const;
  // What is there after these writes. A byte that is read for the first time is a fresh unknown.
  Term content(Place place, std::span<const Byte> writes = {});
  // Those that have been read, as they were at the start.
  [[nodiscard]] const std::vector<Byte>& bytes() const { return bytes_; }

 private:
  [[nodiscard]] Term overlay(Term value, Place place, std::span<const Byte> bytes) const;

  Path& path_;
  std::vector<Term> anchors_;
  std::vector<Byte> bytes_;
};

// What one side has done to that memory.
class MemorySide : public Bus {
 public:
  struct Access {
    SharedMemory::Place place;
    unsigned size = 0;
    bool writes = false;
  };

  // With a `model`, each access must stay within those of that side.
  MemorySide(Path& path, SharedMemory& memory, const MemorySide* model = nullptr)
      : path_(path), memory_(memory), model_(model) {}

  Term load(Term address, arm64::Access access) override;
  void store(Term address, arm64::Access access, Term value) override;

  Term content(SharedMemory::Place place) { return memory_.content(place, writes_); }
  [[nodiscard]] const std::vector<Access>& accesses() const { return accesses_; }
  [[nodiscard]] const std::vector<SharedMemory::Byte>& writes() const { return writes_; }

 private:
  SharedMemory::Place note(Term address, arm64::Access access, bool writes);

  Path& path_;
  SharedMemory& memory_;
  const MemorySide* model_;
  std::vector<Access> accesses_;
  std::vector<SharedMemory::Byte> writes_;
};

}  // namespace jitcheck::solver
