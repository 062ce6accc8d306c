#include "solver/rules/stack.hpp"

#include <utility>

#include "solver/terms/sums.hpp"

namespace jitcheck::solver {

bool Stack::is_on_stack(Term address) const {
  return bounds_of(address - entry_stack_pointer(*path_)).width() <= 32;
}

Term Stack::peek(Term address, unsigned size) {
  for (std::size_t index = contents_.size(); index-- > 0;) {
    const Content content = contents_[index];
    const Term offset = address - content.address;
    if (!path_->decide(less_signed(offset, content.size) && less_signed(Term(0) - size, offset) &&
                       !equal(content.size, 0)))
      continue;
    if (content.value && path_->decide(equal(offset, 0) && between(size, content.size, 8)))
      return zero_extend(*content.value, size * 8);
    break;
  }
  return path_->fresh("stale", size * 8);
}

Term Stack::load_from_array(Term address, unsigned size) {
  const auto is_at = [&](Term place, unsigned expected_size) {
    return size == expected_size && path_->is_certain(equal(address, place));
  };
  if (!array) throw ClaimViolation(Claim::frame_accesses_in_bounds, true);
  if (is_at(array->address + array->facts.array_size_offset, 4)) return array->size;
  const Term index = zero_extend(array->index, 32);
  path_->require(less_unsigned(index, array->size), Claim::tail_call_index_in_bounds);
  const Term slot_address = array->address + array->facts.array_slots_offset + shift_left(index, 3);
  if (is_at(array->slot + array->facts.prog_entry_offset, 8)) {
    path_->require(!equal(array->slot, 0), Claim::tail_call_skips_empty_slot);
    return array->entry;
  }
  path_->require(equal(address, slot_address) && size == 8, Claim::frame_accesses_in_bounds);
  return array->slot;
}

Term Stack::load(Term address, arm64::Access access) {
  if (!is_on_stack(address)) return load_from_array(address, access.size);
  accessed_.push_back(address);
  return peek(address, access.size);
}

void Stack::store(Term address, arm64::Access access, Term value) {
  path_->require(is_on_stack(address), Claim::frame_accesses_in_bounds);
  if (shared_place != address) {
    path_->require(!less_signed(callers_bottom, address + access.size),
                   Claim::caller_stack_preserved);
  }
  accessed_.push_back(address);
  poke({address, access.size, value});
}

void Stack::end_instruction(Term sp_before, Term sp_after) {
  for (const Term& address : std::exchange(accessed_, {})) {
    path_->require(!less_signed(address, sp_before) || !less_signed(address, sp_after),
                   Claim::no_access_below_sp);
  }
  // An interrupt may overwrite what SP has left behind.
  if (sp_before != sp_after && is_on_stack(sp_after) &&
      path_->decide(less_signed(sp_before, sp_after))) {
    poke({sp_before, sp_after - sp_before, std::nullopt});
  }
}

}  // namespace jitcheck::solver
