// The default base, on a minimal git repository that looks like a kernel tree.
#include "check/series.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>

#include "support/process.hpp"
#include "tests/harness/errors.hpp"

namespace jitcheck::check {
namespace {

class DefaultBase : public testing::Test {
 protected:
  DefaultBase() {
    run_script(R"(mkdir -p kernel/bpf; touch Makefile Kconfig; git init -q -b upstream
        commit first; git checkout -q -b topic)");
  }

  // In `script`, `commit TEXT` commits TEXT as the content of kernel/bpf/core.c.
  void run_script(const std::string& script) {
    const CommandResult result = run_command({{"sh", "-ec", R"(export GIT_CONFIG_GLOBAL=/dev/null
        commit() { printf $1 >kernel/bpf/core.c; git add .
                   git -c user.name=T -c user.email=t@example.org commit -qm $1; }
        )" + script},
                                              directory_.path()});
    ASSERT_TRUE(result.ok) << result.errors;
  }

  Series read(Options options = {}) {
    options.kernel = directory_.path();
    return read_series(options);
  }

  std::string read_base_content() {
    const Series series = read();
    return series.base ? series.base->read("kernel/bpf/core.c").value() : "no base";
  }

  TemporaryDirectory directory_;
};

TEST_F(DefaultBase, IsTheMergeBaseWithTheUpstream) {
  run_script("git branch -qu upstream");
  EXPECT_EQ(read_base_content(), "no base");
  run_script(
      "commit second; commit third; git checkout -q upstream; commit newer; git checkout -q topic");
  EXPECT_EQ(read_base_content(), "first");
  EXPECT_EQ(read({.each = true}).steps.size(), 2U);
  run_script("echo edited >kernel/bpf/core.c");
  EXPECT_EQ(read_base_content(), "first");
}

TEST_F(DefaultBase, IsHeadForUncommittedChangesWithoutAnUpstream) {
  run_script("commit second");
  EXPECT_EQ(read_base_content(), "no base");
  run_script("echo edited >kernel/bpf/core.c");
  EXPECT_EQ(read_base_content(), "second");
}

TEST_F(DefaultBase, IsAnErrorIfGitCannotReadTheRepository) {
  run_script("echo edited >kernel/bpf/core.c; echo '[broken' >.git/config");
  EXPECT_TRUE(
      tests::mentions(tests::error_of([&] { read(); }), "git cannot read this tree's history"));
}

TEST_F(DefaultBase, IsAnErrorIfAnotherUserOwnsTheRepository) {
  if (geteuid() != 0) GTEST_SKIP() << "chown needs root";
  run_script("echo edited >kernel/bpf/core.c; chown -R 12345 .");
  // The machine's own configuration may trust every directory.
  setenv("GIT_CONFIG_PARAMETERS", "'safe.directory='", 1);
  EXPECT_TRUE(tests::mentions(tests::error_of([&] { read(); }), "safe.directory"));
  setenv("GIT_CONFIG_PARAMETERS", "'safe.directory=*'", 1);
  EXPECT_EQ(read_base_content(), "first");
  unsetenv("GIT_CONFIG_PARAMETERS");
}

}  // namespace
}  // namespace jitcheck::check
