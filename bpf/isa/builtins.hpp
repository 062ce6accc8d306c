// The helpers and kfuncs that a verifier may replace by instructions of its own. A case calls them
// by name, and the reference knows what each does.
#pragma once

#include <span>

#include "bpf/isa/function_ids.hpp"
#include "bpf/isa/instruction.hpp"

namespace jitcheck::bpf {

enum class Builtin : std::uint8_t {
  jiffies64,
  map_lookup_elem,
  map_update_elem,
  map_delete_elem,
  get_func_arg,
  get_func_ret,
  get_func_arg_cnt,
  get_func_ip,
  rdonly_cast,
  iter_num_new,
  iter_num_next,
  iter_num_destroy,
};

struct BuiltinFunction {
  Builtin builtin;
  const char* name;
  std::uint32_t helper;  // its number in the kernel's UAPI; 0 for a kfunc
  unsigned arguments;
  Features needs = 0;
};

std::span<const BuiltinFunction> builtin_functions();

// The id by which traces and the emulator know it.
constexpr std::uint32_t id_of(Builtin builtin) {
  return kFirstBuiltinId + static_cast<std::uint32_t>(builtin);
}
static_assert(id_of(Builtin::iter_num_destroy) <= kLastFunctionId);

// The form must be a Kind::builtin_call.
inline const BuiltinFunction& builtin_of(const Form& form) {
  return builtin_functions()[form.fixed_imm - kFirstBuiltinId];
}
Instruction call_of(Builtin builtin);

}  // namespace jitcheck::bpf
