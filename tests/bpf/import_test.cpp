#include "bpf/import/import.hpp"

#include <gtest/gtest.h>

#include "bpf/case/parser.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/import/formats.hpp"
#include "bpf/reference/interpreter.hpp"
#include "support/files.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/toolchain.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/paths.hpp"

namespace jitcheck::importers {
namespace {

using tests::error_of;
using tests::mentions;

std::string sample(const char* name) {
  return read_file(tests::project_path("tests/samples/imports") / name);
}

std::string code_of(std::string_view content) {
  EXPECT_FALSE(is_case(content));
  return print_case(import(content, {.finds_inputs = false}).at(0).test_case);
}

std::string refusal_of(std::string_view content) {
  return error_of([&] { import(content, {}); });
}

TEST(Import, EachKindOfFileGivesTheSameProgramHoweverItWasSaved) {
  const std::string expected = code_of(bytes_in_hex(sample("program.hex")).value());
  EXPECT_TRUE(mentions(
      expected,
      "r0 = 0x1234ffffffff ll\n*(u64 *)(r10 -16) = r0\nif r2 == 0x8 goto pc+1\ncall unknown#7\n"));
  for (const char* name : {"program.hex", "verifier.log", "e-mail.txt"}) {
    const std::string text = sample(name);
    for (const std::string& saved : {text, "\xef\xbb\xbf" + replace_all(text, "\n", "\r\n\r\n"),
                                     lower_case(text), "> " + replace_all(text, "\n", "\n> ")})
      EXPECT_EQ(code_of(saved), expected) << saved;
  }
}

TEST(Import, APatchGivesTheProgramThatItLeaves) {
  EXPECT_EQ(code_of("@@ -1,2 +1,2 @@\n-\tBPF_MOV64_IMM(R0, 1),\n+\tBPF_MOV64_IMM(R0, 2),\n "
                    "\tBPF_EXIT_INSN(),\n-- \n2.39\n"),
            code_of("b700000002000000 9500000000000000"));
}

TEST(Import, BadFilesAreRefusedWithTheirPlaceAndCause) {
  for (const auto& [content, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"Dear list,\n", "this is none of"},
           {"", "this is none of"},
           {"b7 00 00", "3 bytes are not whole instructions"},
           {"b700000000000000 ff00000000000000 9500000000000000", "instruction 1: "},
           {"BPF_MOV64_IMM(R0, 1),\nBPF_MOV64_IMM(R0, SIZE),",
            "case:2: the value of 'size' is not known"},
           {"BPF_MOV64_IMM(R0, 1),\nBPF_SK_LOOKUP(tcp),\nBPF_EXIT_INSN()",
            "case:2: the macro 'bpf_sk_lookup' is not known"},
           {"BPF_MOV64_IMM(R0, " + std::string(1000, '-') + "1),", "nested over 64"},
           {"0: (b7) r0 = 0\n2: (95) exit\n", "the dump lacks instruction 1"},
           {"0: (b4) r0 = 0\n1: (95) exit\n", "case:1: 'r0 = 0' is not what opcode 0xb4 does"},
           {"1000000: (95) exit\n", "limit of 1000000"},
           {std::string(100, '[') + "\"disasm\"", "nested over 16"},
           {"0: (05) goto pc-1\n", "has not ended"}}) {
    EXPECT_TRUE(mentions(refusal_of(content), cause));
  }
  std::string exits;
  for (unsigned count = 0; count <= bpf::kMaxSlots; ++count) exits.append("\x95\0\0\0\0\0\0\0", 8);
  EXPECT_TRUE(mentions(refusal_of(exits), "limit of 1000000"));
}

TEST(Import, WhatALogLacksIsSaid) {
  const Imported made =
      import("0: R1=ctx() R10=fp0\n0: (b7) r0 = 0\n1: (55) if r0 != 0x0 goto pc+2\n2: (95) exit\n",
             {})
          .at(0);
  EXPECT_TRUE(mentions(made.notes.at(0), "lacks 2 instructions"));
}

class Objects : public testing::Test {
 protected:
  static std::string compile(const char* target = "bpfel") {
    const auto result =
        run_command({{llvm_tool("clang"), "-target", target, "-O2", "-g", "-c", "-o", "-",
                      tests::project_path("tests/samples/imports/object.bpf.c")}});
    EXPECT_TRUE(result.ok) << result.errors;
    return result.output;
  }
};

TEST_F(Objects, AreRelocatedAndTheSearchReachesAllOfThem) {
  const auto programs = import(compile(), {});
  ASSERT_EQ(programs.size(), 3U);
  for (const Imported& each : programs) {
    ASSERT_EQ(each.reason_to_skip.value_or(""), "");
    EXPECT_EQ(each.reached, each.total) << print_case(each.test_case);
    EXPECT_EQ(bpf::parse_case(print_case(each.test_case)), each.test_case);
  }
  const bpf::Case counter = import(compile(), {.program = "count"}).at(0).test_case;
  EXPECT_EQ(counter.programs.at(0).functions.size(), 3U);
  EXPECT_EQ(counter.programs.at(counter.arrays.at(0).programs.at(2)).name, "finish");
  // It returns its global, plus what it has stored in a hash and read back.
  const auto traces = interpret(counter, {}).traces;
  EXPECT_TRUE(std::ranges::any_of(
      traces, [](const bpf::Trace& trace) { return trace.result.bits == 1042; }));
  EXPECT_TRUE(mentions(join(programs[0].notes, "\n"), "CO-RE"));
}

TEST_F(Objects, BadOnesAreRefused) {
  const std::string object = compile();
  EXPECT_TRUE(mentions(refusal_of(compile("bpfeb")), "big-endian"));
  EXPECT_TRUE(mentions(refusal_of(read_file("/bin/true")), "not for BPF"));
  for (std::size_t size = 4; size < object.size(); size += 97)
    EXPECT_TRUE(mentions(refusal_of(object.substr(0, size)), "truncated"));
  EXPECT_TRUE(mentions(error_of([&] { import(object, {.program = "absent"}); }), "count"));
}

TEST(Readers, SurviveAShortRunUnderTheSanitizers) {
  const TemporaryDirectory corpus;
  const auto result =
      run_command({{tests::jitcheck_program().parent_path() / "tests/sanitized/fuzz_readers",
                    "-seed=1", "-runs=4000", "-max_len=768", "-close_fd_mask=2", corpus.path(),
                    tests::project_path("tests/samples")},
                   corpus.path()});
  EXPECT_TRUE(result.ok) << last_lines(result.errors, 40);
  EXPECT_TRUE(mentions(result.errors, "Done 4000 runs"));
}

}  // namespace
}  // namespace jitcheck::importers
