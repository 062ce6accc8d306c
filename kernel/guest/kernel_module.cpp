#include "kernel/guest/kernel_module.hpp"

#include <set>

#include "bpf/case/context.hpp"
#include "bpf/loader/attachments/functions.hpp"
#include "bpf/loader/test_functions.hpp"
#include "kernel_guest_templates.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reproducers {
namespace {

constexpr std::size_t kLogWords = 16384;

// Older kernels have a fixed list of struct_ops.
std::string if_struct_ops(const std::string& text) {
  return text.empty() ? "" : std::format("#ifdef register_bpf_struct_ops\n{}#endif\n", text);
}

std::string declared(const std::string& type, std::string_view name) {
  return std::format("{}{}{}", type, type.ends_with('*') ? "" : " ", name);
}

std::string struct_types(const std::vector<bpf::Signature>& signatures) {
  std::set<const bpf::ValueType*> types;
  for (const bpf::Signature& signature : signatures)
    types.insert(signature.arguments.begin(), signature.arguments.end());
  std::string text;
  for (const bpf::ValueType* type : types) text += loader::definition_in_c(*type);
  return text;
}

std::string kfunc_definition(const bpf::Prototype& prototype) {
  std::string words = "JITCHECK_CALLED_KFUNC";
  for (std::size_t index = 0; index < prototype.arguments.size(); ++index)
    words += format_at_runtime(prototype.arguments[index].is_arena ? ", arena_word({})" : ", {}",
                               loader::parameter_name(prototype, index));
  return std::format(
      "\n__used noinline {}\n{{\n\tu64 seen[] = {{ {} }};\n\n\t{}report(seen, "
      "ARRAY_SIZE(seen));\n}}\n",
      loader::declarator(loader::kfunc_name(prototype), prototype), words,
      prototype.result == bpf::kVoid ? "" : "return ");
}

// ALLOW_ERROR_INJECTION lets a program sleep in it, and override its result.
std::string original_definition(const std::string& name, const bpf::Signature& signature) {
  const std::string type = loader::spelling_in_c(*signature.result);
  const bool has_result = signature.result->size != 0;
  std::string text =
      std::format("\nnoinline {}({})\n{{\n\tu64 seen[{}] = {{ JITCHECK_ORIGINAL }};\n\n",
                  declared(type, name), parameters_in_c(signature), signature.words() + 1);
  for (unsigned index = 0, word = 1; const bpf::ValueType* argument : signature.arguments) {
    text += std::format("\tmemcpy(&seen[{0}], &a{1}, sizeof(a{1}));\n", word, index++);
    word += argument->words();
  }
  return text +
         std::format("\treport(seen, ARRAY_SIZE(seen));\n{}}}\nALLOW_ERROR_INJECTION({}, ERRNO);\n",
                     has_result ? std::format("\treturn LOAD({}, result[0]);\n", type) : "", name);
}

std::string case_for_target(std::size_t number, const std::string& callee,
                            const bpf::Signature& signature) {
  std::vector<std::string> types, values;
  for (unsigned word = 0; const bpf::ValueType* type : signature.arguments) {
    types.push_back(loader::widened(*type));
    values.push_back(std::format("LOAD({}, arguments[{}])", types.back(), word));
    word += type->words();
  }
  return std::format(
      "\tcase {0}: {{\n\t\t{1} (*callee)({2}) = (void *){3};\n\t\t{1} result;\n\n"
      "\t\tOPTIMIZER_HIDE_VAR(callee);\n\t\tresult = callee({4});\n"
      "\t\tmemcpy(&seen[1], &result, sizeof(result));\n\t\tseen[3] = "
      "(u64)callee;\n\t\tbreak;\n\t}}\n",
      number, loader::widened(*signature.result), types.empty() ? "void" : join(types, ", "),
      callee, join(values, ",\n\t\t\t\t"));
}

std::string operations_definition(const std::vector<bpf::Signature>& operations) {
  if (operations.empty()) return "";
  std::string stubs, members;
  for (std::size_t index = 0; index < operations.size(); ++index) {
    const std::string name = std::format("{}__member{}", loader::kOperationsStruct, index);
    stubs += std::format("\nstatic {}({})\n{{\n{}}}\n",
                         declared(loader::spelling_in_c(*operations[index].result), name),
                         parameters_in_c(operations[index]),
                         operations[index].result->size == 0 ? "" : "\treturn 0;\n");
    members += std::format("\t.member{} = {},\n", index, name);
  }
  return std::format("{}\nstatic struct {} stubs = {{\n{}}};\n{}", stubs, loader::kOperationsStruct,
                     members, kStructOps);
}

std::string targets_definition(const ModuleParts& parts) {
  std::string originals, function_cases, operation_cases;
  std::size_t number = 0;
  for (const auto& [name, signature] : parts.functions) {
    originals += original_definition(name, signature);
    function_cases += case_for_target(number++, name, signature);
  }
  for (std::size_t index = 0; index < parts.operations.size(); ++index)
    operation_cases += case_for_target(number++, std::format("operations->member{}", index),
                                       parts.operations[index]);
  return std::format(
      "\n#define LOAD(type, field) ({{ type value; memcpy(&value, &request.field, sizeof(value)); "
      "value; }})\n"
      "{}{}\n/* Each type is widened, so that the bits which the calling convention leaves open "
      "hold noise. */\n"
      "static void __nocfi call_target(u64 *seen)\n{{\n\tswitch (request.target) "
      "{{\n{}{}\t}}\n}}\n",
      originals, if_struct_ops(operations_definition(parts.operations)), function_cases,
      if_struct_ops(operation_cases));
}

std::string members_struct(const std::vector<bpf::Signature>& operations) {
  std::string members;
  for (std::size_t index = 0; index < operations.size(); ++index)
    members += std::format("\t{}({});\n",
                           declared(loader::spelling_in_c(*operations[index].result),
                                    std::format("(*member{})", index)),
                           parameters_in_c(operations[index]));
  return members.empty()
             ? ""
             : std::format("\nstruct {} {{\n{}}};\n", loader::kOperationsStruct, members);
}

}  // namespace

std::string parameters_in_c(const bpf::Signature& signature) {
  std::vector<std::string> parameters;
  parameters.reserve(signature.arguments.size());
  for (const bpf::ValueType* type : signature.arguments)
    parameters.push_back(
        declared(loader::spelling_in_c(*type), std::format("a{}", parameters.size())));
  return parameters.empty() ? "void" : join(parameters, ", ");
}

std::string operations_struct(const std::vector<bpf::Signature>& operations) {
  return struct_types(operations) + members_struct(operations);
}

std::string module_interface() {
  return fill_template(kModuleInterface, {{"ORIGINAL", bpf::kOriginal},
                                          {"MODULE_FILE", kModuleFile},
                                          {"ARGUMENT_COUNT", bpf::kMaxArgumentWords},
                                          {"LINK_COUNT", bpf::kMaxLinks},
                                          {"LOG_SIZE", kLogWords}});
}

std::string module_source(const ModuleParts& parts, std::string_view interface) {
  std::vector<bpf::Signature> signatures = parts.operations;
  for (const auto& [name, signature] : parts.functions) signatures.push_back(signature);
  // A struct of two words is passed as the largest of them.
  signatures.push_back({.arguments = {bpf::value_type("struct16")}});
  std::string kfuncs =
                  std::ranges::any_of(parts.kfuncs, &bpf::Prototype::uses_arena) ? kArenaWord : "",
              ids;
  for (const bpf::Prototype& prototype : parts.kfuncs) {
    kfuncs += kfunc_definition(prototype);
    ids += std::format("BTF_ID_FLAGS(func, {})\n", loader::kfunc_name(prototype));
  }
  const std::string registration =
      parts.operations.empty()
          ? ""
          : "\terr = err ?: register_bpf_struct_ops(&struct_ops, jitcheck_operations);\n";
  return std::format("{}{}\n{}{}{}{}{}{}{}", kModuleHeaders, interface, struct_types(signatures),
                     members_struct(parts.operations), kReporting, kfuncs,
                     targets_definition(parts), kCalling, parts.has_races ? kRaces : "") +
         fill_template(kProcFile, {{"COMMANDS", parts.has_races ? kRaceCommands : ""},
                                   {"KFUNC_IDS", ids},
                                   {"REGISTRATION", if_struct_ops(registration)}});
}

bpf::Signature traced_signature() {
  return {.arguments = std::vector(bpf::kTracedArguments, bpf::value_type("u64"))};
}

}  // namespace jitcheck::reproducers
