#include "bpf/reference/lowering.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "bpf/case/assembler.hpp"
#include "bpf/case/environment.hpp"
#include "bpf/case/parser.hpp"
#include "bpf/reference/interpreter.hpp"
#include "tests/harness/errors.hpp"

namespace jitcheck::bpf {
namespace {

LoweredProgram lowered(const Case& test_case, const TreeFeatures& features = {}) {
  return lower(test_case, direct_stack_depths(test_case), features).value().at(0);
}

// Runs the guarded code, and checks that it gives the same result with no divisor of 0 or -1.
void check_guard(const Form& form, std::int64_t dividend, std::int64_t divisor) {
  SCOPED_TRACE(std::format("{} of {} by {}", form.name, dividend, divisor));
  const Form& lddw = form_named("lddw");
  const Case original{.programs = {{"main",
                                    {{{with_imm(lddw, 0, dividend),
                                       with_imm(lddw, 1, divisor),
                                       with_src(form, 0, 1),
                                       {.form = &form_named("exit")}}}}}}};
  const std::vector<Slot> slots = lowered(original)[0].slots;
  const Case guarded{
      .programs = {{"main", disassemble(slots, std::vector<unsigned>(slots.size())), true}}};
  const Trace trace = interpret(guarded, {}, {.recorded_steps = 100}).traces[0];
  EXPECT_EQ(trace.result.bits, interpret(original, {}).traces[0].result.bits);

  const std::int64_t effective = as_signed(sign_extend(divisor, form.bits));
  const bool is_signed = form.op == Op::sdiv || form.op == Op::smod;
  const bool divides = std::ranges::any_of(trace.steps, [&](const Step& step) {
    return instruction_at(guarded, step.at).form == &form;
  });
  EXPECT_EQ(divides, effective != 0 && (!is_signed || effective != -1));
}

TEST(Lowering, GuardsEveryDivisionAndKeepsItsResult) {
  constexpr std::array<std::int64_t, 8> kValues{0,         1,         -1,         -7,
                                                INT32_MIN, INT64_MIN, UINT32_MAX, 1L << 32};
  for (const Form* form : forms_of(Kind::alu)) {
    if (!form->divides() || !form->has_src) continue;
    for (const std::int64_t dividend : kValues) {
      for (const std::int64_t divisor : kValues) check_guard(*form, dividend, divisor);
    }
  }
}

TEST(Lowering, MovesJumpsPastTheGuards) {
  const auto function =
      lowered(parse_case("-- program main\nif r1 == 0 goto exit\nr1 /= r2\nexit"))[0];
  EXPECT_EQ(function.starts, (std::vector<std::uint32_t>{0, 1, 5, 6}));
  EXPECT_EQ(function.slots[0].off, 4);
}

TEST(Lowering, GivesUpOnAJumpThatTheGuardsPutOutOfReach) {
  std::string text = "-- program main\ngoto exit\n";
  for (int count = 0; count < 8192; ++count) text += "r1 /= r2\n";
  const Case test_case = parse_case(text + "exit");
  EXPECT_FALSE(lower(test_case, direct_stack_depths(test_case), {}));
}

TEST(Lowering, LeavesALoweredProgramAndAWideShiftAlone) {
  EXPECT_EQ(lowered(parse_case("-- program main lowered\nr1 /= r2\nexit"))[0].slots.size(), 2U);
  const Case shift = parse_case("-- program main\nr1 <<= 68\nexit");
  EXPECT_EQ(lowered(shift)[0].slots[0].imm, 68);
  EXPECT_TRUE(
      tests::mentions(TreeFeatures().reason_to_skip(shift).value_or(""), "not valid in Linux"));
}

TEST(Lowering, ZeroExtendsAfterA32BitCmpxchg) {
  const auto slots = lowered(parse_case("-- asm\nlock cmpxchg32 [r1+0], r2\nexit"))[0].slots;
  EXPECT_EQ(slots.at(1), (Slot{.opcode = form_named("mov32_reg").opcode, .imm = 1}));
}

TEST(Lowering, ResolvesCallsAndMaps) {
  const Case test_case = parse_case(
      "-- program main\ncall 7\ncall 8\ncall leaf\ncall jumper\nexit\n"
      "leaf: *(u8 *)(r10 -20) = 0\nexit\njumper: r2 = map[jumps]\ntail_call\nexit\n-- array jumps "
      "1");
  TreeFeatures features;
  features.inlined_helpers.set(8);
  const LoweredProgram program = lowered(test_case, features);
  ASSERT_EQ(program.size(), 3U);
  EXPECT_EQ(kCallBase + program[0].slots[0].imm, helper_address(7));
  EXPECT_EQ(program[0].slots[1].imm, 8);
  EXPECT_EQ(program[0].slots[3].off, 2);
  EXPECT_EQ(program[1].stack_depth, 20U);
  EXPECT_EQ(as_word(decode(program[2].slots).value().instruction.imm), array_address(0));
  EXPECT_EQ(program[2].slots[2].opcode, 0xf5);
  EXPECT_TRUE(program[0].tail_call_reachable);
  EXPECT_FALSE(program[1].tail_call_reachable);
}

}  // namespace
}  // namespace jitcheck::bpf
