// Steps that the guest's scripts have in common: setting up, bpf(2), and the kernel module.
#pragma once

#include "kernel/guest/kernel_module.hpp"
#include "kernel/guest/qemu.hpp"

namespace jitcheck::guest {

// Memory of the guest's process, for the verifier's log and for whatever else it reads back.
constexpr Range kLog{0x6000'0000, 64 << 20};
constexpr Range kOutput{kLog.end(), 128 << 20};

constexpr Word kReadAndWrite = 3, kSharedAndFixed = 0x11, kAnonymousAndFixed = 0x32;
// A case's descriptors stay below these.
constexpr Word kModuleDescriptor = 1000, kSettingDescriptor = 1001;

// Maps that memory, mounts /proc, and sets the machine's blinding. It returns the step for
// require_boot().
Script::Step set_up(Script& script, const bpf::Machine& machine, bool opens_module = false);
// Throws an InputError unless the guest has got that far.
void require_boot(const Transcript& transcript, Script::Step ready);

// It needs loader::kFirstDescriptor to be free.
void open_as(Script& script, Word descriptor, std::string_view path, int flags);
void write_text(Script& script, Word descriptor, std::string_view text, int when = 0);
// Likewise.
void write_setting(Script& script, std::string_view path, std::string_view value);

Script::Step call_bpf(Script& script, int command, Word attributes);
// With the capabilities of the case's loader, if it is that which makes the request.
Script::Step make_request(Script& script, const loader::Request& request,
                          const loader::Loadable& loadable);

void send_to_module(Script& script, const reproducers::ModuleRequest& request);
// It returns the step for entries_in().
Script::Step print_module_log(Script& script);

struct LogEntry {
  std::uint32_t reporter = 0;
  std::vector<Word> words;
};
std::vector<LogEntry> entries_in(const Transcript& transcript, Script::Step step);

}  // namespace jitcheck::guest
