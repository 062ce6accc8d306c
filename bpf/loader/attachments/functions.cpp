#include "bpf/loader/attachments/functions.hpp"

#include <bit>

#include "bpf/loader/attachments/record.hpp"
#include "bpf_loader_templates.hpp"
#include "support/format.hpp"

namespace jitcheck::loader {
namespace {

using bpf::ValueType;

std::string struct_definitions() {
  std::string text;
  for (const ValueType& type : bpf::value_types()) text += definition_in_c(type);
  return text;
}

// The verifier reads from the name of a stub's parameter that it points into an arena.
std::string parameters_of(const bpf::Signature& signature) {
  std::vector<std::string> parameters;
  parameters.reserve(signature.arguments.size());
  for (const ValueType* type : signature.arguments) {
    const char* macro = type->kind == ValueType::Kind::arena ? "IN_ARENA" : "IN_ARENA_OR_NULL";
    parameters.push_back(std::format("{} {}", spelling_in_c(*type),
                                     type->is_arena()
                                         ? std::format("{}(a{})", macro, parameters.size())
                                         : std::format("a{}", parameters.size())));
  }
  return parameters.empty() ? "void" : join(parameters, ", ");
}

std::string empty_function(const std::string& name, const bpf::Signature& signature) {
  return std::format("__used noinline {} {}({}) {{{}}}\n", spelling_in_c(*signature.result), name,
                     parameters_of(signature), signature.result->size == 0 ? "" : " return 0; ");
}

std::string place_in_record(std::size_t offset, unsigned word = 0) {
  return std::format("(void *){:#x}", kRecordAddress + offset + (word * sizeof(Word)));
}

std::string caller_definition(const std::string& name, const bpf::Signature& signature) {
  std::vector<std::string> types, values;
  unsigned word = 0;
  for (const ValueType* type : signature.arguments) {
    types.push_back(widened(*type));
    values.push_back(
        std::format("LOAD({}, {})", types.back(), place_in_record(offsetof(Record, passed), word)));
    word += type->words();
  }
  return std::format(
      "void {0}(void) {{ typedef {1} (*callee)({2}); {1} result = LOAD(callee, {3})({4}); "
      "STORE(result, {5}); }}\n",
      name, widened(*signature.result), types.empty() ? "void" : join(types, ", "),
      place_in_record(offsetof(Record, callee)), join(values, ", "),
      place_in_record(offsetof(Record, seen.result)));
}

std::string traced_definition(const std::string& name, const bpf::Signature& signature) {
  std::string stores;
  unsigned word = 0;
  for (std::size_t index = 0; index < signature.arguments.size(); ++index) {
    stores += std::format("STORE(a{}, {}); ", index,
                          place_in_record(offsetof(Record, seen.arguments), word));
    word += signature.arguments[index]->words();
  }
  return std::format("TRACED {0} {1}({2}) {{ {3}report(); return LOAD({0}, {4}); }}\n",
                     widened(*signature.result), name, parameters_of(signature), stores,
                     place_in_record(offsetof(Record, result)));
}

}  // namespace

std::string spelling_in_c(const ValueType& type) {
  switch (type.kind) {
    case ValueType::Kind::none: return "void";
    case ValueType::Kind::boolean: return "_Bool";
    case ValueType::Kind::pointer: return "void *";
    case ValueType::Kind::arena:
    case ValueType::Kind::arena_or_null: return "long *";
    case ValueType::Kind::structure: return std::format("struct jitcheck_{}", type.name);
    default:
      constexpr std::array kBySize{"char", "short", "int", "long", "__int128"};
      return std::format("{} {}", type.is_signed ? "signed" : "unsigned",
                         kBySize[std::countr_zero(type.size)]);
  }
}

std::string definition_in_c(const ValueType& type) {
  if (type.kind != ValueType::Kind::structure) return "";
  const unsigned part = std::min(1U << std::countr_zero(type.size), 8U);
  return std::format("{} {{ {} parts[{}]; }};\n", spelling_in_c(type),
                     spelling_in_c({"", ValueType::Kind::integer, part}), type.size / part);
}

std::string widened(const ValueType& type) {
  if (type.words() <= 1) return "long";
  return type.is_wide_integer() ? "__int128" : "struct jitcheck_struct16";
}

std::size_t signature_index(const bpf::Attachments& attachments) {
  const auto& all = attachments.target == bpf::Attachments::Target::struct_ops
                        ? bpf::operation_signatures()
                        : bpf::function_signatures();
  return std::ranges::find(all, attachments.signature) - all.begin();
}

// With this prefix a kernel takes it for a system call, on which a program may sleep and override
// the result.
std::string traced_function_name(std::size_t index) {
  return std::format("__arm64_jitcheck_{}", index);
}

std::string caller_name(const bpf::Attachments& attachments) {
  static const std::size_t of_program =
      signature_index({.signature = bpf::parse_signature("s32 (pointer)")});
  return std::format(
      "call_{}_{}",
      attachments.target == bpf::Attachments::Target::struct_ops ? "operation" : "function",
      attachments.targets_bpf() ? of_program : signature_index(attachments));
}

std::string target_declarations() {
  std::string text = struct_definitions(), members, stubs;
  for (std::size_t index = 0; index < bpf::function_signatures().size(); ++index)
    text += empty_function(traced_function_name(index), bpf::function_signatures()[index]);
  for (std::size_t index = 0; index < bpf::operation_signatures().size(); ++index) {
    const bpf::Signature& signature = bpf::operation_signatures()[index];
    text += empty_function(std::format("{}__member{}", kOperationsStruct, index), signature);
    members += std::format("  {} (*member{})({});\n", spelling_in_c(*signature.result), index,
                           parameters_of(signature));
    stubs += std::format(" each({}__member{})", kOperationsStruct, index);
  }
  // The kernel decides what these are called, so the rules for our own names cannot apply.
  return std::format(
      "// NOLINTBEGIN(readability-identifier-naming)\n{}struct {} {{\n{}}};\n"
      "// NOLINTEND(readability-identifier-naming)\n#define FOR_EACH_STUB(each){}\n",
      text, kOperationsStruct, members, stubs);
}

std::string target_definitions() {
  std::string text =
      struct_definitions() +
      fill_template(
          kTargetMacros,
          {{"REPORTER_ADDRESS", place_in_record(offsetof(Record, seen.reporter))},
           {"ORIGINAL", bpf::kOriginal},
           {"HELPER_ADDRESS", std::format("{:#x}", bpf::helper_address(kReportingHelper))}});
  for (std::size_t index = 0; index < bpf::function_signatures().size(); ++index) {
    text += traced_definition(traced_function_name(index), bpf::function_signatures()[index]) +
            caller_definition(std::format("call_function_{}", index),
                              bpf::function_signatures()[index]);
  }
  for (std::size_t index = 0; index < bpf::operation_signatures().size(); ++index)
    text += caller_definition(std::format("call_operation_{}", index),
                              bpf::operation_signatures()[index]);
  return text;
}

}  // namespace jitcheck::loader
