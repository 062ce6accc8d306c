// JITs that fuse instructions, or emit other code in a subprogram.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

// A right one of tests/fusions/, and the edit that makes it wrong.
struct Fusion {
  const char* name;
  const char* rule;
  const char* from;
  const char* to;
};

constexpr auto kFusions = std::to_array<Fusion>({
    // A long jump lands on the second shift.
    {"shifts-become-extension", "insn/lsh64_imm", "is_long ? insn->imm : insn->off", "insn->off"},
    // The sum has the move's result as both of its operands.
    {"move-and-add", "insn/mov64_reg", "insn[1].src_reg != insn->dst_reg && ", ""},
    // A 32-bit branch lands on the test, with flags of its own.
    {"flags-of-and", "insn/and64_reg", " || BPF_CLASS(insn->code) == BPF_JMP32", ""},
});

class Fusions : public Command {
 protected:
  std::string wrong(const Fusion& fusion) {
    const std::string right =
        read_file(project_path(std::format("tests/fusions/{}.plant", fusion.name)));
    write("wrong.plant", replace_all(right, fusion.from, fusion.to));
    return " --kernel 7.3 --plant wrong.plant";
  }

  static std::string right(const Fusion& fusion) {
    return " --kernel 7.3 --plant " +
           in_project(std::format("tests/fusions/{}.plant", fusion.name));
  }

  void expect_told_apart_by_proof(const Fusion& fusion) {
    const std::string prove = std::format("prove --out {} --rule {}", fusion.name, fusion.rule);
    report(prove + right(fusion), 0);
    EXPECT_TRUE(findings_of(report(prove + wrong(fusion), 1), true).at(0).at("case").is_string());
  }
};

TEST_F(Fusions, ARuleCoversEachKindOfJumpThatLandsInside) {
  expect_told_apart_by_proof(kFusions[0]);
}

TEST_F(Fusions, AProgramIsProvedAcrossFusedInstructions) {
  const std::string fused = "r0 &= r2\ntest:\nif r0 == 0 goto exit\nr0 = 9\nexit\n";
  write("plain.case", "-- program main\nr0 = 1\n" + fused);
  write("landing.case", "-- program main\nr0 = 1\nif w2 == 77 goto test\n" + fused);
  const Json rules = report("prove landing.case plain.case" + wrong(kFusions[2]), 1).at("rules");
  EXPECT_EQ(rules.at(0).at("status"), "refuted");
  EXPECT_EQ(rules.at(1).at("status"), "proved");
}

TEST_F(Fusions, ALoopThatIsOneFusedPieceIsProved) {
  write("a.case",
        "-- program main\nr0 = 1\nr2 = 1\nagain:\nr0 &= r2\nif r0 == 0 goto again\nexit\n");
  report("prove a.case" + right(kFusions[2]), 0);
}

TEST_F(Fusions, ARuleCoversSubprograms) {
  const std::string plant = edit("emit(A64_EOR(is64, dst, dst, src), ctx);",
                                 "emit(A64_EOR(is64 && !extra_pass, dst, dst, src), ctx);");
  const Json found = findings_of(report("prove --rule insn/xor64_reg" + plant, 1), true).at(0);
  EXPECT_TRUE(found.at("case").is_string());
}

TEST_F(Fusions, AProgramIsSolvedForThatReachesAChangedLine) {
  const std::string plant =
      edit("case BPF_ALU64 | BPF_XOR | BPF_K:",
           "case BPF_ALU64 | BPF_XOR | BPF_K:\nif (imm == 0x13572468)\nemit(A64_NOP, ctx);");
  const Outcome outcome = jitcheck("check --runs 100 --seed 1 --rule insn/xor64_imm" + plant);
  EXPECT_EQ(outcome.status, 0) << outcome.output;
  EXPECT_TRUE(mentions(outcome.errors, "a program that reaches a changed line"));
}

using SlowFusions = Fusions;

TEST_F(SlowFusions, EachWrongOneIsCaughtByProofAlone) {
  for (const Fusion& fusion : kFusions) expect_told_apart_by_proof(fusion);
}

TEST_F(SlowFusions, EachWrongOneIsCaughtByFuzzingAlone) {
  for (const Fusion& fusion : kFusions)
    report(std::format("fuzz --runs 100000 --seed 1 --fail-fast --out {}{}", fusion.name,
                       wrong(fusion)),
           1);
}

TEST_F(SlowFusions, RightOnesPassADefaultCheck) {
  expect_each_to_pass_a_check("tests/fusions", kFusions.size());
}

}  // namespace
}  // namespace jitcheck::tests
