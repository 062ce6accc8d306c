// What a sandboxed command can and cannot do. Each script touches only this test's own files.
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include "support/process.hpp"
#include "tests/harness/errors.hpp"

namespace jitcheck {
namespace {

class SandboxedCommand : public testing::Test {
 protected:
  SandboxedCommand() {
    write_file(root_ / "readable/file", "public");
    write_file(root_ / "private/file", "secret");
    make_directory(root_ / "work");
    make_directory(root_ / "output");
  }

  CommandResult run_script(const std::string& script) {
    return run_sandboxed({{"sh", "-c", script}, root_ / "work"},
                         {.readable = {root_ / "readable"}, .outputs = {root_ / "output"}});
  }

  TemporaryDirectory directory_;
  fs::path root_ = directory_.path();
};

TEST_F(SandboxedCommand, ReadsGrantedPathsAndWritesItsWorkingDirectory) {
  EXPECT_EQ(run_script("cp ../readable/file copy && mv copy $TMPDIR && cat $TMPDIR/copy").output,
            "public");
  EXPECT_TRUE(run_script("echo result >../output/file").ok);
}

TEST_F(SandboxedCommand, CannotReadOtherPaths) {
  for (const char* script :
       {"cat ../private/file", "ls ../private", "ln -s ../private/file link; cat link",
        "ln ../private/file hard; cat hard", "cat /proc/$PPID/environ"}) {
    const CommandResult result = run_script(script);
    EXPECT_FALSE(result.ok) << script;
    EXPECT_EQ(result.output, "") << script;
  }
}

TEST_F(SandboxedCommand, CannotModifyContentOrMetadataOfReadablePaths) {
  const fs::path file = root_ / "readable/file";
  const auto time = fs::last_write_time(file);
  const fs::perms permissions = fs::status(file).permissions();
  run_script(R"(cd ../readable; echo x >>file; touch new; mkdir directory; mv file moved; rm -f file
      touch -d 2001-01-01 file; chmod 777 file; ln file ../work/hard; echo x >>../work/hard
      perl -e 'truncate "file", 0; use Fcntl; sysopen F, "file", O_RDONLY | O_TRUNC')");
  EXPECT_EQ(read_file(file), "public");
  EXPECT_EQ(fs::last_write_time(file), time);
  EXPECT_EQ(fs::status(file).permissions(), permissions);
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(root_ / "readable")), 1);
}

TEST_F(SandboxedCommand, CannotLeaveLinksOrSetuidFilesInAnOutputDirectory) {
  run_script(R"(ln -s ../private/file ../output/link; mkdir nested; ln -s ../../private nested/link
      perl -e 'rename "nested", "../output/nested"; use Fcntl;
               sysopen F, "../output/setuid", O_WRONLY | O_CREAT, 04755')");
  EXPECT_TRUE(fs::is_empty(root_ / "output"));
}

TEST_F(SandboxedCommand, HasNoSocketsAndNoBpfSystemCall) {
  // With these invalid arguments, none of the calls would have an effect outside a sandbox either.
  for (const int number :
       {SYS_socket, SYS_connect, SYS_bpf, SYS_io_uring_setup, SYS_perf_event_open}) {
    EXPECT_EQ(run_script(std::format("perl -e 'syscall({}, -1, 0, 0, 0, 0); print $! + 0'", number))
                  .output,
              std::to_string(ENOSYS))
        << number;
  }
}

TEST_F(SandboxedCommand, LeavesNoBackgroundProcess) {
  // Each background process holds the lock for as long as it lives.
  ASSERT_TRUE(
      run_script(
          "exec 9>lock; flock 9; sleep 600 & perl -e 'setpgrp; sleep 600' & setsid sleep 600 &")
          .ok);
  EXPECT_TRUE(run_command({{"flock", "--timeout", "60", root_ / "work/lock", "true"}}).ok);
}

TEST_F(SandboxedCommand, ResourceFailureIsASystemErrorAndNotAResult) {
  EXPECT_THROW(run_script("kill -KILL $$"), SystemError);
  EXPECT_THROW(run_script("echo 'error: a.o: No space left on device' >&2; false"), SystemError);
  EXPECT_FALSE(run_script("echo 'error: expected ;' >&2; false").ok);
}

}  // namespace
}  // namespace jitcheck
