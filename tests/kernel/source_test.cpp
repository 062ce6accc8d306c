// Patches, plants, git and views, on a tiny stand-in for a kernel tree.
#include <gtest/gtest.h>

#include "kernel/source/git.hpp"
#include "kernel/source/locate.hpp"
#include "kernel/source/patch.hpp"
#include "kernel/source/plant.hpp"
#include "support/process.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/private_cache.hpp"

namespace jitcheck::tree {
namespace {

using tests::error_of;
using tests::mentions;

constexpr const char* kFile = "arch/arm64/net/jit.c";
constexpr const char* kOriginal = "one\ntwo\nthree\n";
constexpr const char* kDiff =
    "--- a/arch/arm64/net/jit.c\n+++ b/arch/arm64/net/jit.c\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n "
    "three\n";

class Source : public testing::Test {
 protected:
  Source() {
    for (const char* path : {"Makefile", "Kconfig", "kernel/bpf/core.c", kFile})
      write_file(root_ / path, kOriginal);
  }

  std::string shell(const std::string& script) {
    const auto result =
        run_command({{"sh", "-ec", "export GIT_CONFIG_GLOBAL=/dev/null;" + script}, root_});
    EXPECT_TRUE(result.ok) << result.errors;
    return result.output;
  }
  void start_git() {
    shell(
        "git init -q; git config user.name T; git config user.email t@example.org; git add .; git "
        "commit -qm first");
  }

  Sources changed_by(void (*apply)(Sources&, const fs::path&), std::string_view text) {
    write_file(directory_.path() / "change", text);
    Sources sources(root_);
    apply(sources, directory_.path() / "change");
    return sources;
  }
  std::string error_from(void (*apply)(Sources&, const fs::path&), std::string_view text) {
    return error_of([&] { changed_by(apply, text); });
  }

  TemporaryDirectory directory_;
  fs::path root_ = directory_.path() / "a linux";
};

TEST_F(Source, APlainDiffChangesOnlyThePrivateCopy) {
  for (const std::string& diff :
       {std::string(kDiff), replace_all(kDiff, "\n", "\r\n"), std::string(trim(kDiff))}) {
    EXPECT_EQ(changed_by(apply_patch, diff).read(kFile), "one\n2\nthree\n");
  }
  EXPECT_EQ(read_file(root_ / kFile), kOriginal);
}

TEST_F(Source, FormatPatchOutputAndAnMboxApply) {
  start_git();
  shell(
      "sed -i s/two/2/ arch/arm64/net/jit.c; git commit -qam second;"
      "git mv arch/arm64/net/jit.c arch/arm64/net/new.c; git rm -q Kconfig; echo added > "
      "kernel/added.h;"
      "git add .; git commit -qm third");
  const std::string single = shell("git format-patch --stdout -1 HEAD~1");
  const std::string series = shell("git format-patch --stdout --cover-letter -2");
  shell("git reset -q --hard HEAD~2");

  EXPECT_EQ(changed_by(apply_patch, single).read(kFile), "one\n2\nthree\n");
  const Sources patched = changed_by(apply_patch, series);
  EXPECT_EQ(patched.files_in("arch/arm64/net"), std::vector<std::string>{"arch/arm64/net/new.c"});
  EXPECT_EQ(patched.read("arch/arm64/net/new.c"), "one\n2\nthree\n");
  EXPECT_EQ(patched.read("kernel/added.h"), "added\n");
  EXPECT_FALSE(patched.read("Kconfig"));
  EXPECT_EQ(shell("git status --porcelain"), "");
}

TEST_F(Source, AQuotedPrintableMailIsDecoded) {
  const std::string mail =
      "From t@example.org Mon Sep 17 00:00:00 2001\nFrom: T <t@example.org>\nSubject: [PATCH] x\n"
      "Content-Transfer-Encoding: quoted-printable\n\nWhy.\n---\n" +
      replace_all(kDiff, "+2", "+x =3D=\n 2");
  EXPECT_EQ(changed_by(apply_patch, mail).read(kFile), "one\nx = 2\nthree\n");
}

TEST_F(Source, APatchThatDoesNotApplyIsAnError) {
  EXPECT_TRUE(mentions(error_from(apply_patch, replace_all(kDiff, "-two", "-zwei")),
                       "change: the patch does not apply"));
  EXPECT_TRUE(
      mentions(error_from(apply_patch, replace_all(kDiff, "jit.c", "absent.c")), "does not apply"));
  EXPECT_TRUE(mentions(error_from(apply_patch, replace_all(kDiff, "-two\n+2", "-2\n+two")),
                       "does not apply"));
  EXPECT_TRUE(mentions(error_from(apply_patch, "Dear list,\n"), "there is no -p1 diff"));
}

TEST_F(Source, PatchCannotReadFilesOutsideTheSources) {
  const auto make_link = [](const std::string& target) {
    return "diff --git a/kernel/link.h b/kernel/link.h\nnew file mode 120000\n--- /dev/null\n"
           "+++ b/kernel/link.h\n@@ -0,0 +1 @@\n+" +
           target + "\n\\ No newline at end of file\n";
  };
  write_file(directory_.path() / "private", "secret");
  write_file(root_ / ".git/config", "secret");
  EXPECT_EQ(changed_by(apply_patch, make_link("bpf/core.c")).read("kernel/link.h"), kOriginal);
  for (const std::string& target : {(directory_.path() / "private").string(),
                                    std::string("../../private"), std::string("../.git/config")})
    EXPECT_TRUE(mentions(error_from(apply_patch, make_link(target)), "leads out of the tree"))
        << target;
  EXPECT_TRUE(mentions(error_from(apply_patch,
                                  "diff --git a/.git/config b/copy.h\nsimilarity index 100%\n"
                                  "copy from .git/config\ncopy to copy.h\n"),
                       "does not apply"));
  EXPECT_TRUE(
      mentions(error_from(apply_plant, "-- in ../private\nsecret\n-- put\n"), "not a path inside"));
}

TEST_F(Source, DamagedUnpackedTarballIsUnpackedAgain) {
  const tests::PrivateCache cache;
  shell("cd ..; tar cf linux.tar 'a linux'");
  const fs::path tarball = directory_.path() / "linux.tar", root = locate_tree(tarball);
  for (const fs::path& file : {root / kFile, root / "Makefile", root / "../index-build-inputs"}) {
    for (const char* damage : {"truncate -s 4", "truncate -s 0", "rm"}) {
      const std::string content = read_file(file);
      shell(std::format("{} {}", damage, shell_word(file.string())));
      EXPECT_EQ(locate_tree(tarball), root);
      EXPECT_EQ(read_file(file), content) << damage << " " << file;
    }
  }
}

TEST_F(Source, APlantTakesTheFirstVariantThatFitsWhole) {
  const Sources planted = changed_by(
      apply_plant,
      "What it does.\n-- in Kconfig\none\n-- put\n1\n-- in Makefile\nabsent\n-- put\n"
      "-- or\n-- in Makefile\ntwo\nthree\n-- put\n23\n-- or\n-- in Makefile\none\n-- put\n");
  EXPECT_EQ(planted.read("Makefile"), "one\n23\n");
  EXPECT_EQ(planted.read("Kconfig"), kOriginal);
}

TEST_F(Source, APlantThatDoesNotFitSaysWhy) {
  EXPECT_TRUE(mentions(error_from(apply_plant, "-- in Makefile\nt\n-- put\n"),
                       "line 1 is not in Makefile exactly once"));
  EXPECT_TRUE(mentions(error_from(apply_plant, "-- in Makefile\none\n"), "no '-- put'"));
  EXPECT_TRUE(mentions(error_from(apply_plant, "\n-- put\n"), "change:2: expected"));
  EXPECT_TRUE(mentions(error_from(apply_plant, "-- in absent.c\n-- put\nx\n"), "line 1"));
}

TEST_F(Source, ARevisionHasTheFilesOfItsCommit) {
  EXPECT_FALSE(sources_at_revision(root_, "HEAD"));
  start_git();
  shell(
      "echo second > arch/arm64/net/jit.c; echo new > kernel/new.h; git add .; git commit -qm "
      "second; touch untracked");
  EXPECT_FALSE(has_uncommitted_changes(root_));
  shell("echo edited > arch/arm64/net/jit.c; rm Kconfig");
  const std::string index = read_file(root_ / ".git/index");
  EXPECT_TRUE(has_uncommitted_changes(root_));

  const Sources head = sources_at_revision(root_, "HEAD").value();
  EXPECT_EQ(head.read(kFile), "second\n");
  EXPECT_EQ(head.read("Kconfig"), kOriginal);
  const Sources first = sources_at_revision(root_, "HEAD~1").value();
  EXPECT_EQ(first.read(kFile), kOriginal);
  EXPECT_FALSE(first.read("kernel/new.h"));
  EXPECT_FALSE(sources_at_revision(root_, "no-such-branch"));
  EXPECT_EQ(read_file(root_ / ".git/index"), index);
}

TEST_F(Source, AViewHidesABuildInPlaceAndShowsChanges) {
  const std::array leftovers{".config",
                             "include/config/auto.conf",
                             "include/generated/autoconf.h",
                             "arch/arm64/net/jit.o",
                             "arch/arm64/net/.jit.o.cmd",
                             "scripts/basic/fixdep",
                             "scripts/basic/.fixdep.cmd"};
  for (const char* path : leftovers) write_file(root_ / path, "");
  const fs::path view = directory_.path() / "view";
  changed_by(apply_patch, kDiff).make_view(view);
  for (const char* path : leftovers) EXPECT_FALSE(fs::exists(view / path)) << path;
  EXPECT_EQ(read_file(view / "kernel/bpf/core.c"), kOriginal);
  EXPECT_EQ(read_file(view / kFile), "one\n2\nthree\n");
  EXPECT_EQ(read_file(root_ / kFile), kOriginal);
}

TEST_F(Source, ATreeIsADirectoryOrATarball) {
  const tests::PrivateCache cache;
  shell("cd ..; tar cf linux.tar 'a linux'; tar cf other.tar 'a linux/arch'");
  const auto error = [](const fs::path& name) { return error_of([&] { locate_tree(name); }); };
  EXPECT_EQ(locate_tree(root_), root_);
  EXPECT_EQ(read_file(locate_tree(directory_.path() / "linux.tar") / kFile), kOriginal);
  EXPECT_TRUE(mentions(error(directory_.path() / "other.tar"), "holds no Linux source tree"));
  EXPECT_TRUE(mentions(error(root_ / "Makefile"), "cannot unpack"));
  EXPECT_TRUE(mentions(error(root_ / "arch"), "not a Linux source tree"));
  EXPECT_TRUE(mentions(error("0.1"), "install the package linux-source-0.1"));
}

}  // namespace
}  // namespace jitcheck::tree
