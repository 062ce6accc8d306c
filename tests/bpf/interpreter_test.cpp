#include "bpf/reference/interpreter.hpp"

#include <gtest/gtest.h>

#include "bpf/case/parser.hpp"
#include "tests/harness/errors.hpp"

namespace jitcheck::bpf {
namespace {

using tests::mentions;

// The instructions are separated by '|'.
Case program(std::string_view code) {
  return parse_case("-- program main\n" + replace_all(code, "|", "\n"));
}

Value result_of(std::string_view code, const TreeFeatures& features = {}) {
  return interpret(program(code), features).traces.at(0).result;
}

std::string fault_of(std::string_view code) {
  return tests::error_of([&] { result_of(code); });
}

TEST(Interpreter, ComputesTheCornersOfTheRfc) {
  for (const auto& [code, expected] : std::initializer_list<std::pair<const char*, Word>>{
           {"r0 = 7|r1 = 0|r0 /= r1", 0},
           {"r0 = -7|r1 = 0|r0 %= r1", as_word(-7)},
           {"r0 = -7|r1 = 0|w0 %= w1", 0xffff'fff9},
           {"r0 = -7|r0 s%= 3", as_word(-1)},
           {"r0 = 0x8000000000000000 ll|r0 s/= -1", Word{1} << 63},
           {"r0 = 1|r1 = 97|w0 <<= w1", 2},
           {"w0 = -8|w0 s>>= 1", 0xffff'fffc},
           {"r1 = 0x180|w0 = (s8)w1", 0xffff'ff80},
           {"r0 = -2|r0 = be16 r0", 0xfeff},
           {"r0 = 0|w1 = -1|if w1 s< 0 goto exit|r0 = 1", 0},
           {"*(u64 *)(r10 -8) = -1|r0 = -1|r1 = 3|r0 = atomic_cmpxchg((u32 *)(r10 -8), r0, r1)|"
            "r1 = *(u64 *)(r10 -8)|r0 ^= r1",
            0xffff'ffff'ffff'fffc}}) {
    const Value result = result_of(std::string(code) + "|exit");
    EXPECT_TRUE(result.is_number()) << code;
    EXPECT_EQ(result.bits, expected) << code;
  }
}

TEST(Interpreter, KnowsWhatIsUndefined) {
  for (const char* code :
       {"exit", "r0 = r6|r0 += 1|exit", "r0 = *(u64 *)(r10 -8)|exit",
        "*(u32 *)(r10 -8) = 1|r0 = *(u64 *)(r10 -8)|exit", "r3 = 1|call 7|r0 = r3|exit",
        "r6 = 1|call sub|exit|sub: r0 = r6|exit", "r0 = r10|r0 &= 15|exit",
        "*(u64 *)(r10 -8) = r10|r0 = *(u32 *)(r10 -8)|exit"}) {
    EXPECT_FALSE(result_of(code).is_defined()) << code;
  }
}

TEST(Interpreter, KeepsAStackPointerAsFrameAndOffset) {
  const Value spilled =
      result_of("r1 = r10|r1 += -24|*(u64 *)(r10 -8) = r1|r0 = *(u64 *)(r10 -8)|exit");
  EXPECT_TRUE(spilled.is_in_frame());
  EXPECT_EQ(as_signed(spilled.bits), -24);
  const Value distance = result_of("r1 = r10|r1 += -24|r0 = r10|r0 -= r1|exit");
  EXPECT_TRUE(distance.is_number());
  EXPECT_EQ(distance.bits, 24U);
}

TEST(Interpreter, RejectsWhatIsNoValidRun) {
  for (const auto& [code, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"if r6 == 0 goto exit|exit", "case:2: the branch depends on an undefined value"},
           {"r0 = *(u8 *)(r6 +0)|exit", "case:2: the address is undefined"},
           {"r0 = *(u16 *)(r10 -1)|exit", "leaves the stack frame"},
           {"r0 = *(u8 *)(r10 -513)|exit", "leaves the stack frame"},
           {"r0 = *(u64 *)(r1 +1)|exit|-- mem 8", "outside every region"},
           {"lock *(u32 *)(r1 +2) += r2|exit|-- mem 8", "misaligned"},
           {"call sub|r0 = *(u8 *)(r0 -1)|exit|sub: r0 = r10|exit", "frame that has ended"},
           {"r3 = 0|tail_call|exit", "r2 is not a program array"},
           {"again: goto again", "has not ended after 4000000 steps"},
           {".stack 512|call sub|exit|sub: r1 = r10|*(u8 *)(r1 -1) = 0|exit",
            "528 bytes of stack"}}) {
    EXPECT_TRUE(mentions(fault_of(code), message));
  }
}

TEST(Interpreter, AllowsAsManyFramesAsTheTreeDoes) {
  const auto nested = [](unsigned frames) {
    std::string code;
    for (unsigned frame = 1; frame < frames; ++frame) code += "call pc+1|exit|";
    return code + "r0 = 3|exit";
  };
  const TreeFeatures eight{.frame_limit = 8};
  const auto reason_to_skip = [&](unsigned frames) {
    return eight.reason_to_skip(interpret(program(nested(frames)), eight).call_load).value_or("");
  };
  EXPECT_EQ(result_of(nested(8)).bits, 3U);
  EXPECT_EQ(reason_to_skip(8), "");
  EXPECT_TRUE(mentions(reason_to_skip(9), "9 frames"));
  EXPECT_TRUE(mentions(fault_of(nested(33)), "33 frames"));
}

TEST(Interpreter, LetsAStackArgumentLiveOnlyUntilTheNextCallOrStore) {
  const auto callee = [](const char* body) {
    return result_of(
        std::format("*(u64 *)(r11 -16) = 7|call f|exit|f:|{}|r0 = *(u64 *)(r11 +16)|exit", body));
  };
  EXPECT_EQ(callee("r1 = 0").bits, 7U);
  EXPECT_FALSE(callee("call 7").is_defined());
  EXPECT_FALSE(callee("*(u64 *)(r11 -8) = 1").is_defined());
  EXPECT_TRUE(mentions(fault_of("r0 = *(u64 *)(r11 +8)|exit"), "take no stack arguments"));
  EXPECT_TRUE(mentions(fault_of("*(u64 *)(r11 -8) = 1|tail_call|exit"), "can neither tail-call"));
}

TEST(Interpreter, CountsTailCallsAsTheDialectDoes) {
  // Each run counts itself, misses once and then calls itself.
  constexpr const char* kCode =
      "r6 = r1|r7 = 1|r7 = atomic64_fetch_add((u64 *)(r6 +0), r7)|r2 = map[jumps]|r3 = 1|tail_call|"
      "r1 = r6|r2 = map[jumps]|r3 = 0|tail_call|r0 = r7|exit|-- array jumps 2|0: main|-- mem 8";
  EXPECT_EQ(result_of(kCode).bits, 33U);
  EXPECT_EQ(result_of(kCode, {.empty_slot_counts = true}).bits, 16U);
}

TEST(Interpreter, FindsTheStackDepthThroughCopiedPointers) {
  const Case test_case =
      program("r1 = r10|r1 += -40|call sub|exit|sub: *(u8 *)(r1 -3) = 0|*(u8 *)(r10 -9) = 0|exit");
  EXPECT_EQ(interpret(test_case, {}).stack_depths, (StackDepths{{43, 9}}));
}

}  // namespace
}  // namespace jitcheck::bpf
