#include "oracle/violations/frame_map.hpp"

#include <algorithm>

#include "emulator/address_space.hpp"

namespace jitcheck::oracle {

FrameMap::FrameMap(const bpf::Trace& trace, const emulator::CodeMap& code)
    : trace_(trace), code_(code), bases_(trace.frames.size()), used_(trace.frames.size()) {
  const auto note = [&](bpf::Value value) {
    if (value.is_in_frame()) used_[value.frame] = true;
  };
  for (const bpf::Event& event : trace.events) {
    note(event.address);
    note(event.value);
  }
  for (const bpf::HelperCall& helper : trace.helper_calls) {
    std::ranges::for_each(helper.arguments, note);
    std::ranges::for_each(helper.stack_arguments, note);
  }
}

void FrameMap::call(std::uint32_t frame, const emulator::Registers& registers, bool by_kernel) {
  active_.push_back({static_cast<std::int32_t>(frame), registers, by_kernel});
}

bool FrameMap::could_lie_at(std::int32_t frame, Word top, Word base) const {
  const bpf::Location function = trace_.frames[frame];
  const Word depth = code_.stack_depth_of(function);
  const Range own = code_.image_of(function).private_stack;
  const bool is_private = own.size != 0 && base >= own.start + depth && base <= own.end();
  return base % 8 == 0 &&
         (is_private || (base <= top && base >= emulator::kStack.start + bpf::kMaxStackDepth));
}

bool FrameMap::is_own_stack(Word address, Word size) const {
  return Range{emulator::kStack.start, emulator::kEntryStackPointer - emulator::kStack.start}.holds(
             address, size) ||
         code_.image_of(trace_.frames[active_.back().frame]).private_stack.holds(address, size);
}

void FrameMap::observe(const emulator::Event& event) {
  const Activation& innermost = active_.back();
  if (bases_[innermost.frame] || !used_[innermost.frame]) return;
  // A register that was not set still holds the caller's r10, which is never below the caller's SP.
  if (code_.is_in_body(event.pc) &&
      could_lie_at(innermost.frame, innermost.at_call[arm64::kStackPointer], event.frame_pointer) &&
      event.frame_pointer != innermost.at_call[arm64::kStackPointer]) {
    bases_[innermost.frame] = event.frame_pointer;
  }
}

void FrameMap::suggest(bpf::Value pointer, Word actual) {
  if (!pointer.is_in_frame() || bases_[pointer.frame]) return;
  const auto owner = std::ranges::find(active_, pointer.frame, &Activation::frame);
  // A frame that has ended may have been anywhere on the stack.
  const Activation& bound = owner != active_.end() ? *owner : active_.front();
  if (could_lie_at(pointer.frame, bound.at_call[arm64::kStackPointer], actual - pointer.bits))
    bases_[pointer.frame] = actual - pointer.bits;
}

bool FrameMap::agrees(bpf::Value expected, Word actual) {
  suggest(expected, actual);
  return !expected.is_defined() || resolve(expected) == actual;
}

std::optional<Word> FrameMap::resolve(bpf::Value value) const {
  if (value.is_number()) return value.bits;
  if (!value.is_in_frame()) return std::nullopt;
  const std::optional<Word>& base = bases_[value.frame];
  return base ? std::optional(*base + value.bits) : std::nullopt;
}

Range FrameMap::extent(std::int32_t frame) const {
  const std::optional<Word>& base = bases_[frame];
  const Word depth = code_.stack_depth_of(trace_.frames[frame]);
  return base ? Range{*base - depth, depth} : Range{};
}

bool FrameMap::overlaps_live_frame(const emulator::Event& access) const {
  const bool innermost_is_live = code_.is_in_body(access.pc);
  return std::any_of(active_.begin(), active_.end() - (innermost_is_live ? 0 : 1),
                     [&](const Activation& each) {
                       return extent(each.frame).overlaps(access.address, access.size);
                     });
}

std::string FrameMap::describe(Word address) const {
  const auto base = active_.empty() ? std::nullopt : bases_[active_.back().frame];
  if (base && (emulator::kStack.holds(address) || host::kPerCpu.holds(address)))
    return std::format("r10{:+}", as_signed(address - *base));
  return std::format("{:#x}", address);
}

std::string FrameMap::describe(bpf::Value value) const {
  if (const auto address = resolve(value)) return describe(*address);
  return value.is_defined() ? std::format("r10{:+}", as_signed(value.bits)) : "undefined";
}

}  // namespace jitcheck::oracle
