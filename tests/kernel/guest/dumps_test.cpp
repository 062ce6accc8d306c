// What bpftool and the verifier have printed in a real guest.
#include <gtest/gtest.h>

#include "bpf/case/printer.hpp"
#include "bpf/import/formats.hpp"
#include "bpf/import/import.hpp"
#include "kernel/source/locate.hpp"
#include "oracle/compare/oracle.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/paths.hpp"
#include "tests/kernel/guest/same_code.hpp"

namespace jitcheck::tests {
namespace {

class Dumps : public testing::TestWithParam<std::string> {
 protected:
  static std::string content(const char* extension) {
    return read_file(project_path("tests/samples/dumps/" + GetParam() + extension));
  }
  static importers::Imported imported(const char* extension) {
    return importers::import(content(extension), {}).at(0);
  }

  // Each function ends with its PLT.
  static guest::BootedProgram booted() {
    constexpr std::uint32_t kLoadTarget = 0x5800004a;
    const std::string bytes = importers::bytes_in_hex(content(".arm64")).value();
    guest::BootedProgram program{.words = std::vector<std::uint32_t>(bytes.size() / 4)};
    std::memcpy(program.words.data(), bytes.data(), bytes.size());
    for (std::uint32_t start = 0, at = 0; at < program.words.size(); ++at) {
      if (program.words[at] == kLoadTarget)
        program.function_sizes.push_back(4 * (at + 2 - std::exchange(start, at + 2)));
    }
    return program;
  }
};

TEST_P(Dumps, EveryFormGivesTheSameCase) {
  if (GetParam() == "newer") {
    EXPECT_TRUE(mentions(error_of([] { imported(".txt"); }), "dump the program with 'opcodes'"));
    return;
  }
  const importers::Imported text = imported(".txt");
  EXPECT_GT(text.reached * 10, text.total * 8);
  EXPECT_TRUE(mentions(text.notes.back(), "stack depth"));
  for (const char* form : {".opcodes.txt", ".json", ".opcodes.json"})
    EXPECT_EQ(print_case(imported(form).test_case), print_case(text.test_case)) << form;
  EXPECT_EQ(imported(".log").format, "a verifier's log");
  EXPECT_GT(imported(".log").reached * 10, imported(".log").total * 8);
  EXPECT_EQ(importers::import(content(".txt"), {.stack_depths = {200}})
                .at(0)
                .test_case.programs[0]
                .functions[0]
                .min_stack_depth,
            200U);
}

TEST_P(Dumps, CompileToWhatThatKernelEmitted) {
  const host::Build build{tree::Sources(tree::locate_tree("6.12"))};

  oracle::Oracle oracle(build);
  const bpf::Case test_case = imported(".opcodes.txt").test_case;
  const oracle::CompiledCase compiled = oracle.prepare(test_case);
  std::vector<host::Image> images;
  for_each_function(test_case, [&](const bpf::Function&, bpf::Location at) {
    images.push_back(compiled.code.value().image_of(at));
  });
  EXPECT_EQ(code_difference(booted(), images, oracle.jit()).value_or(""), "")
      << "the dumps are of 6.12.122; if " << build.version()
      << " rightly emits other code, dump the programs again";
  EXPECT_FALSE(oracle.check(compiled));
}

INSTANTIATE_TEST_SUITE_P(Each, Dumps, testing::Values("calls", "tails", "newer"), test_name);

}  // namespace
}  // namespace jitcheck::tests
