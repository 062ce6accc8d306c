// The C signature of a function that programs are attached to.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/word.hpp"

namespace jitcheck::bpf {

struct ValueType {
  enum class Kind : std::uint8_t {
    none,
    integer,
    boolean,
    pointer,
    arena,
    arena_or_null,
    structure
  };
  const char* name;
  Kind kind;
  unsigned size;  // in bytes
  bool is_signed = false;

  // A program finds each argument in whole words of its context, with no padding between them.
  [[nodiscard]] unsigned words() const { return (size + 7) / 8; }
  // Only these bits of that word have a defined value.
  [[nodiscard]] Word mask(unsigned word) const { return mask_of((size - (word * 8)) * 8); }
  [[nodiscard]] bool is_arena() const { return kind == Kind::arena || kind == Kind::arena_or_null; }
  [[nodiscard]] bool is_wide_integer() const {
    return kind == Kind::integer && size > sizeof(Word);
  }
  [[nodiscard]] bool is_small_integer() const {
    return (kind == Kind::integer || kind == Kind::boolean) && size <= sizeof(Word);
  }
};

std::span<const ValueType> value_types();
// Null if there is none.
const ValueType* value_type(std::string_view name);

// The kernel's MAX_BPF_FUNC_ARGS.
constexpr unsigned kMaxTracedArguments = 12;
constexpr unsigned kMaxArgumentWords = 2 * kMaxTracedArguments;

struct Signature {
  const ValueType* result = value_type("u64");
  std::vector<const ValueType*> arguments;
  bool operator==(const Signature&) const = default;

  [[nodiscard]] unsigned words() const;
  // The type of each of those words, and its defined bits.
  [[nodiscard]] std::vector<std::pair<const ValueType*, Word>> word_types() const;
  [[nodiscard]] bool uses_arena() const;
  // Each argument has one register to itself. Every JIT with trampolines must take these.
  [[nodiscard]] bool is_plain() const;
  // With a struct of the same size, which needs less alignment, for each 16-byte integer argument.
  [[nodiscard]] Signature without_wide_integers() const;
  // AAPCS64 skips a register or a word of the stack to align one of its arguments.
  [[nodiscard]] bool has_padding() const;
};

// Such as "s32 (u8, struct12)".
std::string print_signature(const Signature& signature);
// Throws InvalidCase for that line.
Signature parse_signature(std::string_view text, unsigned line = 0);

// Those for which jitcheck adds a function to the kernel, and those of the members of its
// struct_ops. Stored cases name them, so neither list may ever lose one.
const std::vector<Signature>& function_signatures();
const std::vector<Signature>& operation_signatures();

}  // namespace jitcheck::bpf
