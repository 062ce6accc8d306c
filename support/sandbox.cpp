#include "support/sandbox.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "support/error.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"

namespace jitcheck {
namespace {

// ABI 1 forbids every rename between directories, which kbuild needs.
constexpr long kMinLandlockAbi = 2;

// Debian 12's kernel headers end at ABI 2.
constexpr long kTruncateAbi = 3, kScopeAbi = 6;
constexpr std::uint64_t kAccessTruncate = 1U << 14, kScopeSignal = 1U << 1;
struct RulesetAttributes {
  std::uint64_t handled_access_fs, handled_access_net, scoped;
};

constexpr std::uint64_t kAllAccess = (kAccessTruncate << 1) - 1;
constexpr std::uint64_t kReadAccess =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr std::uint64_t kWriteAccess =
    kAllAccess & ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK);
constexpr std::uint64_t kNonDirectoryAccess = LANDLOCK_ACCESS_FS_EXECUTE |
                                              LANDLOCK_ACCESS_FS_READ_FILE |
                                              LANDLOCK_ACCESS_FS_WRITE_FILE | kAccessTruncate;

// Every other system call fails with ENOSYS, so that libc falls back from clone3 and openat2.
constexpr std::string_view kAllowedCalls =
    // Open files.
    "read write readv writev pread64 pwrite64 preadv pwritev lseek close close_range dup dup2 dup3 "
    "fcntl flock fsync fdatasync ftruncate fallocate fadvise64 sendfile copy_file_range splice "
    "fstat fstatfs getdents64 pipe pipe2 memfd_create eventfd2 signalfd4 timerfd_create "
    "timerfd_settime poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "sendto recvfrom "
    // Paths. Landlock checks those that modify a directory.
    "stat lstat newfstatat statx statfs access faccessat faccessat2 readlink readlinkat getcwd "
    "chdir fchdir umask mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat "
    "symlink symlinkat "
    // Memory.
    "brk mmap munmap mremap mprotect madvise msync mincore membarrier "
    // Processes and threads.
    "fork vfork execve exit exit_group wait4 waitid pidfd_open futex set_tid_address "
    "set_robust_list rseq "
    "arch_prctl prctl sched_yield sched_getaffinity getcpu getpid getppid gettid getpgrp getpgid "
    "getuid geteuid getgid getegid getresuid getresgid getgroups getrusage getrlimit setrlimit "
    "setresuid setresgid times sysinfo uname getrandom "
    // Signals and time.
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_sigpending "
    "sigaltstack kill tgkill alarm setitimer timer_create timer_settime timer_delete pause "
    "nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time restart_syscall "
    // Nested sandboxes.
    "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self";

// Landlock does not control file metadata, so these calls could modify any file of the user's.
// Build tools make them routinely and check the result, so they return success and do nothing.
constexpr std::string_view kIgnoredCalls =
    "chmod fchmod fchmodat chown fchown lchown fchownat utime utimes futimesat utimensat";

[[noreturn]] void throw_setup_error(std::string_view action, int error = errno) {
  throw SystemError("sandbox: cannot {}: {}", action, std::strerror(error));
}

long get_landlock_abi() {
  return syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

class FilterBuilder {
 public:
  // A name that this architecture lacks is ignored.
  void add_rule(std::uint32_t action, std::string_view name,
                std::initializer_list<scmp_arg_cmp> conditions = {}) {
    const int number = seccomp_syscall_resolve_name(std::string(name).c_str());
    if (number < 0) return;
    if (const int result = seccomp_rule_add_array(context_.get(), action, number, conditions.size(),
                                                  conditions.begin()))
      throw_setup_error(std::format("add a seccomp rule for {}", name), -result);
  }

  [[nodiscard]] std::string export_program() const {
    const FileDescriptor file = create_memory_file("");
    if (const int result = seccomp_export_bpf(context_.get(), file.get()))
      throw_setup_error("compile the seccomp filter", -result);
    return read_memory_file(file);
  }

 private:
  std::unique_ptr<void, decltype(&seccomp_release)> context_{seccomp_init(SCMP_ACT_ERRNO(ENOSYS)),
                                                             seccomp_release};
};

scmp_arg_cmp match_bits(unsigned argument_index, std::uint64_t mask, std::uint64_t value) {
  return {argument_index, SCMP_CMP_MASKED_EQ, mask, value};
}

// Before Landlock ABI 3, O_TRUNC without write access would empty a read-only file.
void allow_open(FilterBuilder& filter, std::string_view name, unsigned flags_index) {
  const scmp_arg_cmp is_not_setuid = match_bits(flags_index + 1, S_ISUID | S_ISGID, 0);
  for (const scmp_arg_cmp& flags :
       {match_bits(flags_index, O_TRUNC, 0), match_bits(flags_index, O_ACCMODE, O_WRONLY),
        match_bits(flags_index, O_ACCMODE, O_RDWR)})
    filter.add_rule(SCMP_ACT_ALLOW, name, {flags, is_not_setuid});
}

std::string compile_filter(Sandbox::Subject subject) {
  constexpr std::uint64_t kInt = 0xffff'ffff;
  FilterBuilder filter;
  for (const std::string_view name : split_words(kAllowedCalls))
    filter.add_rule(SCMP_ACT_ALLOW, name);
  for (const std::string_view name : split_words(kIgnoredCalls))
    filter.add_rule(SCMP_ACT_ERRNO(0), name);
  allow_open(filter, "open", 1);
  allow_open(filter, "openat", 2);
  filter.add_rule(SCMP_ACT_ALLOW, "creat", {match_bits(1, S_ISUID | S_ISGID, 0)});
  // TIOCSTI, for one, would type commands into the user's terminal.
  for (const unsigned request : {TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIOCLEX})
    filter.add_rule(SCMP_ACT_ALLOW, "ioctl", {match_bits(1, kInt, request)});
  // A datagram socket could send to any named socket, even if it was created as a pair.
  filter.add_rule(SCMP_ACT_ALLOW, "socketpair",
                  {match_bits(0, kInt, AF_UNIX), match_bits(1, 0xf, SOCK_STREAM)});
  filter.add_rule(SCMP_ACT_ALLOW, "prlimit64", {match_bits(0, kInt, 0)});
  filter.add_rule(SCMP_ACT_ALLOW, "clone", {match_bits(0, CLONE_NEWUSER, 0)});
  if (subject == Sandbox::Subject::jitcheck_process) filter.add_rule(SCMP_ACT_ALLOW, "setpgid");
  return filter.export_program();
}

const std::string& get_filter(Sandbox::Subject subject) {
  static const std::array filters{compile_filter(Sandbox::Subject::jitcheck_process),
                                  compile_filter(Sandbox::Subject::command)};
  return filters.at(static_cast<std::size_t>(subject));
}

void add_path_rule(const FileDescriptor& ruleset, const fs::path& path, std::uint64_t access) {
  const FileDescriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return;
  const landlock_path_beneath_attr rule{
      S_ISDIR(status.st_mode) ? access : access & kNonDirectoryAccess, file.get()};
  // EBADFD: a pipe or another anonymous file, which Landlock does not restrict.
  if (syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0 &&
      errno != EBADFD)
    throw_setup_error(std::format("add a Landlock rule for {}", path.string()));
}

}  // namespace

std::optional<std::string> find_sandbox_error() {
  const long abi = get_landlock_abi();
  if (abi < 0) return std::format("Landlock is not available: {}", std::strerror(errno));
  if (abi < kMinLandlockAbi)
    return std::format("the kernel has Landlock ABI {}, and jitcheck needs {}", abi,
                       kMinLandlockAbi);
  return std::nullopt;
}

Sandbox::Sandbox(const SandboxPolicy& policy, Subject subject) {
  const long abi = get_landlock_abi();
  if (abi < kMinLandlockAbi) return;
  filter_ = get_filter(subject);
  const std::uint64_t handled = abi >= kTruncateAbi ? kAllAccess : kAllAccess & ~kAccessTruncate;
  const RulesetAttributes attributes{handled, 0, abi >= kScopeAbi ? kScopeSignal : 0};
  ruleset_ = FileDescriptor(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
  if (ruleset_.get() < 0) throw_setup_error("create a Landlock ruleset");
  const auto allow = [&](const std::vector<fs::path>& paths, std::uint64_t access) {
    for (const fs::path& path : paths) add_path_rule(ruleset_, path, access & handled);
  };
  allow(get_toolchain().readable_paths, kReadAccess);
  allow({"/dev/zero", "/dev/urandom"}, kReadAccess);
  allow({"/dev/null"}, kWriteAccess);
  allow(policy.readable, kReadAccess);
  allow(policy.writable, kWriteAccess);
  allow(policy.outputs, kWriteAccess & ~(LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER));
  allow(policy.listable, LANDLOCK_ACCESS_FS_READ_DIR);
}

bool Sandbox::enter() const {
  if (ruleset_.get() < 0) return true;
  const sock_fprog program{static_cast<unsigned short>(filter_.size() / sizeof(sock_filter)),
                           reinterpret_cast<sock_filter*>(const_cast<char*>(filter_.data()))};
  // Without SPEC_ALLOW, older kernels enable speculation mitigations that slow the emulator down.
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         syscall(SYS_landlock_restrict_self, ruleset_.get(), 0) == 0 &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) ==
             0;
}

}  // namespace jitcheck
