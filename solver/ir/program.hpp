// The linked JIT's LLVM IR, in a compact form that can be run without LLVM's headers.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "solver/ir/pure_calls.hpp"
#include "support/mapping.hpp"
#include "support/word.hpp"

namespace jitcheck::solver::ir {

// Each object in memory has a span of addresses to itself: the globals first, in order.
constexpr Word kFirstObject = 0xffff'8000'8200'0000;
constexpr Word kObjectSpan = 1 << 20;
constexpr Word object_address(std::size_t index) { return kFirstObject + (index * kObjectSpan); }
constexpr Word kFirstFunction = 0xffff'8000'8030'0000;
constexpr Word function_address(std::size_t index) { return kFirstFunction + (index * 4); }

enum class Opcode : std::uint8_t {
  add,
  sub,
  mul,
  udiv,
  sdiv,
  urem,
  srem,
  shl,
  lshr,
  ashr,
  bit_and,
  bit_or,
  bit_xor,
  eq,
  ne,
  ult,
  ule,
  slt,
  sle,
  convert,      // truncates or sign-extends
  zero_extend,  // from `operand_bits`
  freeze,
  select,
  count_ones,
  leading_zeros,
  trailing_zeros,
  swap_bytes,
  reverse_bits,
  funnel_left,
  funnel_right,
  absolute,
  umin,
  umax,
  smin,
  smax,
  uadd_overflows,
  sadd_overflows,
  usub_overflows,
  ssub_overflows,
  umul_overflows,
  element_address,  // operand 0, plus each other operand times its entry in `numbers`
  allocate,
  load,
  store,
  copy_memory,
  set_memory,
  call,
  phi,  // an operand for each of `blocks`
  jump,
  branch,
  multiway,  // `numbers` has the cases; `blocks` has their targets, then the default
  ret,
  unreachable,
  unsupported,
};

// Integers are held sign-extended to 64 bits, and pointers as integers.
struct Operand {
  enum class Kind : std::uint8_t { local, constant, undefined };
  Kind kind = Kind::undefined;
  Word value = 0;  // a local's index, or the constant
};

struct Instruction {
  Opcode opcode = Opcode::unsupported;
  unsigned bits = 64;  // of the result, or of what is stored
  unsigned operand_bits = 64;
  std::size_t result = 0;
  std::vector<Operand> operands;  // for a call, the callee comes last
  std::vector<Word> numbers;
  std::vector<std::size_t> blocks;
  bool increments = false;  // a store of what was there, plus one
  std::string place;        // "file:line"; for `unsupported`, also what it is
  unsigned column = 0;
};

// It has a result, and no other effect.
inline bool only_computes(const Instruction& instruction) {
  return instruction.opcode <= Opcode::element_address;
}

struct Block {
  std::vector<Instruction> code;
  std::size_t number = 0;  // in the whole program
  bool heads_loop = false;
  std::optional<std::size_t> rejoins_at;  // its immediate post-dominator
};

struct Function {
  std::string name;
  std::size_t parameters = 0;
  std::size_t locals = 0;     // the parameters come first
  std::vector<Block> blocks;  // none if the host supplies it
};

struct Global {
  std::vector<std::uint8_t> bytes;
  bool writable = false;
};

// A block is only read if the executor has looked ahead into it.
enum class Use : std::uint8_t { none, read, run };

struct Program {
  std::vector<Function> functions;
  std::vector<Global> globals;
  std::map<std::string, Word> enumerators;
  // A byte for each block, which this process or one that it has forked sets on running it.
  std::shared_ptr<Mapping> visits;
  // By block too, but of this process alone.
  mutable std::vector<Use> uses;

  // Of the code in each function's footprints, as most rules leave the same ones.
  mutable std::map<std::string, std::string> digests;

  mutable PureCalls pure_calls;
  // Room for the variables of calls. To clear it for each would cost more than most calls do.
  mutable std::vector<std::vector<Value>> spare_locals;

  void note(const Block& block, Use use) const {
    if (use <= uses[block.number]) return;
    uses[block.number] = use;
    if (use == Use::run) visits->data()[block.number] = 1;
  }

  // As host::place_of() writes them.
  [[nodiscard]] std::set<std::string> places_run() const;
};

Program read_program(const std::filesystem::path& bitcode);

}  // namespace jitcheck::solver::ir
