// A fresh clone, on other releases of Debian and so with other compilers and libraries.
#include <unistd.h>

#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

class SlowDebian : public Command {
 protected:
  void expect_planted_bug_found(const std::string& suite, const std::string& llvm) {
    const CommandResult result =
        shell(std::format("{} {} {} \"$PWD/root\" {} || echo \"status $?\"; {} rm -rf root", sudo_,
                          in_project("tests/scripts/on-debian.sh"), suite, llvm, sudo_));
    EXPECT_TRUE(mentions(result.output, "1 proved")) << last_lines(result.errors, 40);
    EXPECT_TRUE(mentions(result.output, "FAIL: 1 new finding"));
    EXPECT_TRUE(result.output.ends_with("status 1\n"));
  }

 private:
  const char* sudo_ = geteuid() == 0 ? "" : "sudo";
};

TEST_F(SlowDebian, ThirteenFindsAPlantedBug) { expect_planted_bug_found("trixie", ""); }

TEST_F(SlowDebian, UnstableFindsAPlantedBugWithItsNewestLlvm) {
  expect_planted_bug_found("unstable", "newest");
}

}  // namespace
}  // namespace jitcheck::tests
