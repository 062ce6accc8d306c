// Forks of this process that do work for it. Fuzzing, proving and the tree's test suite all use
// this, and may run side by side: a set waits only for the children that it has started.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>

#include "support/descriptors.hpp"

namespace jitcheck {

// The child exits with 0 if `work` returns and with 1 if it throws. It dies with this process.
pid_t fork_child(const std::function<void()>& work);

class Children {
 public:
  struct Event {
    pid_t pid = 0;
    int status = 0;  // as waitpid() gives it

    [[nodiscard]] bool has_ended() const;
  };

  Children() = default;
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children() { kill_all(); }

  // Like fork_child(), and adds the child to this set.
  pid_t spawn(const std::function<void()>& work);

  // A child that has ended, been stopped or been continued, if there is one now.
  std::optional<Event> poll();
  // Blocks until a child ends. There must be one.
  Event wait();
  void kill_all();

  [[nodiscard]] std::size_t size() const { return pipes_.size(); }

 private:
  // Each child alone holds the other end of its pipe, so the pipe closes when the child ends.
  // That lets wait() sleep on these children without waitpid(-1), which would reap any other too.
  std::map<pid_t, FileDescriptor> pipes_;
};

}  // namespace jitcheck
