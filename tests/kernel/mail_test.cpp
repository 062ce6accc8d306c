// Which patches of a mailbox are applied, and in which order.
#include <gtest/gtest.h>

#include "kernel/source/patch.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "tests/harness/errors.hpp"

namespace jitcheck::tree {
namespace {

std::string diff_from(std::string_view before, std::string_view after) {
  return std::format("diff --git a/file b/file\n--- a/file\n+++ b/file\n@@ -1 +1 @@\n-{}\n+{}\n",
                     before, after);
}

std::string mail_with(std::string_view subject, std::string_view body,
                      std::string_view headers = "") {
  return std::format(
      "From mboxrd@z Thu Jan  1 00:00:00 1970\nFrom: T <t@example.org>\nSubject: {}\n{}\n{}\n",
      subject, headers, body);
}

std::string patch_mail(std::string_view subject, std::string_view before, std::string_view after) {
  return mail_with(subject, "Why.\n---\n file | 2 +-\n\n" + diff_from(before, after));
}

class Mailbox : public testing::Test {
 protected:
  // The subjects, and then the content of the file, which starts as "0".
  std::string applied(const std::string& mailbox) {
    write_file(directory_.path() / "tree/file", "0\n");
    write_file(directory_.path() / "mbox", mailbox);
    Sources sources(directory_.path() / "tree");
    std::string text;
    apply_series(sources, directory_.path() / "mbox",
                 [&](const AppliedPatch& patch) { text += patch.name + "|"; });
    return text + std::string(trim(sources.read("file").value()));
  }

  testing::AssertionResult is_refused(const std::string& mailbox, const char* cause) {
    return tests::mentions(tests::error_of([&] { applied(mailbox); }), cause);
  }

 private:
  TemporaryDirectory directory_;
};

TEST_F(Mailbox, TheLatestVersionIsAppliedInOrderWithoutRepliesAndCoverLetters) {
  const std::string thread =
      patch_mail("[PATCH bpf-next v2 2/2] second", "1", "2") +
      patch_mail("[PATCH 1/1] old", "0", "old") +
      mail_with("[PATCH v2 0/2] cover", "Interdiff:\n" + diff_from("0", "cover")) +
      patch_mail("Re: [PATCH v3 1/2] first", "0", "reply") +
      patch_mail("AW: [PATCH v2 1/2] first", "0", "reply") +
      patch_mail("[PATCHv2 1/2] =?UTF-8?q?f=C3=BCrst?=\n folded", "0", "1") +
      patch_mail("[PATCH RESEND v2 2/2] second", "1", "2");
  const std::string expected = "[PATCHv2 1/2] f\xc3\xbcrst folded|[PATCH bpf-next v2 2/2] second|2";
  EXPECT_EQ(applied(thread), expected);
  EXPECT_EQ(applied("\xef\xbb\xbf" + replace_all(thread, "\n", "\r\n")), expected);
  EXPECT_EQ(applied(run_command({{"gzip"}, {}, thread}).output), expected);
}

TEST_F(Mailbox, Base64UnderAFoldedHeaderIsDecoded) {
  const std::string body =
      run_command({{"base64"}, {}, "Why.\n---\n" + diff_from("1", "2")}).output;
  EXPECT_EQ(applied(patch_mail("[PATCH 1/2] a", "0", "1") +
                    mail_with("[PATCH 2/2] b", body, "Content-Transfer-Encoding:\n base64\n")),
            "[PATCH 1/2] a|[PATCH 2/2] b|2");
}

TEST_F(Mailbox, IndentedDiffsAreNotApplied) {
  const std::string quoted = "  " + replace_all(diff_from("0", "quoted"), "\n", "\n  ") + "\n";
  EXPECT_EQ(applied(mail_with("[PATCH v2 3/7] a", "Not this:\n" + quoted +
                                                      "---\nInterdiff against v1:\n" + quoted +
                                                      diff_from("0", "1"))),
            "[PATCH v2 3/7] a|1");
}

TEST_F(Mailbox, RepeatedPatchIsReappliedAfterARevertAndSkippedOtherwise) {
  const std::string patch = patch_mail("[PATCH] X", "0", "1"),
                    revert = patch_mail("[PATCH] Revert \"X\"", "1", "0");
  EXPECT_EQ(applied(patch + revert + patch), "[PATCH] X|[PATCH] Revert \"X\"|[PATCH] X|1");
  EXPECT_TRUE(applied(patch + revert + patch_mail("[PATCH] X", "0", "2")).ends_with("X|2"));
  EXPECT_EQ(applied(patch + patch), "[PATCH] X|1");
  EXPECT_TRUE(is_refused(patch + patch_mail("[PATCH] X", "0", "2"), "the same place"));
}

TEST_F(Mailbox, WhatIsAmbiguousIsRefused) {
  const std::string first = patch_mail("[PATCH 1/2] a", "0", "1"),
                    second = patch_mail("[PATCH 2/2] b", "1", "2");
  EXPECT_TRUE(is_refused(
      mail_with("[PATCH] a", diff_from("0", "1") + "\n---\n file | 2 +-\n\n" + diff_from("1", "2")),
      "commit message"));
  EXPECT_TRUE(is_refused(first + second + patch_mail("[PATCH v2 2/2] b", "1", "3"),
                         "part 1/2 of version 2 is missing"));
  EXPECT_TRUE(is_refused(first + second + patch_mail("[PATCH 2/2] b", "1", "3"), "the same place"));
  EXPECT_TRUE(is_refused(first + second + patch_mail("[PATCH] c", "2", "3"), "not of one series"));
  EXPECT_TRUE(is_refused(patch_mail("[PATCH] a", "0", "1") + patch_mail("[PATCH v2] b", "0", "2"),
                         "whether"));
  EXPECT_TRUE(is_refused(patch_mail("Re: [PATCH] a", "0", "1"), "replies"));
}

}  // namespace
}  // namespace jitcheck::tree
