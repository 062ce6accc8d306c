// without_landlock PROGRAM [ARGUMENT...]: runs PROGRAM as on a kernel that has no Landlock.
#include <seccomp.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

int main(int argc, char** argv) {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  if (argc > 1 &&
      seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(landlock_create_ruleset), 0) == 0 &&
      seccomp_load(filter) == 0)
    execvp(argv[1], argv + 1);
  std::perror("without_landlock");
  return 127;
}
