#include "bpf/case/prototype.hpp"

#include <algorithm>

#include "bpf/case/case.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::bpf {
namespace {

std::string name_of(const CType& type) {
  if (type.is_arena) return type.is_nullable ? "arena_or_null" : "arena";
  return type == kVoid ? "void" : std::format("{}{}", type.is_signed ? 's' : 'u', type.size * 8);
}

std::vector<std::string> names_of(const std::vector<CType>& types) {
  std::vector<std::string> names(types.size());
  std::ranges::transform(types, names.begin(), name_of);
  return names;
}

CType parse_type(std::string_view text, std::vector<CType> allowed, const char* role,
                 unsigned line) {
  allowed.insert(allowed.begin(), integer_types().begin(), integer_types().end());
  const auto found = std::ranges::find(allowed, trim(text), name_of);
  if (found != allowed.end()) return *found;
  throw InvalidCase(line, std::format("{} is no type of {}, which may be: {}", excerpt(trim(text)),
                                      role, join(names_of(allowed), ", ")));
}

}  // namespace

const std::vector<CType>& integer_types() {
  static const std::vector<CType> types{{8}, {8, true}, {4}, {4, true},
                                        {2}, {2, true}, {1}, {1, true}};
  return types;
}

const std::vector<Prototype>& loadable_prototypes() {
  static const auto prototypes = [] {
    std::vector<Prototype> all(1);
    for (const char* text :
         {"u64 ()", "void (u64)", "s32 (s32, u32)", "u32 (s8, u8, s16, u16)", "s8 (u64, s64, s32)",
          "u8 (u16)", "s16 (u32, u32, u32, u32, s8)", "u16 (s64)", "u64 (arena, u64)",
          "s32 (u8, arena_or_null, arena)",
          "void (arena_or_null, s32, u64, arena, arena_or_null, u64)",
          "u64 (u64, u64, u64, u64, u64, u64)", "u32 (u64, s32, u64, u64, u64, s32, u8, u64)",
          "s64 (u8, u64, u64, u64, s16, u64, u64, s8, u64)",
          "u64 (u64, u64, u64, u64, u64, u64, u64, u64, s32, u64, u16, u64)"})
      all.push_back(parse_prototype(text, 0));
    return all;
  }();
  return prototypes;
}

unsigned Prototype::stack_arguments() const {
  return std::max<unsigned>(arguments.size(), kRegisterArguments) - kRegisterArguments;
}

bool Prototype::uses_arena() const { return std::ranges::any_of(arguments, &CType::is_arena); }

std::string print_prototype(const Prototype& prototype) {
  return std::format("{} ({})", name_of(prototype.result),
                     join(names_of(prototype.arguments), ", "));
}

Prototype parse_prototype(std::string_view text, unsigned line) {
  const std::size_t open = text.find('(');
  if (open == std::string_view::npos || !text.ends_with(')'))
    throw InvalidCase(line, "write a prototype as 'ID: RESULT (ARGUMENT, ...)'");
  Prototype prototype{parse_type(text.substr(0, open), {kVoid}, "a result", line), {}};
  const std::string_view list = trim(text.substr(open + 1, text.size() - open - 2));
  if (list.empty() || list == "void") return prototype;
  for (const std::string_view name : split(list, ',')) {
    if (prototype.arguments.size() == kMaxArguments)
      throw InvalidCase(line, std::format("over the limit of {} arguments", kMaxArguments));
    const CType& type = prototype.arguments.emplace_back(
        parse_type(name, {kArenaPointer, kNullableArenaPointer}, "an argument", line));
    if (type.is_arena && prototype.stack_arguments() != 0)
      throw InvalidCase(line, "an arena pointer cannot be a stack argument");
  }
  return prototype;
}

}  // namespace jitcheck::bpf
