// The memory that the JIT uses while it is executed symbolically.
#pragma once

#include <optional>
#include <vector>

#include "solver/ir/program.hpp"
#include "solver/path.hpp"

namespace jitcheck::solver::ir {

// The memory of the JIT as it is run symbolically. An access outside an object is a ClaimViolation.
class Memory {
 public:
  Memory(const Program& program, Path& path, Term stretched_slots);

  Word allocate(Word size, bool zeroed);
  // An object that can only be stored to. Its size, and the places in it, may stay unknown.
  Word allocate_unread(Term size);
  void release(Term address);

  // Zero-extended.
  Term load(Term address, unsigned size);
  void store(Term address, unsigned size, Term value);
  void copy(Term to, Term from, Term size);
  void fill(Term to, Term byte, Term size);

  // Nothing unless the address is concrete, and those bytes are there and have been written.
  [[nodiscard]] std::optional<Term> peek(Term address, unsigned size) const;

  // A value that says where or how large something is, with any stretch taken out of it.
  Word fix(Term term);

  // Objects are numbered as they are made.
  [[nodiscard]] std::size_t object_count() const { return objects_.size(); }
  void skip_objects(std::size_t count) { objects_.resize(objects_.size() + count); }

  // Since it was last set, and leaving out constants. Zero stands for anything beyond this memory.
  mutable std::size_t oldest_used = 0;

 private:
  // A symbolic value is not taken apart until it must be, as most are loaded as they were stored.
  struct Byte {
    std::uint32_t node = 0;  // one more than the index of the term that it is a part of, if any
    std::uint8_t value = 0;  // or its position in that term
    bool is_written = false;

    static Byte of(Term term, unsigned position);
  };
  struct Object {
    std::vector<Byte> bytes;
    const Global* initial = nullptr;  // stands for the bytes until they are first needed
    bool writable = true;
    std::optional<Term> unread_size;
  };

  [[nodiscard]] const Object* object_holding(Word address, Word size) const;
  [[nodiscard]] std::optional<Term> unread_size_at(Word address) const;
  std::span<Byte> bytes_at(Word address, Word size, bool writes);
  bool is_unread_store(Term address, Term size);
  Word fix_address(Term address, unsigned size);
  Term load_at(Word address, unsigned size);
  [[nodiscard]] Term joined(std::span<const Byte> bytes) const;

  Path& path_;
  Term stretched_slots_;  // as in Stretch
  std::vector<Object> objects_;
};

}  // namespace jitcheck::solver::ir
