// scripts/check-layout, on a small project of its own.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

using LayoutCheck = Command;

TEST_F(LayoutCheck, NamesAForbiddenIncludeAndAHeaderWithNoPurpose) {
  write("docs/architecture.md", "| `low/` | a job | |\n| `high/` | a job | low |\n");
  write("low/low.hpp", "// Its purpose.\n#include \"support/text.hpp\"\n");
  write("high/high.cpp", "#include \"low/low.hpp\"\n");
  const std::string command = in_project("scripts/check-layout") + " .";
  EXPECT_EQ(output_of(command), "");

  write("low/low.cpp", "\n#include \"high/high.hpp\"\n");
  write("high/high.hpp", "#pragma once\n");
  write("other/other.cpp", "\n");
  const CommandResult result = shell(command);
  EXPECT_FALSE(result.ok);
  EXPECT_TRUE(mentions(result.output, "low/low.cpp:2: low/ may not use high/"));
  EXPECT_TRUE(mentions(result.output, "high/high.hpp:1: a header starts with its purpose"));
  EXPECT_TRUE(mentions(result.output, "other/other.cpp:1: docs/architecture.md has no row"));
}

}  // namespace
}  // namespace jitcheck::tests
