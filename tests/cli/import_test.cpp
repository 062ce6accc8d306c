// Running what users already have: the tree's tests, objects, seeds and the conformance runner.

#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

class Importing : public Command {
 protected:
  void compile_object() {
    make_directory(path() / "objects");
    output_of("clang -target bpfel -O2 -g -c -o objects/sample.o " +
              in_project("tests/samples/imports/object.bpf.c"));
  }

  static std::size_t count_status(const Json& result, const char* status) {
    return std::ranges::count_if(result.at("cases"),
                                 [&](const Json& each) { return each.at("status") == status; });
  }
};

using SlowImporting = Importing;

TEST_F(Importing, AnObjectShowsABugAndMinimizesToACase) {
  compile_object();
  const Json clean = report("run objects", 0);
  EXPECT_EQ(count_status(clean, "pass"), 3U);
  EXPECT_EQ(clean.at("imports").at(0).at("reached"), clean.at("imports").at(0).at("instructions"));
  EXPECT_TRUE(mentions(error("explain objects/sample.o"), "--program"));
  EXPECT_TRUE(mentions(jitcheck("explain objects/sample.o --program filter").output,
                       "as the verifier has them"));
  const std::string bug = " --plant imm64-sign-extended";
  EXPECT_LE(report("minimize objects/sample.o --program count -o small.case" + bug, 0)
                .at("findings")
                .at(0)
                .at("instructions"),
            12);
  EXPECT_EQ(jitcheck("run small.case" + bug).status, 1);
  EXPECT_EQ(report("diff objects" + bug, 0).at("diffs").size(), 3U);
}

TEST_F(SlowImporting, VariantsOfASeedFindWhatTheSeedDoesNot) {
  // The plant needs this immediate with a 64-bit xor.
  write("rare.plant",
        "-- in arch/arm64/net/bpf_jit_comp.c\na64_insn = A64_EOR_I(is64, dst, dst, imm);\n-- put\n"
        "a64_insn = imm == 0x13572468 ? A64_NOP : A64_EOR_I(is64, dst, dst, imm);\n");
  write("seeds/mail.txt",
        "BPF_MOV64_IMM(R0, 1), BPF_ALU64_IMM(BPF_ADD, R0, 0x13572468), BPF_EXIT_INSN()");
  write("seeds/README", "Not a program.");
  const std::string fuzz = "fuzz --plant rare.plant --jobs 1 --seed 1 --runs 3000 --fail-fast";
  report(fuzz + " --out plain", 0);
  report("run seeds/mail.txt --plant rare.plant", 0);
  report(fuzz + " --out seeded --seeds seeds", 1);
  EXPECT_TRUE(mentions(error("fuzz --seeds absent"), "absent"));
}

TEST_F(Importing, ThePluginPrintsWhatEachSideReturns) {
  // r0 = *(u8 *)(r1 +1); if r0 s> 42 goto exit; r0 += r2; exit
  const std::string plugin =
      "echo 71 10 01 00 00 00 00 00 65 00 01 00 2a 00 00 00 0f 20 00 00 00 00 00 00 95 00 00 00 00 "
      "00 00 00 | jitcheck-conformance-plugin '00 2a 00' ";
  EXPECT_EQ(output_of(plugin), "2d\n");
  EXPECT_EQ(output_of(plugin + kComparisonBug), "2a\n");
  EXPECT_EQ(output_of(plugin + "--interpreter" + kComparisonBug), "2d\n");
  EXPECT_EQ(output_of("echo 'int entry(void) { return 77; }' | clang -target bpfel -O2 -xc -c - "
                      "-o - | od -An -v -tx1 | jitcheck-conformance-plugin --elf"),
            "4d\n");
  EXPECT_TRUE(mentions(shell("echo zz | jitcheck-conformance-plugin").errors, "not hex bytes"));
}

TEST_F(Importing, TheTreesOwnTestsOfEachKindRunAndCanFail) {
  const std::string suite =
      "suite --test 'LD_IND byte default X' --test 'check: div_k_0' --test 'Tail call*' --test "
      "'JMP_JSGT_X: all register value magnitudes'";
  const Json clean = report(suite, 0);
  EXPECT_EQ(count_status(clean, "pass"), clean.at("cases").size());
  EXPECT_GT(clean.at("cases").size(), 10U);
  const Json planted = report(
      std::string("suite --test 'JMP_JSGT_K: Signed jump: if (-1 > -1)*'") + kComparisonBug, 1);
  EXPECT_EQ(findings_of(planted, true).size(), 1U);
  EXPECT_TRUE(mentions(report("suite --test 'LD_ABS byte frag'", 3)
                           .at("cases")
                           .at(0)
                           .at("reason")
                           .get<std::string>(),
                       "does not supply"));
  EXPECT_TRUE(mentions(error("suite --test absent"), "matches none"));
}

TEST_F(Importing, FailFastEndsTheSuiteAtTheFirstNewFinding) {
  const Json cases =
      report(std::string("suite --fail-fast --jobs 1 --test 'JMP*_J[ES]*: [Sia][ifl]*'") +
                 kComparisonBug,
             1)
          .at("cases");
  EXPECT_EQ(cases.back().at("status"), "fail");
  EXPECT_EQ(std::ranges::count(cases, "fail", [](const Json& each) { return each.at("status"); }),
            1);
}

TEST_F(SlowImporting, NearlyAllOfEachTreesTestsPassAndNoneFails) {
  for (const std::string& version : trees_among()) {
    const Json result = report("suite --kernel " + version, 0);
    EXPECT_GT(result.at("cases").size(), 1000U);
    EXPECT_GE(count_status(result, "pass") * 100, result.at("cases").size() * 95);
  }
}

TEST_F(SlowImporting, ANewTestIsJudgedByTheResultThatItExpects) {
  write("new.plant",
        "-- in lib/test_bpf.c\nstatic struct bpf_test tests[] = {\n-- put\nstatic struct bpf_test "
        "tests[] = {\n"
        "{\"mine\", .u.insns_int = {BPF_MOV64_IMM(R0, 2), BPF_EXIT_INSN()}, INTERNAL, {}, {{0, "
        "3}}},\n");
  EXPECT_TRUE(mentions(report("suite --test mine --plant new.plant", 1)
                           .at("cases")
                           .at(0)
                           .at("reason")
                           .get<std::string>(),
                       "expects 0x3"));
}

TEST_F(SlowImporting, DebiansXdpObjectsRunAndAreMostlyReached) {
  const Json result = report("run /usr/lib/*/bpf", 0);
  EXPECT_EQ(count_status(result, "pass"), result.at("cases").size());
  const Json& imports = result.at("imports");
  EXPECT_GT(std::ranges::count_if(imports,
                                  [](const Json& each) {
                                    return each.at("reached").get<int>() * 10 >=
                                           each.at("instructions").get<int>() * 6;
                                  }) *
                2,
            std::ssize(imports));
}

}  // namespace
}  // namespace jitcheck::tests
