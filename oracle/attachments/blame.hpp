// Finds the lines of the JIT behind a flaw in a case with attachments.
#pragma once

#include "oracle/attachments/call.hpp"

namespace jitcheck::oracle {

// It has lines only if the kernel and the emulator have recorded them.
Failure blame_flaw(const Flaw& flaw, const CallSetting& setting);

}  // namespace jitcheck::oracle
