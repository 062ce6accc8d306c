#include <gtest/gtest.h>

#include "bpf/case/parser.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/reference/interpreter.hpp"
#include "support/files.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/paths.hpp"

namespace jitcheck::bpf {
namespace {

using tests::error_of;
using tests::mentions;

std::string sample() { return read_file(tests::project_path("tests/samples/version-1.case")); }

TEST(Reader, OpensTheStoredSampleOfFeaturesWhole) {
  const Case test_case = read_case(tests::project_path("tests/samples/version-1-features.case"));
  EXPECT_EQ(test_case.machine,
            (Machine{true, true, false, true, false, true, true, true, Mitigation::smc,
                     kPointerAuthentication | kKcfi | kShadowCallStack, 9, 2}));
  EXPECT_TRUE(test_case.programs.at(0).functions.at(0).private_stack);
  EXPECT_EQ(test_case.programs[0].exception_callback(), 2U);
  EXPECT_TRUE(test_case.programs.at(1).classic);
  EXPECT_EQ(test_case.helpers.at(7).address, 0xffff800081000000);
  EXPECT_EQ(interpret(test_case, {}).traces.at(0).result.bits, 0x35U);
}

TEST(Reader, OpensTheStoredSampleOfVersion3Whole) {
  const Case test_case = read_case(tests::project_path("tests/samples/version-3.case"));
  EXPECT_EQ(test_case.machine, (Machine{.unprivileged = true,
                                        .way = Way::verifier,
                                        .program_type = ProgramType::sched_cls,
                                        .has_cap_bpf = true,
                                        .random_upper_halves = true,
                                        .per_cpu_regions = true,
                                        .sparse_line_info = true}));
  EXPECT_EQ(interpret(test_case, {}).traces.at(0).result.bits, 0x14U);
  EXPECT_TRUE(print_case(test_case).starts_with("-- jitcheck 3\n"));
}

TEST(Reader, OpensTheStoredSampleOfVersion2Whole) {
  const Case test_case = read_case(tests::project_path("tests/samples/version-2.case"));
  EXPECT_EQ(test_case.machine.kernel_arena, 0xffff'c000'0001'0000);
  EXPECT_EQ(test_case.machine.user_arena, 0xf'1234'0000'0000U);
  EXPECT_EQ(test_case.kfuncs.at(200),
            (Prototype{{1, true}, {{4}, kArenaPointer, kNullableArenaPointer, {}, {}, {2, true}}}));
  EXPECT_EQ(test_case.programs.at(0).functions.at(1).min_stack_arguments, 4U);
  const Trace trace = interpret(test_case, {}).traces.at(0);
  const HelperCall& call = trace.helper_calls.at(0);
  EXPECT_EQ(call.arguments[0].bits, 0xffff'ffffU);
  EXPECT_EQ(call.arguments[1].bits, test_case.machine.kernel_arena + 16);
  EXPECT_EQ(call.arguments[2].bits, 0U);
  EXPECT_EQ(call.stack_arguments.at(0).bits, 0x2345U);
  EXPECT_EQ(trace.result.bits, as_word(-128));
  EXPECT_EQ(parse_case(print_case(test_case)), test_case);
}

TEST(Reader, KeepsR11AnOrdinaryRegisterInALoweredProgram) {
  const Case test_case = parse_case(
      "-- jitcheck 1\n-- program main lowered\nr11 = r10\n*(u64 *)(r11 -8) = 7\nr0 = *(u64 *)(r10 "
      "-8)\nexit");
  EXPECT_EQ(interpret(test_case, {}).traces.at(0).result.bits, 7U);
  EXPECT_TRUE(print_case(test_case).starts_with("-- jitcheck 1\n"));
}

TEST(Reader, OpensTheStoredSampleWhole) {
  const Case test_case = parse_case(sample());
  EXPECT_TRUE(test_case.note.ends_with("files.\n-- This line is part of the note."));
  EXPECT_EQ(test_case.fixed_by, "0123456789ab");
  EXPECT_EQ(test_case.fails, "mismatch at step 3 of input 2: value");
  EXPECT_EQ(test_case.machine, (Machine{.lse = false, .far_images = true}));
  ASSERT_EQ(test_case.programs.size(), 2U);
  EXPECT_EQ(test_case.programs[0].functions.size(), 2U);
  EXPECT_EQ(test_case.programs[0].functions[0].min_stack_depth, 64U);
  EXPECT_TRUE(test_case.programs[1].lowered);
  EXPECT_EQ(test_case.slot_count(), 23U);
  EXPECT_EQ(test_case.arrays, (std::vector<ProgramArray>{{"jumps", 4, {{2, 1}}}}));
  EXPECT_EQ(test_case.regions.at(0).bytes.size(), 16U);
  EXPECT_EQ(test_case.regions.at(1), (Region{"table", {0, 0, 0, 1}}));
  EXPECT_EQ(test_case.helpers.size(), 3U);
  EXPECT_EQ(
      test_case.inputs,
      (std::vector<Input>{{5, {}, 0x1201}, {0, {{0, {0x22}}, {1, {0, 0, 0x10, 0}}}, 0x1042}}));

  const Reference reference = interpret(test_case, {});
  EXPECT_EQ(reference.traces.at(0).result.bits, 0x1201U);
  EXPECT_EQ(reference.traces.at(1).result.bits, 0x1042U);
  EXPECT_EQ(parse_case(print_case(test_case)), test_case);
}

std::string as_utf16(std::string_view text, bool big_endian) {
  std::string bytes = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char letter : text)
    bytes += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  return bytes;
}

TEST(Reader, TakesTextAsPeopleSaveIt) {
  const std::string text = sample();
  const std::string windows = replace_all(text, "\n", "\r\n");
  for (const std::string& variant :
       {windows, replace_all(text, "\n", "\r"), "\xef\xbb\xbf" + text, as_utf16(windows, false),
        as_utf16(text, true), replace_all(text, " ", "\xc2\xa0"), std::string(trim(text))}) {
    EXPECT_EQ(parse_case(variant), parse_case(text)) << excerpt(variant);
  }
}

TEST(Reader, IgnoresSpacingAndLetterCase) {
  Case expected = parse_case(sample());
  expected.note.clear();
  const std::string text = print_case(expected);
  std::string capitals = text;
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(letter));
  for (const std::string& variant :
       {capitals, replace_all(text, " ", "\t"), replace_all(text, " ", "   "),
        "\n\n" + replace_all(text, "\n", " \n\n\t"), replace_all(text, "\n", " ; a remark\n")}) {
    EXPECT_EQ(parse_case(variant), expected) << excerpt(variant);
  }
}

TEST(Reader, ReadsMnemonicsRawWordsAndVerifierLogsAlike) {
  const Case expected =
      parse_case("-- program main\nw0 = 1\nif r0 == 2 goto end\nr0 = *(u16 *)(r1 +4)\nend: exit");
  for (const char* text :
       {"-- asm\nmov32 %r0, 1\njeq %r0, 2, exit\nldxh %r0, [%r1+4]\nexit\n-- c\nany comment",
        "-- raw\n0x00000001000000b4\n0x0000000200010015\n0x0000000000041069\n0x95",
        "-- program main\n0: (b4) w0 = 1 ; R0_w=1\n1: (15) if r0 == 0x2 goto pc+1\n"
        "2: (69) r0 = *(u16 *)(r1 +4)\n3: (95) exit"}) {
    EXPECT_EQ(parse_case(text), expected) << text;
  }
}

TEST(Reader, NamesTheLineAndCauseOfABadInstruction) {
  for (const auto& [line, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"frob r1", "is not a BPF instruction"},
           {"r12 = 1", "no such register"},
           {"r11 = 1", "only in a lowered program"},
           {"*(u32 *)(r11 -8) = 1", "64-bit stack arguments"},
           {"*(u64 *)(r11 -12) = 1", "in steps of 8"},
           {"*(u64 *)(r11 +8) = 1", "stored from -8"},
           {"r10 = 1", "read-only"},
           {"r1 += 0x100000000", "too large"},
           {"r1 = 0x10000000000000000 ll", "over 64 bits"},
           {"r1 = *(u8 *)(r2 +32768)", "16 signed bits"},
           {"goto nowhere", "no label 'nowhere'"},
           {"goto pc+5", "outside the program"},
           {"goto pc+1\nr1 = 1 ll", "second half"},
           {"r1 = map[jumps]", "no program array named 'jumps'"},
           {"call 4096", "helper ids"},
           {"call pc-2", "recursive"},
           {".stack 513", "up to 512"}}) {
    const std::string error =
        error_of([&] { parse_case(std::format("-- program main\nr0 = 0\n{}\nexit\n", line)); });
    EXPECT_TRUE(error.starts_with("case:3: ")) << line << ": " << error;
    EXPECT_TRUE(mentions(error, cause));
  }
}

TEST(Reader, NamesTheLineAndCauseOfABadSection) {
  for (const auto& [section, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"-- jitcheck 5", "case:4: format version 5 is unknown"},
           {"-- kfuncs\n7: u64 (int)", "case:5: 'int' is no type of an argument"},
           {"-- kfuncs\n7: u64", "case:5: write a prototype as"},
           {"-- machine\nuser-arena: 0x10000000000000", "case:5: '0x10000000000000' is no value"},
           {"-- inptu", "case:4: there is no section named 'inptu'"},
           {"-- program main\nexit", "case:4: 'main' is defined twice"},
           {"-- program other\nr0 = 0", "case:5: a function must end with exit"},
           {"-- array jumps", "case:4: write this header as '-- array NAME SIZE'"},
           {"-- array jumps 65537", "case:4: 65537 is over the limit of 65536"},
           {"-- array jumps 1\n1: main", "case:5: the array has no slot 1"},
           {"-- array jumps 1\n0: other", "case:5: there is no program named 'other'"},
           {"-- mem\n0g", "case:5: '0g' is not hex bytes"},
           {"-- mem 1\n00 00", "case:4: there are more bytes than the size"},
           {"-- input\nmem: 00", "case:5: these are more bytes than the region"},
           {"-- input\nseed: 1\nseed: 2", "case:6: 'seed' is set twice"},
           {"-- helpers\n8: 1", "case:5: a JIT may inline helper 8"},
           {"-- machine\nlse: maybe", "case:5: 'maybe' is no value of 'lse'"},
           {"-- result\n1,5", "case:5: '1,5' is not a number"}}) {
    EXPECT_TRUE(mentions(error_of([&] {
                           parse_case(
                               std::format("-- jitcheck 1\n-- program main\nexit\n{}\n", section));
                         }),
                         message));
  }
}

TEST(Reader, NamesTheFile) {
  const TemporaryDirectory directory;
  const fs::path file = directory.path() / "some.case";
  const auto error = [&] { return error_of([&] { read_case(file); }); };
  EXPECT_TRUE(mentions(error(), "some.case: cannot read"));
  write_file(file, "");
  EXPECT_TRUE(mentions(error(), "some.case: there is no '-- program'"));
  write_file(file, std::string("ELF\0\1", 5));
  EXPECT_TRUE(mentions(error(), "some.case: a binary file"));
  write_file(file, "\nr0 = 0\n");
  EXPECT_TRUE(mentions(error(), "some.case:2: 'r0 = 0' comes before any section"));
}

}  // namespace
}  // namespace jitcheck::bpf
