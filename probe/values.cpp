#include "probe/values.hpp"

#include <algorithm>
#include <bit>

#include "support/error.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {
namespace {

// Something in the stopped program.
struct Object {
  std::string name;
  Type type;
  std::vector<Piece> pieces;  // of the variable or the memory that it lies in
  Word bit_offset = 0;
  unsigned field_bits = 0;

  [[nodiscard]] Object member(const Type::Member& member) const {
    std::string path = std::format("{}.{}", name, member.name);
    if (name.starts_with('*')) path = std::format("{}->{}", operand(name.substr(1)), member.name);
    return {path, member.type, pieces, bit_offset + member.bit_offset, member.bits};
  }

  [[nodiscard]] Object element(Word index) const {
    return {std::format("{}[{}]", operand(name), as_signed(index)), type.element(), pieces,
            bit_offset + (index * type.element().size() * 8)};
  }

  static std::string operand(const std::string& text) {
    return text.starts_with('*') ? "(" + text + ")" : text;
  }
};

// The piece that has all those bits, and where in it they start.
std::pair<Piece, Word> piece_with(const Object& object, Word bits) {
  Word offset = object.bit_offset;
  for (const Piece& piece : object.pieces) {
    if (offset < piece.bits) {
      if (piece.kind == Piece::Kind::missing || offset + bits <= piece.bits) return {piece, offset};
      return {{.lack = {"is split over several places"}}, 0};
    }
    offset -= piece.bits;
  }
  return {{}, 0};
}

Fetch fetch_number(const Object& object) {
  const Word size = object.type.size();
  const unsigned bits = object.field_bits != 0 ? object.field_bits : size * 8;
  Fetch fetch{object.name, object.type, {}, static_cast<unsigned>(size), 0, bits};
  auto [piece, offset] = piece_with(object, bits);
  if (piece.kind == Piece::Kind::missing) {
    fetch.lack = piece.lack;
  } else if (piece.kind == Piece::Kind::memory) {
    // A bit field is read with its unit of storage, unless packing has made it straddle two.
    const bool is_in_unit =
        object.field_bits != 0 && size != 0 && (offset % (size * 8)) + bits <= size * 8;
    fetch.shift = offset % (is_in_unit ? size * 8 : 8);
    fetch.size = std::max<Word>(size, std::bit_ceil((fetch.shift + bits + 7) / 8));
    fetch.word = Formula::load(piece.formula.plus((offset - fetch.shift) / 8), fetch.size);
  } else {
    fetch.word = std::move(piece.formula);
    fetch.shift = std::min<Word>(offset, 64);
    if (fetch.shift + bits > size * 8) fetch.size = sizeof(Word);
  }
  if (!fetch.lack &&
      (!std::has_single_bit(fetch.size) || fetch.size > 8 || fetch.shift + bits > 64))
    fetch.lack = {"does not fit a read of 64 bits"};
  return fetch;
}

Object follow(const Object& pointer, std::int64_t index) {
  const Fetch fetch = fetch_number(pointer);
  const Type target = pointer.type.element();
  if (!target.is_complete()) {
    throw InputError("{} points to {}, whose layout is not known here", pointer.name,
                     target.name());
  }
  return {"*" + pointer.name,
          target,
          {fetch.lack ? Piece{.lack = *fetch.lack}
                      : Piece{Piece::Kind::memory, fetch.word.plus(index * target.size())}}};
}

Object select_member(const Object& object, const std::string& name) {
  if (!object.type.has_members()) {
    throw InputError("{} is {}, which has no members{}", object.name, object.type.name(),
                     object.type.is_pointer() ? "; use ->" : "");
  }
  std::vector<std::string_view> names;
  for (const Type::Member& member : object.type.members()) {
    if (member.name == name) return object.member(member);
    names.push_back(member.name);
  }
  throw InputError("{} has no member {}{}", object.type.name(), excerpt(name),
                   suggestion(name, names));
}

Object take_step(const Object& object, const Expression::Step& step) {
  using Kind = Expression::Step::Kind;
  const Type& type = object.type;
  if (step.kind == Kind::member) return select_member(object, step.member);
  if (!type.is_pointer() && !type.is_array()) {
    throw InputError("{} is {}, which is no pointer or array{}", object.name, type.name(),
                     step.kind == Kind::arrow && type.has_members() ? "; use ." : "");
  }
  // An array of one element may be an open one, in the old style.
  if (type.is_array() &&
      (step.index < 0 || (type.length() > 1 && as_word(step.index) >= type.length())))
    throw InputError("{} is {}, which has no element {}", object.name, type.name(), step.index);
  Object inner = type.is_array() ? object.element(step.index) : follow(object, step.index);
  if (step.kind == Kind::index)
    inner.name = std::format("{}[{}]", Object::operand(object.name), step.index);
  return step.kind == Kind::arrow ? select_member(inner, step.member) : inner;
}

Fetch fetch_string(const Object& object) {
  if ((!object.type.is_pointer() && !object.type.is_array()) || object.type.element().size() != 1)
    throw InputError("{} is {}, which is no string", object.name, object.type.name());
  const auto [piece, offset] = piece_with(object.type.is_array() ? object : follow(object, 0), 8);
  Fetch fetch{object.name, object.type, piece.formula.plus(offset / 8), 8, 0, 64, true};
  if (piece.kind != Piece::Kind::memory) fetch.lack = piece.lack;
  return fetch;
}

void add_leaves(const Object& object, std::vector<Fetch>& fetches, unsigned depth = 0) {
  constexpr unsigned kDeepest = 32;
  if (fetches.size() > kMostFetches || depth == kDeepest) return;
  if (object.type.has_members()) {
    for (const Type::Member& member : object.type.members())
      add_leaves(object.member(member), fetches, depth + 1);
  } else if (object.type.is_array()) {
    for (Word index = 0; index < std::min(object.type.length(), kMostFetches + 1); ++index)
      add_leaves(object.element(index), fetches, depth + 1);
  } else {
    fetches.push_back(fetch_number(object));
  }
}

}  // namespace

std::vector<Fetch> fetches_for(const Expression& expression, const Type& type,
                               std::vector<Piece> pieces) {
  Object object{expression.variable, type, std::move(pieces)};
  for (const Expression::Step& step : expression.steps) object = take_step(object, step);
  if (expression.is_string) return {fetch_string(object)};
  std::vector<Fetch> fetches;
  add_leaves(object, fetches);
  if (fetches.empty())
    fetches.push_back({.name = object.name, .type = object.type, .lack = {{"has no known size"}}});
  return fetches;
}

}  // namespace jitcheck::probe
