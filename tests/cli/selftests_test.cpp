// Exported selftests must build with the newest tree's own headers. tests/guest/ runs their cases.
#include "kernel/source/locate.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

// libbpf generates one of its headers, which Debian's libbpf has too. Debian 12's bpftool cannot
// read the definition of an arena, so a runner for one is not compiled.
constexpr const char* kBuildSelftest = R"sh(
  selftests=$tree/tools/testing/selftests/bpf
  headers=(-I"$tree/tools/lib" -I"$tree/tools/include/uapi" -idirafter /usr/include/bpf)
  compile_bpf() {
    clang --target=bpf -mcpu=v3 -g -O2 -Wall -Werror -D__TARGET_ARCH_arm64 "${headers[@]}" \
      -I"$selftests/progs" -idirafter "/usr/include/$(uname -m)-linux-gnu" "$@"
  }
  if ! grep -q '^diff --git' selftest; then
    compile_bpf -D__BPF_FEATURE_STACK_ARGUMENT -fsyntax-only -xc selftest
    compile_bpf -xc -c selftest -o selftest.o
    exit
  fi
  rm -rf tools && git apply selftest && cd tools/testing/selftests/bpf
  compile_bpf -c progs/jitcheck.c -o jitcheck.bpf.o
  ! grep -q BPF_MAP_TYPE_ARENA progs/jitcheck.c || exit 0
  PATH=$PATH:/usr/sbin bpftool gen skeleton jitcheck.bpf.o name jitcheck >jitcheck.skel.h
  clang -fsyntax-only -Wall -Werror -D_GNU_SOURCE -I. -I"$selftests" -I"$tree/tools/include" \
    "${headers[@]}" prog_tests/jitcheck.c
)sh";

class Selftests : public Command {
 protected:
  Json export_and_build(const std::string& arguments) {
    Json made = report("export --kernel 7.3 --as selftest -o selftest " + arguments, 0);
    const auto built =
        shell("tree=" + shell_word(tree::locate_tree("7.3").string()) + kBuildSelftest);
    EXPECT_TRUE(built.ok) << arguments << "\n" << built.errors;
    return made;
  }
};

using SlowSelftests = Selftests;

TEST_F(SlowSelftests, EachKnownCaseThatTheVerifierAcceptsGivesOneThatBuilds) {
  for (const fs::path& file : files_below(project_path("corpus/known"), {".case"})) {
    if (!read_file(file).contains("The verifier rejects such a program"))
      export_and_build(shell_word(file.string()));
  }
}

TEST_F(Selftests, EachKindOfCaseGivesOneThatBuildsAndThatTheVerifierAccepts) {
  const auto files = files_below(project_path("tests/triage/cases"), {".case"});
  EXPECT_GE(files.size(), 15U);
  for (const fs::path& file : files)
    EXPECT_EQ(export_and_build(shell_word(file.string())).at("warnings"), Json::array()) << file;
}

TEST_F(Selftests, OneSaysWhetherItShowsItsFault) {
  EXPECT_EQ(export_and_build(known("trampoline-misplaces-wide-integer")).at("shows_failure"), true);
  EXPECT_EQ(export_and_build(known("tail-call-guard-compares-64-bits")).at("shows_failure"), true);
  const Json race = export_and_build(known("far-freplace-skips-function"));
  EXPECT_EQ(race.at("shows_failure"), false);
  EXPECT_TRUE(mentions(race.at("warnings").at(0).get<std::string>(), "No result shows"));
}

TEST_F(Selftests, AZeroThatLiesAtTheWrongPlaceTooIsChanged) {
  write("next.case",
        "-- program main\n*(u64 *)(r11 -8) = 0\n*(u64 *)(r11 -16) = 0\n*(u64 *)(r11 -24) = "
        "0\n*(u64 *)(r11 -32) = 0\n"
        "*(u64 *)(r11 -40) = 0\n*(u64 *)(r10 -16) = 0\ncall inner\nexit\ninner:\nr0 = *(u64 *)(r11 "
        "+40)\nexit\n");
  EXPECT_EQ(export_and_build("next.case --plant stack-argument-loaded-from-next-slot")
                .at("shows_failure"),
            true);
}

TEST_F(Selftests, AWrongReportOfAFaultIsLookedForInTheErrorStream) {
  write("fault.case", "-- program main\nw1 = 0x100000\n*(u64 *)(arena r1 +0) = 0\nr0 = 0\nexit\n");
  const Json made = export_and_build("fault.case --plant arena-fault-direction-wrong");
  EXPECT_EQ(made.at("shows_failure"), true);
  EXPECT_TRUE(mentions(made.at("text").get<std::string>(), "__stderr(\"Arena WRITE access"));
}

}  // namespace
}  // namespace jitcheck::tests
