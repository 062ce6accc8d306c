// The kernel's side of calls from programs, and its calls into them.
#include <cerrno>
#include <utility>

#include "bpf/reference/builtin_calls.hpp"
#include "emulator/emulator.hpp"
#include "kernel/hosted/assembly.hpp"

namespace jitcheck::emulator {
namespace {

using arm64::kFirstCalleeSaved;
using arm64::kFrameRegister;
using arm64::kLinkRegister;
using arm64::kStackPointer;
using Type = Event::Type;

constexpr Word kKernelFrameSize = 96;

// The registers as a C function of the kernel leaves them when it makes a call.
Registers inside_kernel_function(const Registers& at_call, Random& junk) {
  Registers registers;
  for (Word& value : registers) value = junk.next();
  registers[kFirstCalleeSaved] = at_call[kFirstCalleeSaved];
  registers[kFrameRegister] = registers[kStackPointer] = at_call[kStackPointer] - kKernelFrameSize;
  return registers;
}

}  // namespace

// Every register that the calling convention lets a function change.
void Emulator::clobber() {
  for (unsigned reg = 0; reg < kFirstCalleeSaved; ++reg)
    engine_->write(reg, std::array{junk_.next()});
  engine_->set_flags(junk_.next() << 28 & 0xf000'0000);
}

void Emulator::call_from_kernel(Type type, Registers registers, Word target, Word link) {
  registers[kLinkRegister] = link;
  engine_->write(0, registers);
  engine_->set_flags(junk_.next() << 28 & 0xf000'0000);
  if (code_->origin_of(target) == nullptr) return end(Type::wild_jump, link - 4, target);
  record_transfer(type, link - 4, target);
  if (lands_on_pad(target, target, arm64::Branch::indirect_call, 0)) resume_at(target);
}

// A wrong pointer is seen when the call's arguments are compared.
void Emulator::apply(const bpf::HelperEffect::Write& write) {
  Word address = write.through != 0 ? engine_->read(write.through - 1) : write.address;
  if (kStack.holds(address)) address_space_.note_stack_write(address);
  for (const std::uint8_t byte : write.bytes) {
    if (std::uint8_t* place = address_space_.on_host(address++)) *place = byte;
  }
}

// Notes the stack arguments, and takes the liberties that AAPCS64 gives a callee: it overwrites
// those in memory, and returns noise in the bits beyond its result's type.
Word Emulator::end_kfunc(const bpf::Prototype& prototype, Word result) {
  Snapshot& at_call = execution_.snapshots.back();
  for (unsigned index = bpf::kRegisterArguments; index < prototype.arguments.size(); ++index) {
    if (index < arm64::kArgumentRegisters) {
      at_call.stack_arguments.push_back(at_call.registers[index]);
      continue;
    }
    const Word address =
        at_call.registers[kStackPointer] + ((index - arm64::kArgumentRegisters) * sizeof(Word));
    at_call.stack_arguments.push_back(address_space_.stack_word(address));
    const auto noise = std::bit_cast<std::array<std::uint8_t, sizeof(Word)>>(junk_.next());
    apply({.address = address, .bytes = {noise.begin(), noise.end()}});
  }
  const Word defined = mask_of(prototype.result.size * 8);
  return (result & defined) | (junk_.next() & ~defined);
}

void Emulator::run_builtin() {
  // A call too many is seen when the events are compared.
  if (builtin_ordinal_ == reference_->builtin_effects.size()) return;
  const bpf::HelperEffect& effect = reference_->builtin_effects[builtin_ordinal_++];
  for (const bpf::HelperEffect::Write& write : effect.writes) apply(write);
  const Word result = effect.returns_r1 ? engine_->read(0) : effect.result;
  clobber();
  engine_->write(0, std::array{result});
}

void Emulator::run_kernel_function(Word from, Word to, std::uint32_t id) {
  if (id == bpf::kTimedMayGotoId && jit_.assembly().symbols.contains(host::kTimerFunction))
    return enter_assembly(from, jit_.assembly().symbols.at(host::kTimerFunction).start);
  const Word address = helper_address(*case_, id);
  // A helper that may be inlined counts by its result alone.
  if (!bpf::is_fixed_helper(id)) record_transfer(Type::helper, from, address);
  if (id == bpf::kThrowId) return throw_exception(from);
  if (id >= bpf::kFirstBuiltinId) return run_builtin();
  if (id == bpf::kLoopId) {
    loops_.push_back({engine_->read_all()});
    return go_on_with_loop(false);
  }
  Word result = helper_result(*case_, *input_, id, engine_->read(0), helper_ordinal_);
  const auto effect = reference_->effects.find(helper_ordinal_);
  if (!bpf::is_fixed_helper(id) && effect != reference_->effects.end()) {
    for (const bpf::HelperEffect::Write& write : effect->second.writes) apply(write);
    result = effect->second.result;
  }
  if (!bpf::is_fixed_helper(id)) ++helper_ordinal_;
  if (const auto kfunc = case_->kfuncs.find(id); kfunc != case_->kfuncs.end())
    result = end_kfunc(kfunc->second, result);
  clobber();
  engine_->write(0, std::array{result});
  // A helper that the case has moved has no `ret` at its address, so the return is made here.
  if (!bpf::kHelperArea.holds(to)) resume_at(engine_->read(kLinkRegister));
}

void Emulator::go_on_with_loop(bool stops) {
  const auto [at_call, done] = loops_.back();
  const bool is_too_long = zero_extend(at_call[0], 32) > bpf::kMaxLoopTurns;
  if (stops || is_too_long || done == zero_extend(at_call[0], 32)) {
    loops_.pop_back();
    engine_->write(0, at_call);
    clobber();
    engine_->write(0, std::array{is_too_long ? as_word(-E2BIG) : done});
    return resume_at(at_call[kLinkRegister]);
  }
  Registers registers = inside_kernel_function(at_call, junk_);
  registers[0] = done;
  registers[1] = at_call[2];
  call_from_kernel(Type::call, registers, at_call[1], kCallbackReturn);
}

// bpf_throw follows the frame chain to a main function, and passes its frame to the callback.
void Emulator::throw_exception(Word from) {
  const Registers at_call = engine_->read_all();
  Word frame = at_call[kFrameRegister];
  const Origin* origin = code_->origin_of(from);
  for (unsigned left = bpf::kMaxCallFrames;
       origin != nullptr && origin->at.function != 0 && left != 0; --left) {
    origin = code_->origin_of(strip_signature(address_space_.stack_word(frame + 8)));
    frame = address_space_.stack_word(frame);
  }
  const auto callback =
      origin != nullptr ? case_->programs[origin->at.program].exception_callback() : std::nullopt;
  if (!callback) return end(Type::wild_jump, from, 0);
  Registers registers = inside_kernel_function(at_call, junk_);
  std::ranges::copy(std::array<Word, 5>{at_call[0], 0, frame, 0, 0}, registers.begin());
  // It never returns, so it never pops its return address.
  if (code_->has(bpf::kShadowCallStack)) registers[kFirstCalleeSaved] += sizeof(Word);
  const Word entry =
      code_->is_verified()
          ? code_->image_of(origin->at).exception_callback
          : code_->image_of({origin->at.program, static_cast<std::uint16_t>(*callback)}).entry;
  call_from_kernel(Type::tail_call, registers, entry, kCallbackReturn + 4);
}

}  // namespace jitcheck::emulator
