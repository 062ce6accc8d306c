// probe and explain --locals, on the hosted JIT.
#include "kernel/source/locate.hpp"
#include "tests/probe/sample.hpp"

namespace jitcheck::tests {
namespace {

class ProbingTheJit : public Command {
 protected:
  // "program+slot: text text", without the repeats of the JIT's passes.
  std::set<std::string> seen(const std::string& text, const std::string& expressions,
                             const std::string& file = example()) {
    const std::string source =
        read_file(tree::locate_tree("6.1") / "arch/arm64/net/bpf_jit_comp.c");
    const Json answer = report(std::format("probe --kernel 6.1 --case {} bpf_jit_comp.c:{} {}",
                                           file, line_with(source, text), expressions),
                               0);
    std::set<std::string> lines;
    for (const Json& hit : answer.at("hits")) {
      std::string line =
          std::format("{}+{}:", hit.at("program").get<std::string>(), hit.at("slot").dump());
      for (const Json& value : hit.at("values")) line += " " + value.at("text").get<std::string>();
      lines.insert(line);
    }
    return lines;
  }

  static std::string example() {
    return in_project("corpus/regressions/frame-bottom-across-tail-call.case");
  }
  using Lines = std::set<std::string>;
};

TEST_F(ProbingTheJit, ShowsTheFrameBottomOfCallerAndCallee) {
  const std::string both = "'ctx->fpb_offset' off_adj";
  EXPECT_EQ(seen("emit(A64_STR64I(tmp,", both), Lines{"main+0: 8 0"});
  EXPECT_EQ(seen("emit(A64_LDR64I(dst, src_adj", both), Lines{"callee+0: 16 0"});
  EXPECT_EQ(seen("src_adj = fpb;", "off_adj 'insn[1].code' 'insn[9999].off'"),
            Lines{"callee+0: (not set) 149 (unreadable)"});
  EXPECT_EQ(seen("emit(A64_STRBI(tmp,", both), Lines{});
}

TEST_F(ProbingTheJit, NamesTheCasesInstructionThroughLoweringAndBlinding) {
  write("blinded.case",
        "-- program main\nr0 = 77\nr1 = 5\nr0 /= r1\nexit\n-- machine\nblinding: on\n");
  EXPECT_EQ(seen("emit(A64_UDIV(is64, dst, dst, src)", "is64", "blinded.case"), Lines{"main+2: 1"});
}

TEST_F(ProbingTheJit, ListsLinesAndVariables) {
  const Json function = report("probe --kernel 6.1 --lines build_body", 0)["functions"][0];
  EXPECT_EQ(function.at("file"), "arch/arm64/net/bpf_jit_comp.c");
  for (const Json& line : function.at("lines")) {
    const std::string source = line.at("source");
    if (source.contains("build_insn(") || trim(source).starts_with("*"))
      EXPECT_EQ(line.at("can_probe"), source.contains("build_insn(")) << source;
  }
  const Json site = report("probe --kernel 6.1 --vars build_insn", 0)["sites"][0];
  EXPECT_EQ(site.at("variables").at(0).at("type"), "const struct bpf_insn *");
  EXPECT_EQ(site.at("unavailable"), Json::array());
  EXPECT_TRUE(mentions(error("probe --kernel 6.1 --vars build_isnn:3"), "build_insn"));
}

TEST_F(ProbingTheJit, ExplainShowsTheLocalsOfTheVeryTimeThatIsToBlame) {
  std::vector<std::string> bottoms;
  const Json answer = report("explain --locals " + example() + kFrameBottomBug, 0);
  for (const Json& blame : answer["findings"][0]["blame"]) {
    for (const Json& local : blame.at("locals")) {
      if (local.at("name") == "ctx->fpb_offset") bottoms.push_back(local.at("text"));
    }
  }
  EXPECT_EQ(bottoms, (std::vector<std::string>{"8", "16"}));
}

}  // namespace
}  // namespace jitcheck::tests
