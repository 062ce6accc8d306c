// The C prototype of a kfunc, which decides how its arguments and its result are passed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/word.hpp"

namespace jitcheck::bpf {

// Arguments beyond these are stack arguments.
constexpr unsigned kRegisterArguments = 5;
constexpr unsigned kMaxArguments = 32;

struct CType {
  unsigned size = 8;  // in bytes; 0 for void
  bool is_signed = false;
  bool is_arena = false;     // a pointer into the arena, which the JIT turns into a kernel address
  bool is_nullable = false;  // such a pointer, but null stays null
  bool operator==(const CType&) const = default;

  // The 64-bit number that the low bits of `bits` stand for.
  [[nodiscard]] Word extend(Word bits) const {
    return is_signed ? sign_extend(bits, size * 8) : zero_extend(bits, size * 8);
  }

  // What a kfunc must find in an argument of this type, when the program has passed `value`. The
  // calling convention leaves the bits beyond the type's size undefined, so they are zero here.
  template <class W>
  [[nodiscard]] W as_passed(const W& value, const W& kernel_arena) const {
    if (!is_arena) return zero_extend(value, size * 8);
    const W offset = zero_extend(value, 32);
    return is_nullable ? select(equal(offset, 0), W(0), kernel_arena + offset)
                       : kernel_arena + offset;
  }
};

constexpr CType kVoid{0};
constexpr CType kArenaPointer{.is_arena = true};
constexpr CType kNullableArenaPointer{.is_arena = true, .is_nullable = true};

// From u64, which is the plainest, to s8.
const std::vector<CType>& integer_types();

struct Prototype {
  CType result;
  std::vector<CType> arguments = std::vector<CType>(kRegisterArguments);
  bool operator==(const Prototype&) const = default;

  [[nodiscard]] unsigned stack_arguments() const;
  [[nodiscard]] bool uses_arena() const;
};

// Those of the kfuncs that jitcheck adds to a real kernel. The first is the default.
const std::vector<Prototype>& loadable_prototypes();

// Such as "s32 (u8, arena, u64)".
std::string print_prototype(const Prototype& prototype);

// Throws InvalidCase for that line.
Prototype parse_prototype(std::string_view text, unsigned line);

}  // namespace jitcheck::bpf
