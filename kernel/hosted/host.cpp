#include "kernel/hosted/host.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace jitcheck::host {
namespace {

// For a fault outside hosted code, by signal number.
std::array<struct sigaction, NSIG> previous_actions;

}  // namespace

Host::Host() { chain_sites_.open(0, kLargestPage); }

std::uint32_t* Host::chain_start() const {
  return reinterpret_cast<std::uint32_t*>(chain_sites_.data() + kLargestPage - kChainBytes);
}

CallChain Host::chain() const { return {chain_start(), *chain_end}; }

std::optional<Incident> Host::run(const std::function<void()>& call, std::uint64_t loop_turns) {
  [[maybe_unused]] static const bool handlers_set = [] {
    struct sigaction action{};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP})
      sigaction(number, &action, &previous_actions.at(number));
    return true;
  }();
  *chain_end = chain_start();
  last_log.reset();
  loop_turns_ = loop_turns;
  stack_top_ = std::bit_cast<Word>(__builtin_frame_address(0));
  if (sigsetjmp(escape_, 0) != 0) return incident_;
  running = this;
  call();
  running = nullptr;
  return std::nullopt;
}

Word Host::text_address(Word address) {
  if (!library_text.holds(address)) return address;
  const Word index = std::ranges::find(called_functions, address) - called_functions.begin();
  if (index == called_functions.size()) called_functions.push_back(address);
  return kHostedFunctions.start + (index * kHostedFunctionSpacing);
}

void Host::stop() {
  running = nullptr;
  siglongjmp(escape_, 1);
}

void Host::note(Incident::Type type, Message message) {
  incident_ = {type, std::move(message), chain()};
}

void Host::crash(JitError error) {
  note(Incident::Type::crash, error);
  stop();
}

void Host::on_signal(int number, siginfo_t* info, void* /*context*/) {
  if (running == nullptr) {
    sigaction(number, &previous_actions.at(number), nullptr);
    std::raise(number);
    return;
  }
  // libFuzzer hands SIGSEGV on with it blocked, and stop() leaves the mask as it is.
  sigset_t raised;
  sigemptyset(&raised);
  sigaddset(&raised, number);
  sigprocmask(SIG_UNBLOCK, &raised, nullptr);
  // The signal comes from the library's own code, which holds no lock of the C library.
  if (info->si_addr == running->chain_sites_.data() + Host::kLargestPage)
    running->crash(JitError::stack_overflow);
  const bool is_load = number == SIGSEGV || number == SIGBUS;
  running->note(Incident::Type::crash, is_load ? JitError::unmapped_read : JitError::trap);
  if (is_load) running->incident_.chain.push_back(*running->load_site);
  running->incident_.fault_address = running->memory.in_kernel(info->si_addr);
  running->stop();
}

}  // namespace jitcheck::host
