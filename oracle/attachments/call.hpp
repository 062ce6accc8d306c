// Makes one call of a case's target. It plays the kernel's functions that a trampoline calls, and
// checks all that does not depend on which links are attached.
#pragma once

#include <functional>
#include <map>

#include "emulator/call_emulator.hpp"
#include "kernel/hosted/syscall/kernel.hpp"
#include "oracle/attachments/order.hpp"
#include "oracle/attachments/values.hpp"

namespace jitcheck::oracle {

// What a case has loaded so far, freed or not.
struct LoadedCode {
  struct LinkProgram {
    std::uint32_t link = 0;
    jitcheck_attachable attachable{};
  };
  std::map<Word, LinkProgram> links;  // by struct bpf_prog
  Range target;
  Range calling_program;  // of a subprogram
  Word callee = 0;        // of the C caller
};

struct CallSetting {
  const bpf::Case& test_case;
  host::HostedJit& jit;
  host::Kernel& kernel;
  emulator::CallEmulator& emulator;
  const LoadedCode& code;
};

// `on_pause` is told how many have run when the call reaches its pause. Throws Flaw and
// host::KernelStopped.
RunOrder make_call(const CallSetting& setting, const bpf::AttachmentStep& call,
                   const std::function<void(std::size_t)>& on_pause);

}  // namespace jitcheck::oracle
