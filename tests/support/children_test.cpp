#include "support/children.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

namespace jitcheck {
namespace {

TEST(Children, EachSetWaitsOnlyForItsOwn) {
  Children first, second;
  const pid_t early = first.spawn([] { _exit(7); });
  // Waits until that child has ended, and leaves it to be reaped.
  siginfo_t info{};
  ASSERT_EQ(waitid(P_PID, early, &info, WEXITED | WNOWAIT), 0);
  const pid_t late = second.spawn([] { throw std::runtime_error("no"); });

  const Children::Event of_second = second.wait();
  EXPECT_EQ(of_second.pid, late);
  EXPECT_EQ(WEXITSTATUS(of_second.status), 1);
  EXPECT_FALSE(second.poll());
  const Children::Event of_first = first.wait();
  EXPECT_EQ(of_first.pid, early);
  EXPECT_EQ(WEXITSTATUS(of_first.status), 7);
}

TEST(Children, ManySetsTogetherMayPassTheSoftLimitOnDescriptors) {
  Children outer;
  outer.spawn([] {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = 100;
    setrlimit(RLIMIT_NOFILE, &limit);
    std::array<Children, 120> sets;
    for (Children& each : sets) each.spawn([] {});
  });
  EXPECT_EQ(outer.wait().status, 0);
}

}  // namespace
}  // namespace jitcheck
