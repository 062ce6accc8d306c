// What a maintainer sends and asks: draft and fixes.

#include "bpf/case/parser.hpp"
#include "support/format.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

class Drafting : public Command {
 protected:
  // With each run of white space as one space, so that it does not matter where lines break.
  std::string mail(const std::string& arguments) {
    const std::string text = replace_all(
        report("draft --no-confirm " + arguments, 0).at("text").get<std::string>(), "\n", " ");
    return join(split_words(text), " ");
  }
};

TEST_F(Drafting, AWrongBranchIsNotAddressedToTheList) {
  write("equal.case", kEqualCase);
  const std::string text =
      mail(std::string("equal.case --kernel 6.12 --also 6.12") + kComparisonBug);
  EXPECT_TRUE(text.starts_with("Subject: [BUG] bpf, arm64: ")) << text;
  for (const char* part : {"security-bugs.rst", "if r0 s> 0", "The verifier accepts it",
                           "bpf_jit_comp.c:", "jsgt-includes-equal: has it", ": does not have it",
                           "has no git history"})
    EXPECT_TRUE(mentions(text, part));
  EXPECT_FALSE(text.contains("To:") || text.contains(path().string())) << text;
}

TEST_F(Drafting, AKnownEncodingBugGoesToTheListWithItsFix) {
  const std::string text = mail(known("isb-with-reserved-option") + " --kernel 6.12 --also 6.1");
  EXPECT_TRUE(text.starts_with("To: bpf@vger.kernel.org Subject:")) << text;
  EXPECT_TRUE(mentions(text, "fixed upstream by 6a5b148dac53 (\""));
  EXPECT_FALSE(text.contains("security")) << text;
}

TEST_F(Drafting, ACaseThatPassesOrAWrongTreeIsAnErrorAndNothingIsWritten) {
  write("equal.case", kEqualCase);
  EXPECT_TRUE(mentions(error("draft equal.case --also 6.12 -o mail"), "does not fail"));
  EXPECT_TRUE(mentions(error("draft equal.case --also nowhere -o mail"), "nowhere: no such"));
  EXPECT_TRUE(mentions(error("draft equal.case -o equal.case"), "is the case itself"));
  EXPECT_FALSE(fs::exists(path() / "mail"));
}

using Fixes = Command;

TEST_F(Fixes, OnlyACaseThatFailsAsItRecordsCounts) {
  const auto copy = [&](const std::string& name) {
    return read_file(project_path("corpus/known/" + name + ".case"));
  };
  write("bugs/a.case", copy("tail-call-count-lost-on-return"));
  write("bugs/b.case", copy("arena-store-overwrites-address"));
  write("bugs/c.case", replace_all(copy("isb-with-reserved-option"), "at step 0", "at step 7"));
  write("bugs/fixes.txt", "\xef\xbb\xbf\r\n66FF4D61DC12\tThe subject \r\n");
  const auto statuses = [&](const std::string& kernel) {
    std::string all;
    const Json answer = report("fixes --baseline bugs --kernel " + kernel, 0);
    for (const Json& bug : answer.at("known_bugs"))
      all += bug.at("status").get<std::string>() + " ";
    return all;
  };
  EXPECT_EQ(statuses("6.1"), "present does-not-apply undecided ");
  EXPECT_EQ(statuses("6.12"), "absent present undecided ");
  EXPECT_TRUE(mentions(jitcheck("fixes --baseline bugs --kernel 6.1").output,
                       "lacks 66ff4d61dc12 (\"The subject\")\n    a: "));
}

TEST_F(Fixes, EachKnownCommitHasItsSubject) {
  const std::string subjects = "\n" + read_file(project_path("corpus/known/fixes.txt"));
  for (const fs::path& file : files_below(project_path("corpus/known"), {".case"})) {
    const std::string fix = bpf::read_case(file).fixed_by;
    EXPECT_TRUE(fix == "none" || fix.starts_with('v') || subjects.contains("\n" + fix + " "))
        << file;
  }
}

}  // namespace
}  // namespace jitcheck::tests
