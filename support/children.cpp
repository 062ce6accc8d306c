#include "support/children.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <vector>

#include "support/error.hpp"
#include "support/word.hpp"

namespace jitcheck {
namespace {

[[noreturn]] void become_child(pid_t parent, const std::function<void()>& work) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent may have died before that took effect.
  if (getppid() != parent) _exit(1);
  // The parent handles Ctrl-C, and then ends its children.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_DFL);
  try {
    work();
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

int reap(pid_t pid) {
  int status = -1;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

}  // namespace

bool Children::Event::has_ended() const { return WIFEXITED(status) || WIFSIGNALED(status); }

pid_t fork_child(const std::function<void()>& work) {
  // The child would print buffered output a second time.
  std::fflush(nullptr);
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid == 0) become_child(parent, work);
  if (pid < 0) throw SystemError("cannot start a worker: {}", std::strerror(errno));
  return pid;
}

pid_t Children::spawn(const std::function<void()>& work) {
  Pipe pipe;
  // A thousand jobs need more descriptors than the usual soft limit allows. A new one gets the
  // lowest free number, and so tells how many are in use.
  if (rlimit limit{};
      getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < pipe.write_end.get() + rlim_t{64}) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  const pid_t pid = fork_child(work);
  pipes_.emplace(pid, std::move(pipe.read_end));
  return pid;
}

std::optional<Children::Event> Children::poll() {
  for (const auto& [pid, pipe] : pipes_) {
    Event event{pid};
    if (waitpid(pid, &event.status, WNOHANG | WUNTRACED | WCONTINUED) != pid) continue;
    if (event.has_ended()) pipes_.erase(event.pid);
    return event;
  }
  return std::nullopt;
}

Children::Event Children::wait() {
  std::vector<int> pipes;
  pipes.reserve(pipes_.size());
  for (const auto& [pid, pipe] : pipes_) pipes.push_back(pipe.get());
  const pid_t pid = std::next(pipes_.begin(), as_signed(wait_for_input(pipes)))->first;
  const Event event{pid, reap(pid)};
  pipes_.erase(event.pid);
  return event;
}

void Children::kill_all() {
  while (!pipes_.empty()) {
    const pid_t pid = pipes_.begin()->first;
    kill(pid, SIGKILL);
    reap(pid);
    pipes_.erase(pid);
  }
}

}  // namespace jitcheck
