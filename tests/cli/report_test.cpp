// What report writes, read back by other programs.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

class Reporting : public Command {
 protected:
  // With markup, a control character and broken UTF-8 in the plant's name and in the source.
  void write_reports() {
    write("<i>&\"\1\xff.plant",
          "-- in arch/arm64/net/bpf_jit_comp.c\nemit(A64_STEOR(isdw, reg, src), ctx);\n-- put\n"
          "emit(A64_STSET(isdw, reg, src), ctx); /* </pre><img src=x> {0} \xfe */\n");
    id_ = findings_of(report("check --rule 'insn/atomic64_xor/*' --rule insn/jeq32_imm --jobs 1 "
                             "--seed 1 --runs 500 --plant *.plant",
                             1),
                      true)
              .at(0)
              .at("id");
    report("report jitcheck-out --html page.html --junit junit.xml --sarif sarif.json", 0);
  }

  std::string id_;
};

TEST_F(Reporting, EachFormatHasTheNewFindingAndKeepsTextAsText) {
  write_reports();
  const auto in_xml = [&](const char* query) {
    return std::string(trim(output_of(std::format("xmllint --xpath '{}' junit.xml", query))));
  };
  EXPECT_EQ(in_xml("string(//testcase[failure]/@name)"), id_);
  EXPECT_EQ(in_xml("count(//failure) = /testsuites/@failures"), "true");
  EXPECT_EQ(in_xml(R"(name(//testcase[@name="insn/atomic64_xor/lse"]/*))"), "failure");
  EXPECT_EQ(in_xml(R"(name(//testcase[@name="insn/jeq32_imm"]/*))"), "skipped");
  EXPECT_TRUE(mentions(in_xml("string(//failure)"), "</pre><img src=x>"));

  const Json result =
      Json::parse(read_file(path() / "sarif.json")).at("runs").at(0).at("results").at(0);
  EXPECT_EQ(result.at("level"), "error");
  EXPECT_EQ(result.at("partialFingerprints").front(), id_);
  EXPECT_EQ(result.at("locations").at(0).at("physicalLocation").at("artifactLocation").at("uri"),
            "arch/arm64/net/bpf_jit_comp.c");

  const std::string page = read_file(path() / "page.html");
  for (const char* part : {"<img", "<i>", "<script", "<link", "://"})
    EXPECT_FALSE(page.substr(0, page.find("id=\"Coverage\"")).contains(part)) << part;
  EXPECT_FALSE(page.contains("<img"));
  EXPECT_LT(page.find(">FAIL: 1 new finding"), page.find(id_));
}

TEST_F(Reporting, ADirectoryThatIsNoCampaignIsAnError) {
  EXPECT_TRUE(mentions(error("report absent"), "absent: no such directory"));
  EXPECT_TRUE(mentions(error("report ."), "there is no journal here"));
  write("journal", "");
  EXPECT_TRUE(mentions(report("report .", 0).at("verdict").get<std::string>(), "NOT CHECKED"));
  EXPECT_TRUE(mentions(error("report . --html ./journal"), "the journal itself"));
}

using SlowReporting = Reporting;

TEST_F(SlowReporting, ABrowserShowsThePageInOrder) {
  write_reports();
  write("probe.html", read_file(path() / "page.html") + R"(<script>
      const all = query => [...document.querySelectorAll(query)];
      document.body.textContent = JSON.stringify({
        first: document.body.firstElementChild.innerText,
        sections: all('h2').map(each => each.innerText),
        curves: all('.curve').filter(each => each.points.length != 0).length,
        deadLinks: all('a').filter(each => !document.getElementById(each.hash.slice(1))).length,
        coveredLines: all('.source tr.good').length,
        foreign: all('img, i, [src]').length,
        overflows: document.documentElement.scrollWidth > innerWidth});
    </script>)");
  const std::string dom = output_of(
      "chromium --headless --no-sandbox --disable-background-networking --host-resolver-rules='MAP "
      "* ~NOTFOUND' "
      "--user-data-dir=profile --dump-dom \"file://$PWD/probe.html\"");
  const std::size_t start = dom.find("<body>") + std::string_view("<body>").size();
  const Json seen = Json::parse(dom.substr(start, dom.find("</body>") - start));
  EXPECT_TRUE(seen.at("first").get<std::string>().starts_with("FAIL: 1 new finding"));
  EXPECT_EQ(seen.at("sections"), (Json{"Findings", "Proofs", "Coverage", "Progress", "Runs"}));
  EXPECT_EQ(seen.at("curves"), 2);
  EXPECT_EQ(seen.at("deadLinks"), 0);
  EXPECT_GT(seen.at("coveredLines"), 500);
  EXPECT_EQ(seen.at("foreign"), 0);
  EXPECT_EQ(seen.at("overflows"), false);
}

}  // namespace
}  // namespace jitcheck::tests
