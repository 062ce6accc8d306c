#include "bpf/loader/test_functions.hpp"

#include "bpf/case/context.hpp"
#include "bpf_loader_templates.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::loader {
namespace {

std::string c_type(const bpf::CType& type) {
  // A verifier would take a pointer to void for one to any special struct that its kernel lacks.
  if (type.is_arena) return "__u64 *";
  return type == bpf::kVoid ? "void "
                            : std::format("__{}{} ", type.is_signed ? 's' : 'u', type.size * 8);
}

std::string definition(const std::string& name, const bpf::Prototype& prototype) {
  return std::format("{0};\n__used noinline {0} {{ return{1}; }}\n", declarator(name, prototype),
                     prototype.result == bpf::kVoid ? "" : " 0");
}

}  // namespace

std::string kfunc_name(const bpf::Prototype& prototype) {
  const std::string text = print_prototype(prototype);
  return std::format("jitcheck_kfunc_{}", join(identifiers_in(text), "_"));
}

// The verifier reads what a pointer is from the end of its name.
std::string parameter_name(const bpf::Prototype& prototype, std::size_t index) {
  const bpf::CType& type = prototype.arguments[index];
  return std::format("a{}{}{}", index, type.is_arena ? "__arena" : "",
                     type.is_nullable ? "__nullable" : "");
}

std::string declarator(const std::string& name, const bpf::Prototype& prototype) {
  std::vector<std::string> parameters;
  parameters.reserve(prototype.arguments.size());
  for (const bpf::CType& type : prototype.arguments)
    parameters.push_back(c_type(type) + parameter_name(prototype, parameters.size()));
  if (parameters.empty()) parameters.emplace_back("void");
  return std::format("{}{}({})", c_type(prototype.result), name, join(parameters, ", "));
}

std::string byte_array_definition() {
  return std::format(
      "\nstruct {0} {{ u8 bytes[S16_MAX + 8]; }};\n__used struct {0} *jitcheck_some_bytes;\n",
      kByteArrayStruct);
}

std::string test_functions_source() {
  std::string definitions = definition(kTracedFunctionName,
                                       {{}, std::vector<bpf::CType>(bpf::kTracedArguments)}),
              ids;
  for (const bpf::Prototype& prototype : bpf::loadable_prototypes()) {
    definitions += definition(kfunc_name(prototype), prototype);
    ids += std::format("BTF_ID_FLAGS(func, {})\n", kfunc_name(prototype));
  }
  return fill_template(
      kTestFunctions,
      {{"BYTE_ARRAY", byte_array_definition()}, {"DEFINITIONS", definitions}, {"KFUNC_IDS", ids}});
}

}  // namespace jitcheck::loader
