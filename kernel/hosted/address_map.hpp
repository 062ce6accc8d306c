// The kernel addresses that a hosted JIT works with. They are the emulator's too, so code that
// depends on where it lies comes out as it would in a kernel.
#pragma once

#include "bpf/case/context.hpp"

namespace jitcheck::host {

constexpr Range kWindow{0xffff'8000'8000'0000, Word{8} << 30};
// The part of the linear map that has the case's maps, the task and the context.
constexpr Range kLinearWindow{0xffff'0000'8000'0000, Word{4} << 30};
constexpr Range kTaskAndContext{bpf::kTask.start, bpf::kContextArea.end() - bpf::kTask.start};
constexpr Range kNearText{bpf::kFirstImage, 96 << 20};
constexpr Range kHeap{kWindow.start + 0x4000'0000, 256 << 20};
constexpr Range kPerCpu{kWindow.start + 0x6000'0000, 64 << 20};
constexpr Range kFarText{kWindow.start + 0x1'b456'0000, kNearText.size};

// Symbols that the tree uses and jitcheck does not supply. Nothing is mapped here.
constexpr Range kMissingSymbols{kWindow.start + 0x0040'0000, 16 << 20};
constexpr Word kMissingSymbolSpacing = 0x4000;

// The functions of a hosted bpf(2) whose addresses the JIT has taken, in the order that it did so.
constexpr Range kHostedFunctions{bpf::kCallBase + 0x1000, 0x1000};
constexpr Word kHostedFunctionSpacing = 16;
// The functions that programs are attached to, and their callers.
constexpr Range kTargetText{kMissingSymbols.end(), 1 << 20};

constexpr bool is_text(Word address) { return kNearText.holds(address) || kFarText.holds(address); }

// A kernel address without its tag, and as one of 48 bits.
constexpr Word canonical(Word address) {
  return as_signed(address) < 0 ? address | ~mask_of(48) : address;
}

static_assert(kNearText.end() - bpf::kHelperArea.start < (128 << 20));
static_assert(kLinearWindow.holds(bpf::kTask.start) && kLinearWindow.holds(bpf::kArrayArea.end()));
static_assert(bpf::kHelperArea.end() <= kMissingSymbols.start);

}  // namespace jitcheck::host
