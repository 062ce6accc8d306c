// Orderly shutdown on SIGINT and SIGTERM.
#pragma once

#include <csignal>
#include <exception>

namespace jitcheck {

// Thrown by a blocking wait, such as for a compiler or a worker, when a signal has arrived.
struct Interrupted : std::exception {
  [[nodiscard]] const char* what() const noexcept override {
    return "a signal ended the run early";
  }
};

// While an InterruptWatch exists, SIGINT and SIGTERM set a flag instead of terminating the process.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  static bool was_interrupted();

 private:
  sighandler_t previous_sigint_, previous_sigterm_;
};

// Throws Interrupted if a signal has arrived since the last call of acknowledge_interrupt().
void throw_if_interrupted();

// Declares that the caller is shutting down, which may itself need to run commands. Returns
// InterruptWatch::was_interrupted(), which stays true.
bool acknowledge_interrupt();

}  // namespace jitcheck
