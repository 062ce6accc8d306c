#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

using Installing = Command;

TEST_F(Installing, TheProgramFindsItsDataAndHasAManualAndCompletion) {
  output_of(std::format("cmake --install {} --prefix \"$PWD/usr\"",
                        shell_word(jitcheck_program().parent_path().string())));
  // Only the installed data has this plant.
  output_of("cd usr/share/jitcheck/plants; mv jsgt-includes-equal.plant installed.plant");
  write("equal.case", kEqualCase);
  EXPECT_TRUE(mentions(shell("usr/bin/jitcheck run equal.case --plant installed").output, "FAIL"));

  const std::string manual = output_of("zcat usr/share/man/man1/jitcheck.1.gz");
  for (const char* part : {".SS baseline add", R"(\-\-expect\-fixed)", "could not do the job"})
    EXPECT_TRUE(mentions(manual, part));

  const auto completions = [&](const std::string& words) {
    return output_of(std::format(R"(set +e; source usr/share/bash-completion/completions/jitcheck
        COMP_WORDS=(usr/bin/jitcheck {}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _jitcheck; echo -n "${{COMPREPLY[*]}}")",
                                 words));
  };
  EXPECT_EQ(completions("ex"), "explain export");
  EXPECT_EQ(completions("check --e"), "--each --expect-fixed");
  EXPECT_EQ(completions("baseline add --n"), "--note");
  EXPECT_EQ(completions("fuzz --plant inst"), "installed");
}

}  // namespace
}  // namespace jitcheck::tests
