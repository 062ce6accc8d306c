// C's types. No DIE stands for void.
#pragma once

#include "probe/dwarf/die.hpp"

namespace jitcheck::probe {

class Type {
 public:
  struct Member;

  // Of a variable or member.
  static Type of(const Die& die) { return Type(die.reference(DW_AT_type), 0); }

  [[nodiscard]] std::string name() const { return declare("", 0); }
  [[nodiscard]] Word size() const;
  [[nodiscard]] bool is_signed() const;
  [[nodiscard]] bool is_float() const { return encoding() == DW_ATE_float; }
  [[nodiscard]] bool is_pointer() const;
  [[nodiscard]] bool is_array() const { return tag() == DW_TAG_array_type; }
  [[nodiscard]] bool has_members() const;
  // False for void, a function, or a struct that its unit only declares.
  [[nodiscard]] bool is_complete() const;

  // Of an array or a pointer.
  [[nodiscard]] Type element() const;
  // Zero if the array's length is open.
  [[nodiscard]] Word length() const;
  // With those of nameless structs and unions in it.
  [[nodiscard]] std::vector<Member> members() const;
  // Empty unless it is an enum that has this value.
  [[nodiscard]] std::string_view enumerator(Word value) const;

 private:
  Type(std::optional<Die> die, unsigned dimension);

  [[nodiscard]] int tag() const { return bare_ ? bare_->tag() : 0; }
  [[nodiscard]] Word encoding() const;
  [[nodiscard]] std::string declare(const std::string& declarator, unsigned depth) const;
  [[nodiscard]] std::vector<Member> members_within(unsigned depth) const;

  std::optional<Die> die_;
  std::optional<Die> bare_;  // without typedefs and qualifiers
  unsigned dimension_;       // how many of an array's have been indexed
};

struct Type::Member {
  std::string_view name;
  Type type;
  Word bit_offset = 0;
  unsigned bits = 0;  // zero unless it is a bit field
};

}  // namespace jitcheck::probe
