#include "bpf/case/attachments/signature.hpp"

#include <algorithm>
#include <array>

#include "bpf/case/case.hpp"
#include "support/format.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace jitcheck::bpf {
namespace {

constexpr unsigned kRegistersForArguments = 8;

bool can_be_result(const ValueType& type) {
  return !type.is_arena() && type.kind != ValueType::Kind::structure;
}

bool can_be_argument(const ValueType& type) { return type.kind != ValueType::Kind::none; }

const ValueType* parse_value_type(std::string_view text, bool (*is_allowed)(const ValueType&),
                                  const char* role, unsigned line) {
  const ValueType* type = value_type(trim(text));
  if (type != nullptr && is_allowed(*type)) return type;
  std::vector<const char*> names;
  for (const ValueType& each : value_types()) {
    if (is_allowed(each)) names.push_back(each.name);
  }
  throw InvalidCase(line, std::format("{} is no type of {}, which may be: {}", excerpt(trim(text)),
                                      role, join(names, ", ")));
}

class SignatureList {
 public:
  void add(const Signature& signature) {
    for (const Signature& each : {signature.without_wide_integers(), signature}) {
      if (!std::ranges::contains(all, each)) all.push_back(each);
    }
  }

  // That many words, and then these.
  void add_after(unsigned words, std::initializer_list<const char*> rest) {
    Signature signature{.arguments = {words, value_type("u64")}};
    for (const char* name : rest) signature.arguments.push_back(value_type(name));
    add(signature);
  }

  void add_plain_ones(bool (*is_result)(const ValueType&)) {
    for (unsigned count = 0; count <= kMaxTracedArguments; ++count) add_after(count, {});
    for (const ValueType& type : value_types()) {
      if (is_result(type)) add({&type, {value_type("u64")}});
    }
  }

  // Until there are that many. A 16-byte integer is rare, so that one bug cannot hide the others.
  void add_mixed(std::size_t total, bool (*is_result)(const ValueType&), bool has_arenas) {
    Random random(total);
    const auto pick = [&](const auto& is_allowed) {
      for (;;) {
        const ValueType& type = value_types()[random.below(value_types().size())];
        if (is_allowed(type) && (!type.is_wide_integer() || random.one_in(8))) return &type;
      }
    };
    while (all.size() < total) {
      Signature signature{pick(is_result)};
      const bool has_structs = !random.one_in(3);
      signature.arguments.resize(random.between(2, kMaxTracedArguments));
      for (const ValueType*& argument : signature.arguments) {
        argument = pick([&](const ValueType& type) {
          return can_be_argument(type) && (has_arenas || !type.is_arena()) &&
                 (has_structs || type.kind != ValueType::Kind::structure);
        });
      }
      add(signature);
    }
  }

  std::vector<Signature> all;
};

}  // namespace

std::span<const ValueType> value_types() {
  using Kind = ValueType::Kind;
  static constexpr auto kTypes = std::to_array<ValueType>({
      {"u64", Kind::integer, 8},         {"s64", Kind::integer, 8, true},
      {"u32", Kind::integer, 4},         {"s32", Kind::integer, 4, true},
      {"u16", Kind::integer, 2},         {"s16", Kind::integer, 2, true},
      {"u8", Kind::integer, 1},          {"s8", Kind::integer, 1, true},
      {"u128", Kind::integer, 16},       {"s128", Kind::integer, 16, true},
      {"bool", Kind::boolean, 1},        {"pointer", Kind::pointer, 8},
      {"arena", Kind::arena, 8},         {"arena_or_null", Kind::arena_or_null, 8},
      {"struct1", Kind::structure, 1},   {"struct3", Kind::structure, 3},
      {"struct4", Kind::structure, 4},   {"struct7", Kind::structure, 7},
      {"struct8", Kind::structure, 8},   {"struct9", Kind::structure, 9},
      {"struct12", Kind::structure, 12}, {"struct16", Kind::structure, 16},
      {"void", Kind::none, 0},
  });
  return kTypes;
}

const ValueType* value_type(std::string_view name) {
  const auto found = std::ranges::find(value_types(), name, &ValueType::name);
  return found != value_types().end() ? &*found : nullptr;
}

unsigned Signature::words() const {
  unsigned count = 0;
  for (const ValueType* type : arguments) count += type->words();
  return count;
}

std::vector<std::pair<const ValueType*, Word>> Signature::word_types() const {
  std::vector<std::pair<const ValueType*, Word>> types;
  for (const ValueType* type : arguments) {
    for (unsigned word = 0; word < type->words(); ++word)
      types.emplace_back(type, type->mask(word));
  }
  return types;
}

bool Signature::uses_arena() const { return std::ranges::any_of(arguments, &ValueType::is_arena); }

bool Signature::is_plain() const {
  return arguments.size() <= kRegistersForArguments && result->words() <= 1 &&
         std::ranges::all_of(arguments, [](const ValueType* type) {
           return type->is_small_integer() || type->kind == ValueType::Kind::pointer;
         });
}

Signature Signature::without_wide_integers() const {
  Signature other = *this;
  std::ranges::replace_if(other.arguments, &ValueType::is_wide_integer, value_type("struct16"));
  return other;
}

bool Signature::has_padding() const {
  constexpr unsigned kRegisters = 8;
  unsigned in_registers = 0, on_stack = 0;
  for (const ValueType* type : arguments) {
    const bool fits = on_stack == 0 && in_registers + type->words() <= kRegisters;
    unsigned& used = fits ? in_registers : on_stack;
    if (type->is_wide_integer() && used % 2 != 0) return true;
    used += type->words();
  }
  return false;
}

std::string print_signature(const Signature& signature) {
  std::vector<const char*> names(signature.arguments.size());
  std::ranges::transform(signature.arguments, names.begin(), &ValueType::name);
  return std::format("{} ({})", signature.result->name, join(names, ", "));
}

Signature parse_signature(std::string_view text, unsigned line) {
  const std::size_t open = text.find('(');
  if (open == std::string_view::npos || !text.ends_with(')'))
    throw InvalidCase(line, "write a signature as 'RESULT (ARGUMENT, ...)'");
  Signature signature{parse_value_type(text.substr(0, open), can_be_result, "a result", line)};
  const std::string_view list = trim(text.substr(open + 1, text.size() - open - 2));
  if (list.empty() || list == "void") return signature;
  for (const std::string_view name : split(list, ',')) {
    if (signature.arguments.size() == kMaxTracedArguments)
      throw InvalidCase(line, std::format("over the limit of {} arguments", kMaxTracedArguments));
    signature.arguments.push_back(parse_value_type(name, can_be_argument, "an argument", line));
  }
  return signature;
}

const std::vector<Signature>& function_signatures() {
  static const auto signatures = [] {
    SignatureList list;
    list.add_plain_ones(can_be_result);
    list.add(parse_signature("s32 (pointer)"));  // as the kernel calls a program
    for (const ValueType& type : value_types()) {
      if (!can_be_argument(type) || type.is_arena()) continue;
      list.add_after(0, {type.name});
      // In an odd register, in the last one, and at an even and an odd word of the stack.
      for (const unsigned words : {1, 7, 8, 9}) list.add_after(words, {type.name, "u64"});
    }
    list.add({value_type("u64"), {kMaxTracedArguments, value_type("struct16")}});
    list.add_mixed(256, can_be_result, false);
    return list.all;
  }();
  return signatures;
}

const std::vector<Signature>& operation_signatures() {
  static const auto signatures = [] {
    // No verifier lets a member return more than a word, nor a number as a pointer.
    const auto is_result = [](const ValueType& type) {
      return type.is_small_integer() || type.kind == ValueType::Kind::none;
    };
    SignatureList list;
    list.add_plain_ones(is_result);
    for (const char* name : {"arena", "arena_or_null", "struct12", "s128"}) {
      for (const unsigned words : {0, 1, 7, 9}) list.add_after(words, {name, "u32"});
    }
    // A struct_ops has at most 64 members, and a kernel takes the last indexes for types of
    // attachment.
    list.add_mixed(54, is_result, true);
    return list.all;
  }();
  return signatures;
}

}  // namespace jitcheck::bpf
