#include "support/interrupt.hpp"

#include <atomic>

namespace jitcheck {
namespace {

enum class InterruptState : unsigned char { none, pending, acknowledged };

std::atomic<InterruptState> interrupt_state = InterruptState::none;

// timeout(1) and CI runners signal both the process and its group, so a repeated signal must not
// abort the shutdown.
void record_interrupt(int /*number*/) {
  InterruptState expected = InterruptState::none;
  interrupt_state.compare_exchange_strong(expected, InterruptState::pending);
}

}  // namespace

InterruptWatch::InterruptWatch()
    : previous_sigint_(std::signal(SIGINT, record_interrupt)),
      previous_sigterm_(std::signal(SIGTERM, record_interrupt)) {}

InterruptWatch::~InterruptWatch() {
  std::signal(SIGINT, previous_sigint_);
  std::signal(SIGTERM, previous_sigterm_);
}

bool InterruptWatch::was_interrupted() { return interrupt_state != InterruptState::none; }

void throw_if_interrupted() {
  if (interrupt_state == InterruptState::pending) throw Interrupted();
}

bool acknowledge_interrupt() {
  InterruptState expected = InterruptState::pending;
  interrupt_state.compare_exchange_strong(expected, InterruptState::acknowledged);
  return InterruptWatch::was_interrupted();
}

}  // namespace jitcheck
