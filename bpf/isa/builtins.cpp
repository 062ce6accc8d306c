#include "bpf/isa/builtins.hpp"

namespace jitcheck::bpf {

std::span<const BuiltinFunction> builtin_functions() {
  static constexpr std::array<BuiltinFunction, 12> kFunctions{{
      {Builtin::jiffies64, "bpf_jiffies64", 118, 0},
      {Builtin::map_lookup_elem, "bpf_map_lookup_elem", 1, 2},
      {Builtin::map_update_elem, "bpf_map_update_elem", 2, 4},
      {Builtin::map_delete_elem, "bpf_map_delete_elem", 3, 2},
      {Builtin::get_func_arg, "bpf_get_func_arg", 183, 3},
      {Builtin::get_func_ret, "bpf_get_func_ret", 184, 2},
      {Builtin::get_func_arg_cnt, "bpf_get_func_arg_cnt", 185, 1},
      {Builtin::get_func_ip, "bpf_get_func_ip", 173, 1},
      {Builtin::rdonly_cast, "bpf_rdonly_cast", 0, 1, kUntrustedCasts},
      {Builtin::iter_num_new, "bpf_iter_num_new", 0, 3, kNumberIterators},
      {Builtin::iter_num_next, "bpf_iter_num_next", 0, 1, kNumberIterators},
      {Builtin::iter_num_destroy, "bpf_iter_num_destroy", 0, 1, kNumberIterators},
  }};
  return kFunctions;
}

Instruction call_of(Builtin builtin) {
  return {.form = &form_named(builtin_functions()[static_cast<std::size_t>(builtin)].name)};
}

}  // namespace jitcheck::bpf
