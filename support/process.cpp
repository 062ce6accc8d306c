#include "support/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "support/digest.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck {
namespace {

// How compilers, make and the shell end a diagnostic when the machine is at fault.
constexpr std::array<std::string_view, 11> kResourceErrors{
    "File too large",
    "memory exhausted",
    "No space left on device",
    "Disk quota exceeded",
    "Input/output error",
    "Cannot allocate memory",
    "Resource temporarily unavailable",
    "Too many open files",
    "LLVM ERROR: out of memory",
    "failed to map segment from shared object",
    "Killed"};

std::vector<char*> make_pointer_array(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> make_environment(std::vector<std::string> variables) {
  variables.emplace_back("LC_ALL=C");
  for (const char* name : {"PATH", "HOME", "TMPDIR"}) {
    const char* value = std::getenv(name);
    const bool is_overridden = std::ranges::any_of(variables, [&](const std::string& variable) {
      return variable.starts_with(name + std::string("="));
    });
    if (value != nullptr && !is_overridden) variables.push_back(std::format("{}={}", name, value));
  }
  return variables;
}

// A running command. The destructor kills its process group.
class Subprocess {
 public:
  Subprocess(const Command& command, const Sandbox* sandbox)
      : streams_{create_memory_file(command.input), create_memory_file(""),
                 create_memory_file("")} {
    std::vector<std::string> arguments = command.arguments;
    std::vector<std::string> environment = make_environment(command.environment);
    std::vector<char*> variables = make_pointer_array(environment);
    for (char** variable = environ; *variable != nullptr; ++variable) {
      for (const std::string_view prefix : command.inherited_prefixes) {
        if (std::string_view(*variable).starts_with(prefix))
          variables.insert(variables.begin(), *variable);
      }
    }
    spawn(make_pointer_array(arguments).data(), variables.data(), command.directory.c_str(),
          sandbox);
    if (spawn_error_ == 0) return;
    reap();
    throw SystemError("cannot run {}: {}", arguments[0], std::strerror(spawn_error_));
  }
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess() { reap(); }

  // Returns the wait status.
  int wait(const std::function<void(std::string_view)>& on_output) {
    const FileDescriptor process = open_pidfd(pid_);
    while (!wait_for_input(std::array{process.get()}, std::chrono::seconds(1))) {
      if (on_output) on_output(read_stream(STDOUT_FILENO));
    }
    return reap();
  }

  [[nodiscard]] std::string read_stream(int number) const {
    return read_memory_file(streams_.at(number));
  }

 private:
  // posix_spawn() cannot enter a sandbox, and fork() would copy the page tables of the hosted JITs.
  // NOLINTBEGIN(bugprone-unsafe-functions)
  void spawn(char** arguments, char** environment, const char* directory, const Sandbox* sandbox) {
    const pid_t pid = vfork();
    if (pid == 0) {
      if (prepare_child(directory) && (sandbox == nullptr || sandbox->enter()))
        execvpe(arguments[0], arguments, environment);
      spawn_error_ = errno;
      _exit(127);
    }
    if (pid < 0) spawn_error_ = errno;
    pid_ = pid;
  }
  // NOLINTEND(bugprone-unsafe-functions)

  // The child inherits the read end of `liveness_` with O_ASYNC. If this process dies, even by
  // SIGKILL, the write end closes and the kernel sends SIGKILL to the child's process group.
  bool prepare_child(const char* directory) const {
    for (int number = 0; number < std::ssize(streams_); ++number) {
      if (dup2(streams_[number].get(), number) < 0 || fcntl(number, F_SETFD, 0) != 0) return false;
    }
    // Every kernel with Landlock has this flag, so a sandbox inherits no descriptor of the user's.
    close_range(streams_.size(), ~0U, CLOSE_RANGE_CLOEXEC);
    const int liveness = liveness_.read_end.get();
    return setpgid(0, 0) == 0 && fcntl(liveness, F_SETOWN, -getpid()) == 0 &&
           fcntl(liveness, F_SETSIG, SIGKILL) == 0 && fcntl(liveness, F_SETFL, O_ASYNC) == 0 &&
           fcntl(liveness, F_SETFD, 0) == 0 && (*directory == '\0' || chdir(directory) == 0);
  }

  int reap() {
    int status = -1;
    if (pid_ < 0) return status;
    kill(-pid_, SIGKILL);
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
    pid_ = -1;
    return status;
  }

  std::array<FileDescriptor, 3> streams_;
  Pipe liveness_;
  pid_t pid_ = -1;
  volatile int spawn_error_ = 0;  // written by the child, which shares this memory until exec
};

CommandResult run_to_completion(const Command& command, const Sandbox* sandbox) {
  Subprocess process(command, sandbox);
  const int status = process.wait(command.on_output);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
    throw SystemError("{} was killed by SIGKILL; is the machine out of memory?",
                      command.arguments[0]);
  return {status == 0, process.read_stream(STDOUT_FILENO), process.read_stream(STDERR_FILENO),
          WIFEXITED(status) ? WEXITSTATUS(status) : -1};
}

}  // namespace

CommandResult run_command(const Command& command) { return run_to_completion(command, nullptr); }

CommandResult run_sandboxed(Command command, SandboxPolicy policy) {
  const TemporaryDirectory home;
  if (command.directory.empty()) command.directory = home.path();
  policy.writable.insert(policy.writable.end(), {home.path(), command.directory});
  command.environment.insert(command.environment.end(),
                             {"PATH=" + get_toolchain().search_path, "HOME=" + home.path().string(),
                              "TMPDIR=" + home.path().string()});
  const Sandbox sandbox(policy, Sandbox::Subject::command);
  CommandResult result = run_to_completion(command, &sandbox);
  if (result.ok) return result;
  for (const std::string_view line : split_lines(result.errors)) {
    if (std::ranges::any_of(kResourceErrors, [&](auto error) { return line.ends_with(error); }))
      throw SystemError("{} failed for lack of disk space, memory or another resource: {}",
                        command.arguments[0], line);
  }
  return result;
}

unsigned core_count() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::max(CPU_COUNT(&cores), 1) : 1;
}

fs::path program_path() {
  // A long run can outlast an upgrade, after which the kernel marks the old file's name.
  constexpr std::string_view kMark = " (deleted)";
  std::string path = fs::read_symlink("/proc/self/exe");
  if (path.ends_with(kMark) && !fs::exists(path)) path.resize(path.size() - kMark.size());
  return path;
}

const std::string& get_program_digest() {
  static const std::string program_digest = digest_file("/proc/self/exe");
  return program_digest;
}

std::size_t get_peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::size_t>(usage.ru_maxrss) * 1024;
}

double cpu_seconds() {
  double total = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime}) {
      total += static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6);
    }
  }
  return total;
}

}  // namespace jitcheck
