#include "solver/rules/trampoline_call.hpp"

#include <cstring>

#include "bpf/loader/attachments/functions.hpp"
#include "bpf/loader/attachments/record.hpp"
#include "emulator/address_space.hpp"
#include "kernel/hosted/address_map.hpp"

namespace jitcheck::solver {

TrampolineCall::TrampolineCall(Path& path, const host::MachineCode& targets,
                               const bpf::Attachments& attachments)
    : registers(path, ""), path_(path) {
  for (unsigned word = 0; word < attachments.signature.words(); ++word)
    passed.push_back(path.variable(std::format("argument{}", word), 64));
  const Range caller = targets.symbols.at(loader::caller_name(attachments));
  Code code{.image = caller.start};
  for (Word address = caller.start; address < caller.end(); address += 4) {
    std::uint32_t word = 0;
    std::memcpy(&word, &targets.bytes[address - host::kTargetText.start], sizeof word);
    code.words.emplace_back(word);
  }
  registers.set(arm64::kStackPointer, emulator::kEntryStackPointer);
  if (run(code, 0).how != arm64::Branch::indirect_call)
    throw NotUnderstood("the compiler's caller makes no call");
  find_arguments();
  // The caller may have kept anything in these.
  for (unsigned reg = arm64::kFirstCalleeSaved; reg < arm64::kFrameRegister; ++reg)
    registers.forget(reg);
  for (unsigned reg = 0; reg < arm64::kRegisterCount; ++reg) at_call_[reg] = registers.get(reg);
}

void TrampolineCall::find_arguments() {
  callers_frame_ = stack_pointer();
  for (const Term& word : passed) {
    const auto on_stack =
        std::ranges::find(stack_, word, [](const auto& each) { return each.second; });
    Place place;
    if (on_stack != stack_.end()) {
      place = {true, on_stack->first - stack_pointer()};
      callers_frame_ = std::max(callers_frame_, on_stack->first + sizeof(Word));
    }
    while (!place.is_on_stack && registers.get(place.number) != word) {
      if (++place.number == arm64::kArgumentRegisters)
        throw NotUnderstood("the compiler's caller passes an argument nowhere");
    }
    places_.push_back(place);
  }
}

Term TrampolineCall::stack_word(Word address) {
  const auto found = stack_.find(address);
  return found != stack_.end() ? found->second : stack_[address] = path_.fresh("stale");
}

Term TrampolineCall::argument(std::size_t word) {
  const Place place = places_[word];
  return place.is_on_stack ? stack_word(stack_pointer() + place.number)
                           : registers.get(place.number);
}

void TrampolineCall::spoil_stack_arguments() {
  for (const Place place : places_) {
    if (place.is_on_stack) stack_.erase(stack_pointer() + place.number);
  }
}

void TrampolineCall::return_from_function(Term result) {
  for (unsigned reg = 1; reg < arm64::kFirstCalleeSaved; ++reg) registers.forget(reg);
  registers.forget(arm64::kLinkRegister);
  registers.forget_flags();
  registers.set(0, result);
  stack_.erase(stack_.begin(), stack_.lower_bound(stack_pointer()));
}

Word TrampolineCall::stack_address(Term address, unsigned size) {
  path_.require(address.is_constant() && emulator::kStack.holds(address.constant()),
                Claim::trampoline_accesses_only_stack);
  if ((address.constant() % sizeof(Word)) + size > sizeof(Word))
    throw NotUnderstood("an access crosses a word of the stack");
  lowest_access_ = std::min(lowest_access_, address.constant());
  return address.constant();
}

Term TrampolineCall::load(Term address, arm64::Access access) {
  // Only the caller reads the record: its arguments, and whom to call.
  if (callers_frame_ == ~Word{0} && address.is_constant() &&
      !emulator::kStack.holds(address.constant())) {
    const Word word =
        (address.constant() - loader::kRecordAddress - offsetof(loader::Record, passed)) /
        sizeof(Word);
    return word < passed.size() ? passed[word] : path_.variable("callee", 64);
  }
  const Word at = stack_address(address, access.size);
  return field(stack_word(at & ~Word{7}), (at % 8) * 8, access.size * 8);
}

void TrampolineCall::store(Term address, arm64::Access access, Term value) {
  const Word at = stack_address(address, access.size);
  path_.require(at < callers_frame_, Claim::trampoline_preserves_caller_frame);
  const Word shift = (at % 8) * 8, mask = mask_of(access.size * 8) << shift;
  set_stack_word(at & ~Word{7},
                 access.size == sizeof(Word)
                     ? value
                     : (stack_word(at & ~Word{7}) & ~mask) | (shift_left(value, shift) & mask));
}

void TrampolineCall::end_instruction(Term sp_before, Term sp_after) {
  const Word lowest = std::exchange(lowest_access_, ~Word{0});
  path_.require(!less_unsigned(lowest, sp_before) || !less_unsigned(lowest, sp_after),
                Claim::trampoline_stays_above_sp);
}

}  // namespace jitcheck::solver
