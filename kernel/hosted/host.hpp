// Runs a hosted library, and contains a JIT that crashes, warns, writes where it may not, or never
// returns. calls.cpp has what the library may ask of it.
#pragma once

#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "kernel/hosted/machine_code.hpp"
#include "kernel/hosted/memory.hpp"
#include "kernel/hosted/syscall/boot_heap.hpp"
#include "kernel/hosted/syscall/rewrite_log.hpp"
#include "reports/model/message.hpp"

namespace jitcheck::host {

struct Incident {
  enum class Type : std::uint8_t { crash, hang, unsupported, exhausted, log };
  Type type = Type::crash;
  Message message;
  CallChain chain;
  Word fault_address = 0;
};

// A JIT that was built for probing is at the start of a line.
struct Pause {
  Word pc = 0;  // after its call
  Word frame = 0, stack = 0;
  Word moment = 0;  // counts the pauses
};

struct Writer {
  CallChain chain;
  Word moment = 0;
};

// A change to code that other CPUs may be running.
struct TextWrite {
  Word address = 0;
  std::vector<std::uint8_t> other_bytes;  // what is not there now: at first the old ones
  CallChain chain;
  std::optional<bool> is_flushed;  // as the kernel has left it; set when it is first taken back
};

// What a hosted bpf(2) has done for the attachments of one case.
struct AttachmentLog {
  bool is_attaching = false;     // so allocations may be made to fail
  std::vector<Range> live_text;  // each store here is added to `writes`
  std::vector<TextWrite> writes;
  std::map<Word, Word> trampolines;  // from each one's code to its struct bpf_tramp_image
  Word tracer = 0;                   // the trampoline that ftrace makes the target call
};

class Host {
 public:
  Host();

  Memory memory;
  Range text = kNearText;
  std::vector<Range> variables;  // the library's own, by host address
  const std::uint32_t* load_site = nullptr;
  std::uint32_t** chain_end = nullptr;

  // If set, gets what stored each 32-bit word, by kernel address.
  std::unordered_map<Word, Writer>* writers = nullptr;
  // Likewise, gets the chain that made each allocation.
  std::unordered_map<Word, CallChain> allocators;

  std::optional<Incident> last_log;
  CallChain fault_reporter;  // led to the latest report of a fault in an arena

  std::function<void(const Pause&)> on_pause;
  Word moment = 0;
  std::uint8_t local_filler = 0;

  // For a hosted bpf(2).
  BootHeap* boot_heap = nullptr;
  RewriteLog* rewrites = nullptr;  // while it loads a program
  std::uint64_t loop_turns_of_rewrites = 0;
  AttachmentLog attachments;
  Range library_text;
  // By host address, for each place in kHostedFunctions.
  std::vector<Word> called_functions;
  CallChain injected_failure;       // led to the call that was made to fail
  bool may_report_failure = false;  // by one WARN
  // Where the emulator has the library's functions, by host address, and the kfuncs, by name.
  std::map<Word, Word> function_addresses;
  std::map<std::string, Word, std::less<>> kfunc_addresses;
  const MachineCode* other_functions = nullptr;  // that can be found by name

  // Where emitted code is to call that function of the library. Any other address stays as it is.
  Word text_address(Word address);

  // Runs library code, allowing it `loop_turns`. `call` must own nothing that needs destroying.
  std::optional<Incident> run(const std::function<void()>& call, std::uint64_t loop_turns);

 private:
  friend struct HostCalls;

  static constexpr std::size_t kChainBytes = 4096;
  static constexpr std::size_t kLargestPage = 64 << 10;  // of any host

  [[nodiscard]] std::uint32_t* chain_start() const;
  [[nodiscard]] CallChain chain() const;
  void note(Incident::Type type, Message message);
  // These two return from run(), with the incident.
  [[noreturn]] void stop();
  [[noreturn]] void crash(JitError error);
  static void on_signal(int number, siginfo_t* info, void* context);

  sigjmp_buf escape_{};
  Incident incident_;
  // The chain lies just before the closed half, where a library that recurses without end faults.
  Mapping chain_sites_{2 * kLargestPage, Mapping::Kind::reserved};
  std::uint64_t loop_turns_ = 0;
  Word stack_top_ = 0;
};

// The one whose run() has called the library, which finds it here. So only one thread may run any.
inline Host* running = nullptr;

}  // namespace jitcheck::host
