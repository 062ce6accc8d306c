// Maps, and the helpers that read from the stream.
#include <gtest/gtest.h>

#include <cerrno>

#include "bpf/case/parser.hpp"
#include "bpf/reference/interpreter.hpp"
#include "support/format.hpp"
#include "tests/harness/errors.hpp"

namespace jitcheck::bpf {
namespace {

struct MapCall {
  int helper, key, flags = 0;
};

// The last call's result, or for a lookup the value, which is one more than its key.
std::int64_t after_calls(const std::string& map, const std::vector<MapCall>& calls) {
  std::string text = "-- helpers\n1: lookup\n2: update\n3: delete\n" + map + "\n-- program main\n";
  for (const auto& [helper, key, flags] : calls) {
    text += std::format(
        "*(u32 *)(r10 -4) = {}\n*(u64 *)(r10 -16) = {}\nr1 = map[m][0]\nr2 = r10\nr2 += -4\nr3 = "
        "r10\nr3 += -16\nr4 = {}\ncall {}\n",
        key, key + 1, flags, helper);
  }
  if (calls.back().helper == 1) text += "if r0 == 0 goto exit\nr0 = *(u64 *)(r0 +0)\n";
  return as_signed(interpret(parse_case(text + "exit"), {}).traces[0].result.bits);
}

TEST(Maps, AHashKeepsFindsAndDropsEntries) {
  const std::string hash = "-- map m hash 4 8 2\n-- region m 48";
  EXPECT_EQ(after_calls(hash, {{2, 5}, {2, 7}, {1, 5}}), 6);
  EXPECT_EQ(after_calls(hash, {{2, 5}, {1, 6}}), 0);
  EXPECT_EQ(after_calls(hash, {{2, 5}, {3, 5}, {1, 5}}), 0);
  EXPECT_EQ(after_calls(hash, {{2, 5}, {2, 5, 1}}), -EEXIST);
  EXPECT_EQ(after_calls(hash, {{2, 5, 2}}), -ENOENT);
  EXPECT_EQ(after_calls(hash, {{2, 5}, {2, 6}, {2, 7}}), -E2BIG);
  const std::string earlier = hash + "\n02 00000000000000 0000000000000000 2a";
  EXPECT_EQ(after_calls(earlier, {{1, 9}}), 42);
  EXPECT_EQ(after_calls(earlier, {{1, 9}, {1, 8}}), 0);
}

TEST(Maps, AnArrayHasEveryIndexBelowItsSize) {
  const std::string array = "-- map m array 4 8 100\n-- region m 32";
  EXPECT_EQ(after_calls(array, {{2, 99}, {2, 2}, {1, 99}}), 100);
  EXPECT_EQ(after_calls(array, {{2, 100}}), -E2BIG);
  EXPECT_EQ(after_calls(array, {{3, 1}}), -EINVAL);
}

TEST(Stream, GivesAResultAndThenTheBuffer) {
  const std::string text =
      "-- helpers\n4: fill-r1-r2\n-- region stream\n0100000000000000 0203\n-- program main\nr1 = "
      "r10\nr1 += -2\nr2 = {}\ncall 4\nr1 = *(u16 *)(r10 -2)\nr0 += r1\nexit";
  const auto result = [&](int size) {
    return interpret(parse_case(format_at_runtime(text, size)), {}).traces[0].result.bits;
  };
  EXPECT_EQ(result(2), 0x303U);
  EXPECT_TRUE(tests::mentions(tests::error_of([&] { result(3); }), "leaves the stack frame"));
}

}  // namespace
}  // namespace jitcheck::bpf
