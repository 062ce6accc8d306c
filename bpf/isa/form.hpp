// The table of instruction forms. Encoding, printing, parsing, generation and proof rules all
// read it, so a new instruction starts as a new row in form.cpp.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bpf/isa/feature.hpp"

namespace jitcheck::bpf {

enum class Kind : std::uint8_t {
  alu,
  branch,
  jump,
  load,
  store,
  atomic,
  load_argument,   // a stack argument that the caller has passed
  store_argument,  // one for the next call
  load_context,    // a field of the context, which the verifier finds in the kernel's own struct
  store_context,
  load_imm64,
  load_array,     // the address of a program array
  load_region,    // an address in a memory region
  load_function,  // the address of a subprogram, for a helper to call
  load_label,     // a target for an indirect jump
  cast,           // between address spaces
  barrier,        // against speculation
  may_goto,
  indirect_jump,
  helper_call,   // also of a kfunc
  builtin_call,  // of a function in builtins.hpp
  throw_call,
  local_call,
  tail_call,
  register_call,  // callx: in the conformance suite, but not in Linux
  exit,
};

enum class Op : std::uint8_t {
  none,
  // Arithmetic. Some also name atomics; mov and movsx also name loads.
  add,
  sub,
  mul,
  div,
  sdiv,
  mod,
  smod,
  bit_or,
  bit_and,
  bit_xor,
  lsh,
  rsh,
  arsh,
  neg,
  mov,
  movsx,
  to_le,
  to_be,
  bswap,
  // Conditions.
  jeq,
  jne,
  jgt,
  jge,
  jlt,
  jle,
  jsgt,
  jsge,
  jslt,
  jsle,
  jset,
  // Atomics only.
  xchg,
  cmpxchg,
  // Casts.
  to_user,
  to_kernel,
  to_this_cpu,
};

// An access that is not plain may fault, and is then skipped.
enum class Space : std::uint8_t { plain, probed, arena };

struct Form {
  std::string name;  // stable, such as add64_imm
  Kind kind = Kind::exit;
  Op op = Op::none;
  unsigned bits = 64;  // the width that it computes in
  unsigned size = 0;   // bytes accessed, extended or swapped
  bool has_dst = false;
  bool has_src = false;
  bool has_imm = false;
  bool fetches = false;
  bool ordered = false;  // a load-acquire or store-release
  Space space = Space::plain;
  Features needs = 0;

  std::uint8_t opcode = 0;
  std::int16_t fixed_off = 0;  // these tell apart forms with one opcode
  std::int32_t fixed_imm = 0;
  std::uint8_t fixed_src = 0;

  // The first is how the verifier prints it. Slots: {d} dst, {s} src, {i} immediate, {x} the same
  // in hexadecimal, {o} offset, {t} jump or call target, {n} a name.
  std::vector<std::string> spellings;

  [[nodiscard]] bool accesses_memory() const {
    return kind == Kind::load || kind == Kind::store || kind == Kind::atomic;
  }
  [[nodiscard]] bool moves_argument() const {
    return kind == Kind::load_argument || kind == Kind::store_argument;
  }
  [[nodiscard]] bool accesses_context() const {
    return kind == Kind::load_context || kind == Kind::store_context;
  }
  // Only a real verifier can turn it into something that a JIT takes.
  [[nodiscard]] bool needs_verifier() const {
    return accesses_context() || kind == Kind::builtin_call;
  }
  [[nodiscard]] bool has_off() const {
    return accesses_memory() || moves_argument() || accesses_context();
  }
  [[nodiscard]] bool calls_kfunc() const { return kind == Kind::helper_call && needs == kKfuncs; }
  [[nodiscard]] bool jumps() const { return kind == Kind::branch || kind == Kind::jump; }
  [[nodiscard]] bool calls() const {
    return kind >= Kind::helper_call && kind <= Kind::register_call;
  }
  [[nodiscard]] bool is_wide() const {
    return kind >= Kind::load_imm64 && kind <= Kind::load_label;
  }
  // Its target is an instruction of its function, or else another function.
  [[nodiscard]] bool names_instruction() const {
    return jumps() || kind == Kind::may_goto || kind == Kind::load_label;
  }
  [[nodiscard]] bool names_function() const {
    return kind == Kind::local_call || kind == Kind::load_function;
  }
  // An access that a JIT may not merge with others, split or move.
  [[nodiscard]] bool stands_alone() const {
    return kind == Kind::atomic || ordered || space != Space::plain;
  }
  [[nodiscard]] bool must_be_aligned() const { return kind == Kind::atomic || ordered; }
  [[nodiscard]] bool shifts() const { return op == Op::lsh || op == Op::rsh || op == Op::arsh; }
  [[nodiscard]] bool divides() const {
    return op == Op::div || op == Op::sdiv || op == Op::mod || op == Op::smod;
  }
};

std::span<const Form> all_forms();
std::vector<const Form*> forms_of(Kind kind);
const Form& form_named(std::string_view name);
// The form that an access to an arena or the context, or a probed load, has before the verifier has
// seen its pointer.
const Form& plain_form_of(const Form& form);

// The arithmetic or branch form with these operands.
const Form& form_for(Op op, unsigned bits, bool has_src);

}  // namespace jitcheck::bpf
