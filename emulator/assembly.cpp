// Runs the JIT's own assembly, and stands in for the C function that the timer of may_goto calls.
#include <cstring>

#include "emulator/emulator.hpp"

namespace jitcheck::emulator {

void Emulator::enter_assembly(Word from, Word entry) {
  if (code_->has(bpf::kBti) &&
      !is_landing_pad(address_space_.assembly_word(entry), code_->effects_at(from).branch, 0))
    return end(Event::Type::illegal_instruction, from, entry, Violation::assembly_without_bti);
  assembly_call_ = from;
  resume_at(entry);
}

void Emulator::follow_assembly(Word from, Word to) {
  if (to == bpf::helper_address(bpf::kCheckTimeId)) {
    check_time();
  } else if (to == answerable_for(from) + 4) {
    assembly_call_.reset();
  } else if (!bpf::kAssemblyText.holds(to)) {
    has_left_assembly_ = to == host::kMissingSymbols.start;
    end(Event::Type::wild_jump, from, to);
  }
}

// bpf_check_timed_may_goto gets the address of a count, which a time stamp follows. It sets the
// stamp at its first call and gives a new count. Here, time is up at its second call.
void Emulator::check_time() {
  if (engine_->read(arm64::kStackPointer) % 16 != 0)
    return end(Event::Type::illegal_instruction, last_pc_, 0, Violation::misaligned_sp_in_timer);
  const Word address = engine_->read(0) + sizeof(Word);
  Event& access = record(Event::Type::write, last_pc_, address);
  access.size = sizeof(Word);
  std::uint8_t* place = address % sizeof(Word) == 0 ? address_space_.on_host(address) : nullptr;
  if (place == nullptr) {
    access.faults = ended_ = true;
    return engine_->stop();
  }
  if (kStack.holds(address)) address_space_.note_stack_write(address);
  Word stamp = 0;
  std::memcpy(&stamp, place, sizeof stamp);
  access.value = stamp != 0 ? stamp : junk_.next() | 1;
  std::memcpy(place, &access.value, sizeof stamp);
  clobber();
  engine_->write(0, std::array{Word{stamp == 0 ? case_->machine.may_goto_turns / 2 : 0}});
}

}  // namespace jitcheck::emulator
