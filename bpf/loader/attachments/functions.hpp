// The C that programs are attached to: a function for each signature, and a struct_ops. The
// compiler alone decides where each argument goes.
#pragma once

#include <string>

#include "bpf/case/attachments/attachments.hpp"

namespace jitcheck::loader {

constexpr const char* kOperationsStruct = "jitcheck_operations";
// The kernel names the value of its map like this.
constexpr const char* kOperationsValueStruct = "bpf_struct_ops_jitcheck_operations";

std::string spelling_in_c(const bpf::ValueType& type);
// Empty unless it is a struct.
std::string definition_in_c(const bpf::ValueType& type);
// AAPCS64 passes this type as it does the real one, and leaves all further bits undefined. Passing
// it puts noise into those.
std::string widened(const bpf::ValueType& type);

// Of a target that is a function or a struct_ops, in its list of signatures.
std::size_t signature_index(const bpf::Attachments& attachments);
std::string traced_function_name(std::size_t index);
// Of the function that calls the target, or the program that a subprogram is in.
std::string caller_name(const bpf::Attachments& attachments);

// For the kernel's BTF. It is included in the glue, which registers the struct_ops.
std::string target_declarations();
// For the emulator: the same functions, and a caller for each signature. It needs no headers.
std::string target_definitions();

}  // namespace jitcheck::loader
