// The C file that jitcheck adds to a hosted kernel: kfuncs for cases to call, a
// function for them to trace, and a struct through which they can read any byte.
#pragma once

#include <string>

#include "bpf/case/prototype.hpp"

namespace jitcheck::loader {

constexpr const char* kTracedFunctionName = "jitcheck_traced";
constexpr const char* kByteArrayStruct = "jitcheck_bytes";

std::string test_functions_source();
// The part of it that defines that struct.
std::string byte_array_definition();

// Of the kfunc with this prototype. The file has one for each of bpf::loadable_prototypes().
std::string kfunc_name(const bpf::Prototype& prototype);
std::string parameter_name(const bpf::Prototype& prototype, std::size_t index);
// Its result, its name and its parameters, in C.
std::string declarator(const std::string& name, const bpf::Prototype& prototype);

}  // namespace jitcheck::loader
