#include "solver/ir/memory.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernel/hosted/address_map.hpp"

namespace jitcheck::solver::ir {
namespace {

constexpr std::size_t kLargestTable = 256;

Word offset_in_object(Word address) { return (address - kFirstObject) % kObjectSpan; }

bool is_stretched(Term term) {
  return !term.is_constant() && (term.node()->dependence.kinds & Dependence::input) == 0;
}

Word initial_value(const Global& global, Word offset, unsigned size) {
  Word value = 0;
  for (unsigned index = size; index-- > 0;) value = (value << 8) | global.bytes[offset + index];
  return value;
}

}  // namespace

Memory::Memory(const Program& program, Path& path, Term stretched_slots)
    : path_(path), stretched_slots_(stretched_slots) {
  for (const Global& global : program.globals) objects_.push_back({{}, &global, global.writable});
}

Memory::Byte Memory::Byte::of(Term term, unsigned position) {
  if (term.is_constant())
    return {0, static_cast<std::uint8_t>(term.constant() >> (position * 8)), true};
  return {static_cast<std::uint32_t>(term.node()->index + 1), static_cast<std::uint8_t>(position),
          true};
}

Term Memory::joined(std::span<const Byte> bytes) const {
  Word known = 0;
  Term unknown = 0;
  for (unsigned first = 0, count = 1; first < bytes.size(); first += std::exchange(count, 1)) {
    const Byte& byte = bytes[first];
    if (byte.node == 0) {
      known |= Word{byte.value} << (first * 8);
      continue;
    }
    while (first + count < bytes.size() && bytes[first + count].node == byte.node &&
           bytes[first + count].value == byte.value + count)
      ++count;
    const Term whole = Term::of(&path_.graph().node(byte.node - 1));
    unknown = unknown | shift_left(field(whole, byte.value * 8, count * 8), first * 8);
  }
  return unknown | known;
}

Word Memory::allocate(Word size, bool zeroed) {
  if (size >= kObjectSpan)
    throw NotUnderstood("the JIT allocates {} bytes for a short program", size);
  objects_.push_back({std::vector<Byte>(size, Byte{.is_written = zeroed})});
  return object_address(objects_.size() - 1);
}

Word Memory::allocate_unread(Term size) {
  if (!path_.is_certain(less_unsigned(size, kObjectSpan))) return allocate(fix(size), true);
  objects_.push_back({.unread_size = size});
  return object_address(objects_.size() - 1);
}

std::optional<Term> Memory::unread_size_at(Word address) const {
  const Word index = (address - kFirstObject) / kObjectSpan;
  return index < objects_.size() ? objects_[index].unread_size : std::nullopt;
}

void Memory::release(Term address) {
  const Word start = fix(address);
  if (start == 0) return;
  path_.require(offset_in_object(start) == 0 &&
                    (object_holding(start, 1) != nullptr || unread_size_at(start)),
                Claim::jit_frees_valid_pointer);
  objects_[(start - kFirstObject) / kObjectSpan] = {};
}

Word Memory::fix(Term term) {
  return is_stretched(term) ? path_.value_at_zero(term) : path_.choose(term);
}

Word Memory::fix_address(Term address, unsigned size) {
  const Word fixed = fix(address);
  if ((dependence_of(address).kinds & Dependence::slot_stretch) != 0) {
    // In the long program this is an entry of a table by instruction, that much further off.
    const Term further = shift_left(stretched_slots_, std::countr_zero(size));
    path_.require(equal(address - fixed, further) || equal(Term(fixed) - address, further),
                  Claim::jit_looks_up_jump_target);
  }
  return fixed;
}

const Memory::Object* Memory::object_holding(Word address, Word size) const {
  const Word index = (address - kFirstObject) / kObjectSpan;
  if (index >= objects_.size()) return nullptr;
  const Object& object = objects_[index];
  if (object.writable) oldest_used = std::min(oldest_used, index);
  const Range extent{
      0, object.initial != nullptr ? object.initial->bytes.size() : object.bytes.size()};
  return extent.holds(offset_in_object(address), size) ? &object : nullptr;
}

std::span<Memory::Byte> Memory::bytes_at(Word address, Word size, bool writes) {
  if (size == 0) return {};
  if (host::kMissingSymbols.holds(address))
    throw NotUnderstood("the JIT uses a variable that jitcheck does not supply");
  if (object_holding(address, size) == nullptr) {
    if (unread_size_at(address)) throw NotUnderstood("the JIT reads or copies to a private stack");
    throw ClaimViolation(Claim::jit_accesses_in_bounds, false);
  }
  Object& object = objects_[(address - kFirstObject) / kObjectSpan];
  if (writes && !object.writable) throw ClaimViolation(Claim::jit_accesses_in_bounds, false);
  if (const Global* initial = std::exchange(object.initial, nullptr)) {
    object.bytes.resize(initial->bytes.size());
    std::ranges::transform(initial->bytes, object.bytes.begin(),
                           [](std::uint8_t byte) { return Byte{0, byte, true}; });
  }
  return std::span(object.bytes).subspan(offset_in_object(address), size);
}

std::optional<Term> Memory::peek(Term address, unsigned size) const {
  const Object* object = address.is_constant() ? object_holding(address.constant(), size) : nullptr;
  if (object == nullptr) return std::nullopt;
  const Word offset = offset_in_object(address.constant());
  if (object->initial != nullptr) return initial_value(*object->initial, offset, size);
  const auto bytes = std::span(object->bytes).subspan(offset, size);
  if (!std::ranges::all_of(bytes, &Byte::is_written)) return std::nullopt;
  return joined(bytes);
}

Term Memory::load_at(Word address, unsigned size) {
  if (const auto written = peek(address, size)) return *written;
  const std::span<Byte> bytes = bytes_at(address, size, false);
  for (Byte& byte : bytes) {
    if (!byte.is_written) byte = Byte::of(path_.fresh("uninitialized", 8), 0);
  }
  oldest_used = 0;
  return joined(bytes);
}

Term Memory::load(Term address, unsigned size) {
  if (address.is_constant() || is_stretched(address))
    return load_at(fix_address(address, size), size);
  // A table, such as the register map: one term for all its entries keeps the index symbolic.
  const auto places = path_.values_of(address, kLargestTable);
  if (!places) throw NotUnderstood("the JIT reads from any of over {} addresses", kLargestTable);
  std::optional<Term> value;
  for (const Word place : *places) {
    if (object_holding(place, size) == nullptr) {
      path_.require(!equal(address, place), Claim::jit_accesses_in_bounds, false);
    } else {
      value = value ? select(equal(address, place), load_at(place, size), *value)
                    : load_at(place, size);
    }
  }
  return value.value_or(0);
}

bool Memory::is_unread_store(Term address, Term size) {
  const Word example = path_.value_at_zero(address);
  const std::optional<Term> extent = unread_size_at(example);
  if (!extent) return false;
  oldest_used = 0;
  const Term offset = address - (example - offset_in_object(example));
  path_.require(!less_unsigned(*extent, offset) && !less_unsigned(*extent - offset, size),
                Claim::jit_accesses_in_bounds, false);
  return true;
}

void Memory::store(Term address, unsigned size, Term value) {
  if (is_unread_store(address, size)) return;
  unsigned position = 0;
  for (Byte& byte : bytes_at(fix_address(address, size), size, true))
    byte = Byte::of(value, position++);
}

void Memory::copy(Term to, Term from, Term size) {
  const auto source = bytes_at(fix(from), fix(size), false);
  const std::vector<Byte> bytes(source.begin(), source.end());
  std::ranges::copy(bytes, bytes_at(fix(to), bytes.size(), true).begin());
}

void Memory::fill(Term to, Term byte, Term size) {
  if (is_unread_store(to, size)) return;
  std::ranges::fill(bytes_at(fix(to), fix(size), true), Byte::of(byte, 0));
}

}  // namespace jitcheck::solver::ir
