// scripts/run on a machine that has no packages and cannot get any.
#include <gtest/gtest.h>

#include <map>

#include "support/process.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/paths.hpp"
#include "tests/harness/program.hpp"

namespace jitcheck::tests {
namespace {

// What it asks of apt-get, and then what it prints on stdout and its exit status.
std::string set_up_for(const std::string& arguments) {
  const Workspace workspace;
  for (const auto& [name, script] :
       {std::pair{"dpkg-query", "exit 1"}, std::pair{"sudo", R"(exec "$@")"},
        std::pair{"apt-get", R"(echo "$* " >>log; exit 100)"}}) {
    workspace.write(name, std::format("#!/bin/sh\n{}\n", script));
    fs::permissions(workspace.path() / name, fs::perms::owner_all);
  }
  return run_command({{"sh", "-c",
                       R"(PATH=$PWD:$PATH "$1" )" + arguments +
                           R"( >out; echo "status $?" >>out; cat log out)",
                       "sh", project_path("scripts/run")},
                      workspace.path()})
      .output;
}

TEST(SetUp, InstallsOnlyTheKernelSourcesThatAreAskedFor) {
  for (const auto& [arguments, wants_old, wants_new] :
       std::initializer_list<std::tuple<const char*, bool, bool>>{
           {"", false, true},
           {"fuzz --kernel 6.1", true, false},
           {"fuzz --base=6.1", true, true},
           {"check --kernel linux.tar", false, false},
           {"--help", false, false}}) {
    const std::string log = set_up_for(arguments);
    EXPECT_LT(log.find("update"), log.find("install")) << log;
    EXPECT_EQ(log.contains("linux-source-6.1 "), wants_old) << log;
    EXPECT_EQ(log.contains("linux-source-6.12 "), wants_new) << log;
  }
}

// This release has no kernel sources, and the other suites have two series.
std::string set_up_with_other_suites(const std::string& arguments, bool are_reachable) {
  const Workspace workspace;
  for (const auto& [name, script] : std::initializer_list<std::pair<const char*, std::string>>{
           {"dpkg-query", "exit 1"},
           {"sudo", R"(exec "$@")"},
           {"apt-cache",
            R"(case $* in *pkgnames*) printf 'linux-source-%s\n' 8.10 8.2 8.2-doc;; esac)"},
           {"apt-get", std::format(R"(echo "$* " >>"$LOG"
case $* in
  indextargets*) echo file:/mirror;;
  *error-on*) cat suites.list >>"$LOG"; exit {};;
  *download*) touch source.deb;;
  *install*) exit 100;;
esac)",
                                   are_reachable ? 0 : 100)}}) {
    workspace.write(name, std::format("#!/bin/sh\n{}\n", script));
    fs::permissions(workspace.path() / name, fs::perms::owner_all);
  }
  return run_command({{"sh", "-c",
                       R"(LOG=$PWD/log PATH=$PWD:$PATH "$1" )" + arguments +
                           R"( >>log 2>&1; echo "status $?" >>log; cat log)",
                       "sh", project_path("scripts/run")},
                      workspace.path()})
      .output;
}

TEST(SetUp, FetchesASeriesFromAnotherSuiteWithListsOfItsOwn) {
  const std::string log = set_up_with_other_suites("check --kernel 8.2", true);
  EXPECT_TRUE(mentions(log, "file:/mirror unstable main"));
  EXPECT_TRUE(mentions(log, "/cache -o Acquire::Languages=none download linux-source-8.2 "));
  EXPECT_TRUE(mentions(log, "/source.deb \n"));
}

TEST(SetUp, NamesTheSeriesThatAreServedInPlaceOfOneThatIsNot) {
  EXPECT_TRUE(set_up_with_other_suites("check --kernel 8.1", true)
                  .ends_with("Debian does not serve linux-source-8.1. It serves these series: 8.2 "
                             "8.10\nstatus 2\n"));
  EXPECT_TRUE(mentions(set_up_with_other_suites("check --kernel 8.1", false),
                       "cannot reach every Debian suite"));
}

TEST(SetUp, InstallsQemuOnlyForConfirm) {
  EXPECT_TRUE(mentions(set_up_for("confirm some.case"), "qemu-system-arm"));
  EXPECT_FALSE(mentions(set_up_for("run confirm"), "qemu-system-arm"));
}

TEST(SetUp, OffDebianNamesWhatIsMissing) {
  const Workspace workspace;
  const std::string script = R"sh(
      for name in bash dirname readlink seq sed sort awk head cmake git; do ln -s "$(command -v $name)" .; done
      PATH=$PWD "$1" check 2>&1; echo "status $?")sh";
  const std::string output =
      run_command({{"sh", "-c", script, "sh", project_path("scripts/run")}, workspace.path()})
          .output;
  EXPECT_TRUE(mentions(output, "yourself: clang 22, ninja, make, flex, bison, bc, perl"));
  EXPECT_TRUE(output.ends_with("xz, pahole\nstatus 2\n"));
}

// Runs locate_toolchain where GCC and CMake are too old. Returns the calls of micromamba, the
// messages and the exit status.
std::string locate_old_toolchain(bool has_micromamba) {
  const Workspace workspace;
  std::map<std::string, std::string> scripts{
      {"g++", R"(case $1 in --version) echo Free Software Foundation;; *) echo 15;; esac)"},
      {"cmake", "echo cmake version 4.3.9"}};
  if (has_micromamba) {
    scripts["micromamba"] = R"(echo "$*" >&2; shift 7; mkdir -p "$1/bin"; cd "$1/bin"
        printf '#!/bin/sh\ncase $* in *--version) echo cmake version 4.10.0 Free Software Foundation;; *) echo 16.2.0;; esac' |
          tee cmake >x86_64-conda-linux-gnu-g++; chmod +x *)";
  }
  for (const auto& [name, script] : scripts)
    write_file(workspace.path() / name, "#!/bin/sh\n" + script + "\n", Durability::cached,
               fs::perms::owner_all);
  const std::string script = R"sh(
      for name in bash dirname readlink sed sort mkdir tee chmod; do ln -s "$(command -v $name)" .; done
      PATH=$PWD XDG_DATA_HOME=$PWD bash -ec 'source "$0"; locate_toolchain; echo "${gcc#$PWD} ${cmake#$PWD}"' "$1" 2>&1
      echo "status $?")sh";
  return run_command(
             {{"sh", "-c", script, "sh", project_path("scripts/setup.sh")}, workspace.path()})
      .output;
}

TEST(SetUp, NamesAnOutdatedGccAndCmake) {
  const std::string output = locate_old_toolchain(false);
  EXPECT_TRUE(mentions(output, "jitcheck needs GCC 16 and CMake 4.4"));
  EXPECT_TRUE(output.ends_with("status 2\n"));
}

TEST(SetUp, TakesGccAndCmakeFromCondaForge) {
  const std::string output = locate_old_toolchain(true);
  EXPECT_TRUE(mentions(output, "--channel conda-forge"));
  EXPECT_TRUE(mentions(
      output, "/jitcheck/toolchain/gcc/g++ /jitcheck/toolchain/cmake/bin/cmake\nstatus 0\n"));
}

TEST(SetUp, AFailureIsStatusTwo) {
  EXPECT_TRUE(set_up_for("check").ends_with(" \nstatus 2\n"));
  EXPECT_TRUE(mentions(set_up_for("check --json"), "\n{\"error\": \"cannot install packages."));
}

}  // namespace
}  // namespace jitcheck::tests
