#include "probe/dwarf/types.hpp"

#include <algorithm>

#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {
namespace {

// Only damaged debug info, whose types are made of themselves, gets this deep.
constexpr unsigned kDeepestType = 32;

std::vector<Die> dimensions_of(const Die& array) {
  std::vector<Die> all = array.children();
  std::erase_if(all, [](const Die& each) { return each.tag() != DW_TAG_subrange_type; });
  return all;
}

Word bit_offset_of(const Die& member) {
  if (const auto offset = member.number(DW_AT_data_bit_offset)) return *offset;
  Word bytes = member.number(DW_AT_data_member_location).value_or(0);
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (auto location = member.attribute(DW_AT_data_member_location);
      location && dwarf_getlocation(&*location, &operations, &count) == 0 && count == 1)
    bytes = operations->number;
  // DWARF 4 counts from the top of the unit of storage.
  const auto from_top = member.number(DW_AT_bit_offset);
  if (!from_top) return bytes * 8;
  const Word unit = member.number(DW_AT_byte_size).value_or(Type::of(member).size());
  return ((bytes + unit) * 8) - *from_top - member.number(DW_AT_bit_size).value_or(0);
}

}  // namespace

Type::Type(std::optional<Die> die, unsigned dimension) : die_(die), dimension_(dimension) {
  Dwarf_Die peeled;
  if (!die || dwarf_peel_type(die->raw(), &peeled) != 0) return;
  bare_ = Die(peeled).reference(DW_AT_signature).value_or(Die(peeled));
}

bool Type::is_pointer() const {
  return tag() == DW_TAG_pointer_type || tag() == DW_TAG_reference_type;
}

bool Type::has_members() const {
  return tag() == DW_TAG_structure_type || tag() == DW_TAG_union_type || tag() == DW_TAG_class_type;
}

bool Type::is_complete() const {
  return bare_ && tag() != DW_TAG_subroutine_type && !bare_->has_own(DW_AT_declaration);
}

Word Type::size() const {
  Word count = 1;
  Type inner = *this;
  for (unsigned depth = 0; inner.is_array() && depth < kDeepestType; ++depth) {
    count *= inner.length();
    inner = inner.element();
  }
  if (inner.is_pointer()) return count * sizeof(Word);
  return inner.bare_ ? count * inner.bare_->number(DW_AT_byte_size).value_or(0) : 0;
}

Word Type::encoding() const {
  const auto holder = tag() == DW_TAG_enumeration_type && !bare_->has_own(DW_AT_encoding)
                          ? Type::of(*bare_).bare_
                          : bare_;
  return holder ? holder->number(DW_AT_encoding).value_or(0) : 0;
}

bool Type::is_signed() const {
  return encoding() == DW_ATE_signed || encoding() == DW_ATE_signed_char;
}

Type Type::element() const {
  if (is_array() && dimension_ + 1 < dimensions_of(*bare_).size()) return {bare_, dimension_ + 1};
  return Type::of(*bare_);
}

Word Type::length() const {
  const std::vector<Die> dimensions = dimensions_of(*bare_);
  if (dimension_ >= dimensions.size()) return 0;
  const Die& range = dimensions[dimension_];
  return range.number(DW_AT_count).value_or(range.number(DW_AT_upper_bound).value_or(-1) + 1);
}

std::vector<Type::Member> Type::members() const { return members_within(0); }

std::vector<Type::Member> Type::members_within(unsigned depth) const {
  std::vector<Member> all;
  if (!has_members() || depth == kDeepestType) return all;
  for (const Die& child : bare_->children()) {
    if ((child.tag() != DW_TAG_member && child.tag() != DW_TAG_inheritance) ||
        child.has_own(DW_AT_declaration))
      continue;
    if (!child.name().empty()) {
      all.push_back({child.name(), Type::of(child), bit_offset_of(child),
                     static_cast<unsigned>(child.number(DW_AT_bit_size).value_or(0))});
      continue;
    }
    for (const Member& inner : Type::of(child).members_within(depth + 1))
      all.emplace_back(inner).bit_offset += bit_offset_of(child);
  }
  return all;
}

std::string_view Type::enumerator(Word value) const {
  if (tag() != DW_TAG_enumeration_type) return "";
  for (const Die& child : bare_->children()) {
    if (child.number(DW_AT_const_value) == value) return child.name();
  }
  return "";
}

std::string Type::declare(const std::string& declarator, unsigned depth) const {
  const auto named = [&](std::string_view keyword) {
    const std::string_view name = die_ ? die_->name() : "void";
    return std::string(trim(std::format("{}{}{}{}", keyword, name.empty() ? "{...}" : name,
                                        declarator.starts_with('[') ? "" : " ", declarator)));
  };
  if (!die_ || depth == kDeepestType) return named("");
  const Type inner = Type::of(*die_);
  const std::string bound = declarator.starts_with('*') ? "(" + declarator + ")" : declarator;
  const auto qualified = [&](const std::string& word) {
    if (inner.die_ && inner.die_->tag() == DW_TAG_pointer_type)
      return inner.declare(word + (declarator.empty() ? "" : " ") + declarator, depth + 1);
    const std::string rest = inner.declare(declarator, depth + 1);
    return rest.starts_with(word + " ") ? rest : word + " " + rest;
  };
  switch (die_->tag()) {
    case DW_TAG_structure_type: return named("struct ");
    case DW_TAG_union_type: return named("union ");
    case DW_TAG_enumeration_type: return named("enum ");
    case DW_TAG_const_type: return qualified("const");
    case DW_TAG_volatile_type: return qualified("volatile");
    case DW_TAG_atomic_type: return qualified("_Atomic");
    case DW_TAG_restrict_type: return inner.declare(declarator, depth + 1);
    case DW_TAG_pointer_type: return inner.declare("*" + declarator, depth + 1);
    case DW_TAG_reference_type: return inner.declare("&" + declarator, depth + 1);
    case DW_TAG_subroutine_type: return inner.declare(bound + "()", depth + 1);
    case DW_TAG_array_type:
      return element().declare(
          length() == 0 ? bound + "[]" : std::format("{}[{}]", bound, length()), depth + 1);
    default: return named("");
  }
}

}  // namespace jitcheck::probe
