#include "bench/throughput/guest.hpp"

#include <algorithm>
#include <cstring>
#include <ctime>

#include "kernel/guest/loader.hpp"
#include "kernel/guest/qemu.hpp"

namespace jitcheck::throughput {
namespace {

using guest::Script;

constexpr int kClose = 57, kGetTime = 113;

Script::Step call_bpf(Script& script, int command, const bpf_attr& attributes) {
  return script.add(
      guest::kBpf,
      {as_word(command), script.place(&attributes, sizeof attributes), sizeof attributes},
      JITCHECK_ALSO_AFTER_FAILURE);
}

// Returns the next descriptor.
std::uint32_t make_maps(Script& script, std::span<const loader::Loadable> loadables) {
  std::vector<std::size_t> sizes;
  for (const loader::Loadable& each : loadables) {
    sizes.resize(std::max(sizes.size(), each.maps.size()));
    for (std::size_t index = 0; index < each.maps.size(); ++index)
      sizes[index] = std::max(sizes[index], each.maps[index].content.size());
  }
  for (const std::size_t size : sizes)
    call_bpf(script, BPF_MAP_CREATE, loader::array_attributes(BPF_MAP_TYPE_ARRAY, 1, size));
  return loader::kFirstDescriptor + sizes.size();
}

Script::Step print_time(Script& script) {
  const Word time = script.place_all(std::vector<timespec>(1));
  script.add(kGetTime, {CLOCK_MONOTONIC, time}, JITCHECK_ALSO_AFTER_FAILURE);
  return script.add(JITCHECK_PRINT, {time, sizeof(timespec)}, JITCHECK_ALSO_AFTER_FAILURE);
}

double seconds_at(const guest::Transcript& transcript, Script::Step step) {
  const auto bytes = transcript.printed(step);
  if (!bytes) throw ToolError("the guest has died:\n{}", transcript.messages_after(0));
  timespec time{};
  std::memcpy(&time, bytes->data(), sizeof time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

}  // namespace

Tally time_in_guest(const fs::path& kernel, std::span<const loader::Loadable> loadables,
                    std::size_t runs_of_each) {
  Script script;
  const std::uint32_t descriptor = make_maps(script, loadables);
  const bpf_attr test_run = guest::run_attributes(script, descriptor);
  const Script::Step start = print_time(script);
  std::vector<Script::Step> runs;
  for (const loader::Loadable& each : loadables) {
    call_bpf(script, BPF_PROG_LOAD,
             loader::load_attributes(each, each.programs[0], {script.placer()}));
    for (std::size_t run = 0; run < runs_of_each; ++run)
      runs.push_back(call_bpf(script, BPF_PROG_TEST_RUN, test_run));
    script.add(kClose, {descriptor}, JITCHECK_ALSO_AFTER_FAILURE);
  }
  const Script::Step end = print_time(script);
  const guest::Transcript transcript = run_script(guest::Boot{kernel}, script);
  const std::size_t executions =
      std::ranges::count(runs, 0, [&](Script::Step step) { return transcript.error_of(step); });
  return {executions / runs_of_each, executions,
          seconds_at(transcript, end) - seconds_at(transcript, start)};
}

}  // namespace jitcheck::throughput
