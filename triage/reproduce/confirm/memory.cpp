#include "triage/reproduce/confirm/memory.hpp"

#include <fcntl.h>

#include "kernel/guest/kernel_image.hpp"
#include "kernel/guest/session.hpp"
#include "triage/reproduce/confirm/comparison.hpp"

namespace jitcheck::guest {
namespace {

constexpr const char* kLeaksFile = "/debug/kmemleak";
constexpr Word kCountdownDescriptor = kSettingDescriptor + 1;
constexpr unsigned kNever = 1'000'000, kMostFailures = 400;

class MemoryScript {
 public:
  MemoryScript(const Boot& boot, const loader::Loadable& loadable, const loader::KernelBtf& btf)
      : boot_(boot),
        loadable_(loadable),
        requests_(requests_for(loadable, {script_.placer(), &btf})) {
    set_up(script_, boot.machine);
    script_.add(kMount,
                {script_.place("debugfs"), script_.place("/debug"), script_.place("debugfs")});
    write_setting(script_, "/debug/failslab/ignore-gfp-wait", "N");
    write_setting(script_, "/debug/failslab/verbose", "0");
    open_as(script_, kCountdownDescriptor, "/proc/self/fail-nth", O_RDWR);
    ready_ = script_.add(JITCHECK_PRINT);
    // A kernel's first load allocates more than any other.
    load(0);
  }

  // That allocation of each program's load fails, counted from 1. With `prints_rest`, it returns
  // the steps that print how far from it each load has stayed.
  std::vector<Script::Step> load(unsigned failing, bool prints_rest = false) {
    std::vector<Script::Step> rests;
    script_.add(JITCHECK_START_JOB);
    for (const loader::Request& request : requests_.calls) {
      const bool loads = request.command == BPF_PROG_LOAD;
      if (loads) write_text(script_, kCountdownDescriptor, std::to_string(failing));
      make_request(script_, request, loadable_);
      if (loads && prints_rest) rests.push_back(print_file(kCountdownDescriptor, 16));
      if (loads) write_text(script_, kCountdownDescriptor, "0", JITCHECK_ALSO_AFTER_FAILURE);
    }
    script_.add(kCloseRange, {loader::kFirstDescriptor, requests_.end},
                JITCHECK_ALSO_AFTER_FAILURE);
    return rests;
  }

  // kmemleak reports only what is five seconds old, and unchanged since an earlier scan.
  Script::Step print_leaks() {
    constexpr Word kMostBytes = 8192;
    script_.add(JITCHECK_START_JOB);
    for (const long seconds : {6, 1, 1}) {
      script_.add(kSleep, {script_.place_one(timespec{seconds})});
      write_setting(script_, kLeaksFile, "scan");
    }
    open_as(script_, kSettingDescriptor, kLeaksFile, O_RDONLY);
    return print_file(kSettingDescriptor, kMostBytes);
  }

  [[nodiscard]] Transcript run() const {
    Transcript transcript = run_script(boot_, script_);
    require_boot(transcript, ready_);
    return transcript;
  }

 private:
  Script::Step print_file(Word descriptor, Word size) {
    const Word buffer = script_.place_all(std::vector<char>(size + 1));
    script_.add(kReadAt, {descriptor, buffer, size});
    return script_.add(JITCHECK_PRINT_TEXT, {buffer});
  }

  const Boot& boot_;
  const loader::Loadable& loadable_;
  Script script_;
  loader::Requests requests_;
  Script::Step ready_ = 0;
};

// The JIT comes last in a load, so only the last allocations of each are made to fail.
std::set<unsigned> allocations_to_fail(MemoryScript script) {
  const std::vector<Script::Step> rests = script.load(kNever, true);
  const Transcript transcript = script.run();
  std::set<unsigned> numbers;
  for (const Script::Step step : rests) {
    const unsigned count =
        kNever - parse_number(trim(transcript.printed(step).value_or(""))).value_or(kNever);
    for (unsigned back = 0; back < std::min<std::size_t>(count, kMostFailures / rests.size());
         ++back)
      numbers.insert(count - back);
  }
  return numbers;
}

}  // namespace

std::optional<ConfirmRecord> check_memory(Boot boot, const loader::Loadable& loadable,
                                          MemoryChecks checks) {
  // A WARN may only report the failure that was asked for.
  boot.parameters = std::format("{} kmemleak=on panic_on_warn=0", kAllocatorChecks);
  const loader::KernelBtf btf(boot.kernel / kDebugInfoFile);
  MemoryScript script(boot, loadable, btf);
  if (checks.fails_allocations) {
    for (const unsigned number : allocations_to_fail(MemoryScript(boot, loadable, btf)))
      script.load(number);
  }
  script.load(0);
  const Script::Step step = script.print_leaks();
  const Transcript transcript = script.run();
  const std::string log = transcript.messages_after(0);
  const auto leaks = transcript.printed(step);
  if (!leaks && log.contains("Kernel panic"))
    return {{ConfirmRecord::Status::reproduced, death_in(log), log}};
  if (!leaks)
    throw InputError("the guest's kernel cannot look for leaks:\n{}", last_lines(log, 40));
  if (!checks.counts_leaks || !std::string_view(*leaks).contains("bpf_")) return std::nullopt;
  return {{ConfirmRecord::Status::reproduced, "kmemleak finds memory that BPF's code has lost",
           leaks->substr(0, leaks->find("unreferenced", leaks->find("bpf_")))}};
}

}  // namespace jitcheck::guest
