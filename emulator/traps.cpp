// Faults, exceptions and failing store-exclusives.
#include <bit>
#include <utility>

#include "emulator/emulator.hpp"

namespace jitcheck::emulator {

void Emulator::skip_faulting_access() {
  Registers registers = *std::exchange(at_fault_, std::nullopt);
  Event& access = execution_.events.back();
  const Origin* origin = code_->origin_of(access.pc);
  if (origin == nullptr) return;
  jitcheck_registers state{.stack_pointer = registers.back(), .pc = access.pc};
  std::copy(registers.begin(), registers.end() - 1, state.general);
  const auto handled = jit_.handle_fault(code_->image_of(origin->at), state);
  if (!handled || --blocks_left_ == 0) return;
  execution_.faults.push_back({*handled, access.pc});
  std::ranges::copy(state.general, registers.begin());
  registers.back() = state.stack_pointer;
  engine_->write(0, registers);
  access.is_skipped = true;
  access.value = handled->entry;
  access.faults = ended_ = false;
  resume_at(state.pc);
}

// Firmware calls and a register of EL2, which a kernel has and Unicorn's EL1 has not.
bool Emulator::runs_above_unicorn(Word pc) {
  constexpr std::uint32_t kMrs = 0xd5200000;
  constexpr std::uint32_t kWorkaround3 = 0x80003fff;  // SMCCC_ARCH_WORKAROUND_3
  if (code_->origin_of(pc) == nullptr) return false;
  const std::uint32_t word = code_->word_at(pc);
  const bpf::Machine& machine = case_->machine;
  if (machine.vhe && (word & ~31U) == (kMrs | (arm64::kTpidrEl2 << 5))) {
    if (word % 32 != 31) engine_->write(word % 32, std::array{bpf::kThisCpuOffset});
    return true;
  }
  const bool is_conduit = (word == arm64::kHvc && machine.mitigation == bpf::Mitigation::hvc) ||
                          (word == arm64::kSmc && machine.mitigation == bpf::Mitigation::smc);
  if (!is_conduit || zero_extend(engine_->read(0), 32) != kWorkaround3) return false;
  engine_->write(0, std::array{junk_.next(), junk_.next(), junk_.next(), junk_.next()});
  return true;
}

// Unicorn's store-exclusive reads the place, writes it back, and fails if the value has changed.
bool Emulator::is_part_of_failing_store(Word pc, Word address, bool writes) {
  if (!case_->machine.flaky_exclusives) return false;
  const arm64::Effects& effects = code_->effects_at(pc);
  const bool is_store_exclusive = effects.indivisible && !effects.loads;
  if (is_store_exclusive && writes) return spoiled_byte_ != nullptr;
  mend_spoiled_byte();
  if (is_store_exclusive && junk_.one_in(2)) spoiled_byte_ = address_space_.on_host(address);
  if (spoiled_byte_ != nullptr) *spoiled_byte_ ^= 1;
  return spoiled_byte_ != nullptr;
}

void Emulator::mend_spoiled_byte() {
  if (spoiled_byte_ != nullptr) *std::exchange(spoiled_byte_, nullptr) ^= 1;
}

void Emulator::on_forbidden_access(Word address, unsigned size, bool writes) {
  if (ended_) return;
  const Word pc = answerable_for(engine_->pc());
  // Some faults come after the hook for the access, and some without it.
  const Event& last = execution_.events.back();
  if (!last.is_access() || last.is_skipped || last.pc != pc ||
      !Range{last.address, last.size}.overlaps(address, size)) {
    record(writes ? Event::Type::write : Event::Type::read, pc, address).size =
        static_cast<std::uint8_t>(size);
  }
  execution_.events.back().faults = ended_ = true;
  // Unicorn goes on to give a load a value, which a CPU does not.
  at_fault_ = engine_->read_all();
}

void Emulator::on_exception(bool is_undefined_instruction) {
  if (ended_ || resume_at_) return;
  if (is_undefined_instruction && runs_above_unicorn(last_pc_)) return resume_at(last_pc_ + 4);
  // After a call to a higher level the PC has moved on.
  const bool has_trapped =
      is_undefined_instruction && code_->effects_at(last_pc_).outcome == arm64::Outcome::trap;
  const Word pc = has_trapped ? last_pc_ : engine_->pc();
  const arm64::Effects& effects = code_->effects_at(pc);
  if (!is_undefined_instruction && effects.indivisible) {
    // Misaligned. These instructions take their address from one register.
    on_forbidden_access(engine_->read(std::countr_zero(effects.address_reads)), 1, effects.stores);
  } else if (code_->origin_of(pc) == nullptr) {
    end(Event::Type::wild_jump, last_pc_, pc);
  } else {
    end(Event::Type::illegal_instruction, pc, 0);
  }
}

}  // namespace jitcheck::emulator
