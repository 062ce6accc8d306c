#include "solver/pieces/shared_memory.hpp"

namespace jitcheck::solver {

SharedMemory::Place SharedMemory::place_of(Term address) {
  for (const bool asks_solver : {false, true}) {
    for (std::size_t anchor = 0; anchor < anchors_.size(); ++anchor) {
      const Term distance = address - anchors_[anchor];
      const auto only =
          asks_solver || distance.is_constant() ? path_.values_of(distance, 1) : std::nullopt;
      if (only) return {anchor, only->front()};
    }
  }
  anchors_.push_back(address);
  return {anchors_.size() - 1};
}

Condition SharedMemory::are_same(Place one, Place other) const {
  if (one.anchor == other.anchor) return one.offset == other.offset;
  if (one.anchor > other.anchor) std::swap(one, other);
  return equal(anchors_[one.anchor] - anchors_[other.anchor], other.offset - one.offset);
}

Term SharedMemory::overlay(Term value, Place place, std::span<const Byte> bytes) const {
  for (const Byte& byte : bytes) value = select(are_same(byte.place, place), byte.value, value);
  return value;
}

Term SharedMemory::content(Place place, std::span<const Byte> writes) {
  auto byte = std::ranges::find(bytes_, place, &Byte::place);
  if (byte == bytes_.end())
    byte = bytes_.insert(byte, {place, overlay(path_.fresh("byte", 8), place, bytes_)});
  return overlay(byte->value, place, writes);
}

SharedMemory::Place MemorySide::note(Term address, arm64::Access access, bool writes) {
  const SharedMemory::Place place = memory_.place_of(address);
  path_.require(!access.acquire && !access.release && !access.atomic && !access.exclusive,
                Claim::misaligned_access_plain, false);
  for (unsigned byte = 0; model_ != nullptr && byte < access.size; ++byte) {
    Condition is_own = false;
    for (const Access& own : model_->accesses_) {
      for (unsigned at = 0; at < own.size && (own.writes || !writes); ++at)
        is_own = is_own || memory_.are_same(own.place.plus(at), place.plus(byte));
    }
    path_.require(is_own, Claim::accesses_in_bounds);
  }
  return accesses_.emplace_back(Access{place, access.size, writes}).place;
}

Term MemorySide::load(Term address, arm64::Access access) {
  const SharedMemory::Place place = note(address, access, false);
  Term value = 0;
  for (unsigned byte = 0; byte < access.size; ++byte)
    value = value | shift_left(content(place.plus(byte)), Word{byte} * 8);
  return value;
}

void MemorySide::store(Term address, arm64::Access access, Term value) {
  const SharedMemory::Place place = note(address, access, true);
  for (unsigned byte = 0; byte < access.size; ++byte)
    writes_.push_back({place.plus(byte), field(value, byte * 8, 8)});
}

}  // namespace jitcheck::solver
