#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "kernel/source/source_cache.hpp"
#include "support/process.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/private_cache.hpp"
#include "tests/harness/program.hpp"

namespace jitcheck::tree {
namespace {

using tests::mentions;

// Keeps the file's date, as a cache by date would then miss the edit.
void edit_unnoticed(const fs::path& file, std::string_view from, std::string_view to) {
  const auto date = fs::last_write_time(file);
  const std::string content = read_file(file);
  ASSERT_TRUE(mentions(content, from));
  write_file(file, replace_all(content, from, to));
  fs::last_write_time(file, date);
}

TEST(Cache, FindsAnEntryByTheContentOfItsInputs) {
  const tests::PrivateCache cache;
  int made = 0;
  const auto entry_for = [&](const std::map<std::string, std::string>& files) {
    const TemporaryDirectory tree;
    Sources sources(tree.path());
    for (const auto& [path, content] : files) sources.change(path, content);
    return SourceCache(sources).get_directory("step", "recipe", [&](const fs::path&) {
      ++made;
      return SourceCache::Inputs{"read.h", "absent.h"};
    });
  };
  const fs::path first = entry_for({{"read.h", "1"}});
  EXPECT_NE(entry_for({{"read.h", "2"}}), first);
  EXPECT_NE(entry_for({{"read.h", "1"}, {"absent.h", ""}}), first);
  EXPECT_EQ(entry_for({{"read.h", "1"}, {"unrelated.h", ""}}), first);
  EXPECT_EQ(made, 3);
}

TEST(Cache, KeepsNothingMadeWhileASourceWasSaved) {
  const tests::PrivateCache cache;
  const TemporaryDirectory tree;
  const Sources sources(tree.path());
  const auto save_meanwhile = [&](const fs::path&) {
    write_file(tree.path() / "read.h", "");
    return SourceCache::Inputs{"read.h"};
  };
  EXPECT_THROW(SourceCache(sources).get_directory("step", "recipe", save_meanwhile),
               SourcesChanged);
}

TEST(Cache, MakesAnEntryOnceForConcurrentUsersAndKeepsNoFailure) {
  const tests::PrivateCache cache;
  EXPECT_THROW(
      get_cached_directory("step", "recipe", [](const fs::path&) { throw InputError("fails"); }),
      InputError);
  std::atomic<int> made = 0;
  const auto use = [&] {
    const fs::path entry = get_cached_directory("step", "recipe", [&](const fs::path& directory) {
      ++made;
      write_file(directory / "result", "whole");
    });
    EXPECT_EQ(read_file(entry / "result"), "whole");
  };
  std::array<std::thread, 8> users;
  for (std::thread& user : users) user = std::thread(use);
  for (std::thread& user : users) user.join();
  EXPECT_EQ(made, 1);
}

TEST(Cache, RemovesOnlyTheDamagedFilesOfKeptObjects) {
  const TemporaryDirectory objects;
  for (const char* name : {"intact.o", "damaged.o"}) write_file(objects.path() / name, "content");
  seal_directory(objects.path());
  write_file(objects.path() / "damaged.o", "contenT");
  write_file(objects.path() / "unrecorded.o", "content");
  remove_damaged_files(objects.path());
  EXPECT_EQ(files_below(objects.path(), {".o"}), std::vector{objects.path() / "intact.o"});
}

TEST(Cache, DropsEntriesUnusedForThirtyDays) {
  const tests::PrivateCache cache;
  const auto entry_aged = [](const char* recipe, int days) {
    const fs::path entry = get_cached_directory("step", recipe, [](const fs::path&) {});
    fs::last_write_time(entry.parent_path(),
                        fs::file_time_type::clock::now() - std::chrono::days(days));
    return entry;
  };
  const fs::path recent = entry_aged("recent", 29);
  const fs::path old = entry_aged("old", 31);
  entry_aged("new", 0);
  EXPECT_TRUE(fs::exists(recent));
  EXPECT_FALSE(fs::exists(old));
}

constexpr const char* kCase = "-- program main\nr0 = 5\nr1 = 3\nr0 ^= r1\nexit\n";

void expect_edit_is_seen(const char* file, std::string_view right, std::string_view wrong) {
  const tests::Workspace workspace;
  workspace.make_tree("linux", "6.12");
  workspace.write("xor.case", kCase);
  const auto status = [&] { return workspace.jitcheck("run xor.case --kernel linux").status; };
  EXPECT_EQ(status(), 0);
  edit_unnoticed(workspace.path() / "linux" / file, right, wrong);
  EXPECT_EQ(status(), 1);
  edit_unnoticed(workspace.path() / "linux" / file, wrong, right);
  EXPECT_EQ(status(), 0);
}

TEST(Cache, SeesAnEditToTheJit) {
  expect_edit_is_seen("arch/arm64/net/bpf_jit_comp.c", "A64_EOR(is64, dst, dst, src)",
                      "A64_EOR(is64, dst, src, src)");
}

TEST(Cache, SeesAnEditToAHeader) {
  expect_edit_is_seen("arch/arm64/net/bpf_jit.h", "SREG(sf, Rd, Rn, Rm, EOR)",
                      "SREG(sf, Rd, Rm, Rm, EOR)");
}

TEST(Cache, PreparesATreeThatWasBuiltInPlaceAndWritesNothingToIt) {
  tests::Workspace workspace;
  workspace.cache = workspace.path() / "cache";
  workspace.make_tree("linux", "6.1");
  for (const char* leftover :
       {".config", "include/config/auto.conf", "include/generated/autoconf.h",
        "arch/arm64/include/generated/asm/cpucaps.h"}) {
    workspace.write(fs::path("linux") / leftover, "#error left by another build\n");
  }
  workspace.write("xor.case", kCase);
  const auto listing = [&] {
    return run_command(
               {{"sh", "-c", "find -L linux -printf '%p %s %T@\\n' | cksum"}, workspace.path()})
        .output;
  };
  const std::string before = listing();
  const tests::Outcome outcome = workspace.jitcheck("run xor.case --kernel linux");
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_TRUE(mentions(outcome.errors, "configuring"));
  EXPECT_EQ(listing(), before);
  EXPECT_EQ(workspace.jitcheck("run xor.case --kernel linux").errors, "");
}

}  // namespace
}  // namespace jitcheck::tree
