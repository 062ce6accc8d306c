#include "kernel/guest/session.hpp"

#include <fcntl.h>
#include <linux/capability.h>

namespace jitcheck::guest {
namespace {

// The process keeps all capabilities as permitted, so it can take them back.
void use_capabilities_of(Script& script, const bpf::Machine& machine) {
  const auto half = [](Word bits, unsigned shift) {
    return static_cast<std::uint32_t>(bits >> shift);
  };
  const Word effective = loader::capabilities_of(machine), all = loader::capabilities_of({});
  const std::array<__user_cap_data_struct, 2> sets{
      {{half(effective, 0), half(all, 0)}, {half(effective, 32), half(all, 32)}}};
  script.add(kSetCapabilities,
             {script.place_one(__user_cap_header_struct{_LINUX_CAPABILITY_VERSION_3}),
              script.place_one(sets)},
             JITCHECK_ALSO_AFTER_FAILURE);
}

}  // namespace

Script::Step set_up(Script& script, const bpf::Machine& machine, bool opens_module) {
  script.add(kMmap,
             {kLog.start, kLog.size + kOutput.size, kReadAndWrite, kAnonymousAndFixed, ~Word{0}});
  script.add(kMount, {script.place("proc"), script.place("/proc"), script.place("proc")});
  if (machine.blinding) write_setting(script, "/proc/sys/net/core/bpf_jit_harden", "2");
  if (opens_module) open_as(script, kModuleDescriptor, reproducers::kModuleFile, O_RDWR);
  return script.add(JITCHECK_PRINT);
}

void require_boot(const Transcript& transcript, Script::Step ready) {
  if (!transcript.printed(ready))
    throw InputError("the guest's kernel does not boot, or cannot be set up:\n{}",
                     last_lines(transcript.messages_after(0), 40));
}

void open_as(Script& script, Word descriptor, std::string_view path, int flags) {
  script.add(kOpenAt, {0, script.place(path), as_word(flags)});
  script.add(kDuplicate, {loader::kFirstDescriptor, descriptor});
  script.add(kClose, {loader::kFirstDescriptor});
}

void write_text(Script& script, Word descriptor, std::string_view text, int when) {
  script.add(kWrite, {descriptor, script.place(text), text.size()}, when);
}

void write_setting(Script& script, std::string_view path, std::string_view value) {
  open_as(script, kSettingDescriptor, path, O_WRONLY);
  write_text(script, kSettingDescriptor, value);
}

Script::Step call_bpf(Script& script, int command, Word attributes) {
  return script.add(kBpf, {as_word(command), attributes, sizeof(bpf_attr)});
}

Script::Step make_request(Script& script, const loader::Request& request,
                          const loader::Loadable& loadable) {
  const bool drops = loadable.machine.unprivileged && is_made_by_loader(request, loadable);
  if (drops) use_capabilities_of(script, loadable.machine);
  const Script::Step step = call_bpf(script, request.command, request.attributes);
  if (drops) use_capabilities_of(script, {});
  return step;
}

void send_to_module(Script& script, const reproducers::ModuleRequest& request) {
  script.add(kWrite, {kModuleDescriptor, script.place_one(request), sizeof request});
}

Script::Step print_module_log(Script& script) {
  script.add(kRead, {kModuleDescriptor, kOutput.start, kOutput.size});
  return script.add(JITCHECK_PRINT, {kOutput.start + sizeof(Word), 0, kOutput.start});
}

std::vector<LogEntry> entries_in(const Transcript& transcript, Script::Step step) {
  const std::vector<Word> words = transcript.items<Word>(step);
  std::vector<LogEntry> entries;
  for (std::span<const Word> rest = words; !rest.empty();) {
    const std::size_t count = std::clamp<std::size_t>(rest[0] >> 32, 1, rest.size());
    entries.push_back(
        {static_cast<std::uint32_t>(rest[0]), {rest.begin() + 1, rest.begin() + as_signed(count)}});
    rest = rest.subspan(count);
  }
  return entries;
}

}  // namespace jitcheck::guest
