// The comparison of two compiled files, on small C programs.
#include "check/change/difference.hpp"

#include <gtest/gtest.h>

#include "support/process.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::change {
namespace {

Symbols compile_symbols(const std::string& source) {
  const TemporaryDirectory work;
  write_file(work.path() / "unit.c", source);
  const CommandResult result =
      run_command({{llvm_tool("clang"), "--target=aarch64-linux-gnu", "-O2", "-g", "-Xclang",
                    "-disable-llvm-passes", "-Xclang", "-disable-lifetime-markers",
                    "-fno-discard-value-names", "-emit-llvm", "-c", "unit.c"},
                   work.path()});
  EXPECT_TRUE(result.ok) << result.errors;
  return read_symbols(work.path() / "unit.bc");
}

Names find_changed_symbols(const std::string& before, const std::string& after) {
  const Symbols base = compile_symbols(before), tree = compile_symbols(after);
  return Difference(base, tree).symbols();
}

TEST(CompiledDifference, IgnoresCommentsMovedLinesAndLocalNames) {
  EXPECT_EQ(find_changed_symbols("int f(int a) { return a + 1; }",
                                 "/* new */\n\nint f(int b)\n{\nreturn b + 1;\n}"),
            Names{});
}

TEST(CompiledDifference, IgnoresARenamedStaticFunctionAndANewField) {
  EXPECT_EQ(find_changed_symbols(
                "struct s { int x; }; static int old(struct s *p) { return p->x; }"
                "int f(struct s *p) { return old(p); }",
                "struct s { long added; int x; }; static int renamed(struct s *p) { return p->x; }"
                "int f(struct s *p) { return renamed(p); }"),
            Names{});
}

TEST(CompiledDifference, FindsEachUserOfAChangedMacro) {
  const std::string functions =
      "int f(void) { return LIMIT; } int g(void) { return 1; } int h(int a) { return a < LIMIT; }";
  EXPECT_EQ(find_changed_symbols("#define LIMIT 1\n" + functions, "#define LIMIT 2\n" + functions),
            (Names{"f", "h"}));
}

TEST(CompiledDifference, FindsAChangeOfSignedness) {
  EXPECT_EQ(
      find_changed_symbols("int f(int a) { return a > 0; }", "int f(unsigned a) { return a > 0; }"),
      Names{"f"});
}

TEST(CompiledDifference, ListsAddedAndRemovedStatementsByLine) {
  const Symbols base = compile_symbols("void a(void), b(void);\nvoid f(void) {\na();\nb();\n}");
  const Symbols tree = compile_symbols("void b(void), c(void);\nvoid f(void) {\nb();\n\nc();\n}");
  const auto [added, removed] = Difference(base, tree).edits_in({"f"});
  ASSERT_EQ(std::pair(added.size(), removed.size()), std::pair(1UZ, 1UZ));
  EXPECT_EQ(std::pair(added[0].statement->callee, added[0].statement->line),
            std::pair(std::string("c"), 5U));
  EXPECT_EQ(std::pair(removed[0].statement->callee, removed[0].statement->line),
            std::pair(std::string("a"), 3U));
}

}  // namespace
}  // namespace jitcheck::change
