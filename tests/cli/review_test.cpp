// What a change or a series did: check, diff and run --bisect.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

constexpr const char* kQuickCheck = "check --rule insn/neg64 --jobs 1 --seed 1 --runs 1500";

class Reviewing : public Command {
 protected:
  // Makes `linux`, in which `commit SUBJECT SED_SCRIPT` edits the JIT.
  void make_history(const std::string& script) {
    make_tree("linux", "6.12");
    output_of(R"(
        cd linux; jit=arch/arm64/net/bpf_jit_comp.c
        commit() { sed -i "$2" $jit; git add $jit; git commit -qm "$1"; }
        git init -q; git config user.name T; git config user.email t@example.org
        commit start ''; git tag start
        bug='s/jmp_cond = A64_COND_GT;/jmp_cond = A64_COND_GE ;/'
        fix='s/jmp_cond = A64_COND_GE ;/jmp_cond = A64_COND_GT;/'
        )" + script);
  }

  static std::vector<std::string> statuses_in(const Json& result) {
    std::vector<std::string> statuses;
    for (const Json& commit : result.at("commits")) statuses.push_back(commit.at("status"));
    return statuses;
  }
};

using SlowReviewing = Reviewing;

TEST_F(Reviewing, CheckSaysWhatAChangeFixedAndWhichOfItsLinesNothingReached) {
  make_tree("buggy", "6.12", {project_path("corpus/plants/jsgt-includes-equal.plant")});
  write("rare.plant", R"(-- in arch/arm64/net/bpf_jit_comp.c
emit(A64_NEG(is64, dst, dst), ctx);
-- put
#define NEGATE A64_NEG(is64, dst, dst)
#define FILLER A64_NOP
if (ctx->prog->len == 777777)
	emit(FILLER, ctx);
emit(NEGATE, ctx);
-- in arch/arm64/net/bpf_jit_comp.c
emit(A64_MUL(is64, dst, dst, tmp), ctx);
-- put
if (imm == 0x1234567)
	emit(A64_MUL(is64, dst, tmp, dst), ctx);
else
	emit(A64_MUL(is64, dst, dst, tmp), ctx);
)");
  const Json result = report(
      std::string(kQuickCheck) + " --rule insn/mul64_imm --base buggy --plant rare.plant", 3);
  const Json& review = result.at("review");
  EXPECT_EQ(review.at("broke"), Json::array());
  ASSERT_EQ(review.at("fixed").size(), 1U);
  EXPECT_EQ(result.at("fixed").at(0).at("id"), review.at("fixed").at(0));
  EXPECT_EQ(jitcheck("run --kernel buggy " + result.at("fixed").at(0).at("case").get<std::string>())
                .status,
            1);
  // The proof reaches the rare multiplication.
  std::vector<std::string> lines;
  for (const Json& line : review.at("not_reached")) lines.push_back(line.at("source"));
  EXPECT_EQ(lines,
            (std::vector<std::string>{"if (ctx->prog->len == 777777)", "emit(FILLER, ctx);"}));
  EXPECT_EQ(result.at("not_checked"), Json{"build_insn"});
}

TEST_F(Reviewing, ExpectFixedNeedsAFailureAtTheBaseAndAPassNow) {
  make_tree("buggy", "6.12", {project_path("corpus/plants/jsgt-includes-equal.plant")});
  write("equal.case", kEqualCase);
  const std::string check = "check --rule insn/neg64 --runs 0 --expect-fixed equal.case";
  const auto verdict = [&](const char* trees, int status) {
    return report(check + trees, status).at("verdict").get<std::string>();
  };
  EXPECT_TRUE(mentions(verdict(" --base buggy", 0), "PASS"));
  EXPECT_TRUE(mentions(verdict(" --base buggy --kernel buggy", 1), "equal.case is not fixed"));
  EXPECT_TRUE(mentions(verdict(" --base 6.12", 1), "does not fail at the base"));
  EXPECT_TRUE(mentions(error(check), "there is no base"));
}

TEST_F(SlowReviewing, EachNamesTheFirstCommitThatBreaksEvenIfALaterOneMendsIt) {
  make_history(R"(
      echo notes >notes; git add notes; commit 'Add notes' ''
      commit 'Break <it>' "$bug"; commit 'Mend it' "$fix"
      git format-patch --stdout start >../series.mbox)");
  for (const char* series :
       {" --kernel linux --base start --out commits", " --patch series.mbox --out mails"}) {
    const Json result = report(kQuickCheck + std::string(" --each") + series, 1);
    EXPECT_EQ(statuses_in(result), (std::vector<std::string>{"pass", "fail", "pass"}));
    EXPECT_TRUE(mentions(result.at("first_bad").get<std::string>(), "Break <it>"));
    EXPECT_EQ(result.at("commits").at(2).at("fixed"), result.at("commits").at(1).at("broke"));
    EXPECT_TRUE(fs::exists(path() / findings_of(result, true).at(0).at("case").get<std::string>()));
  }
  EXPECT_TRUE(mentions(error("check --each"), "there is no series"));
}

TEST_F(Reviewing, ACommitThatDoesNotBuildIsAnErrorOfItsOwn) {
  make_history("commit Typo '$a typo'; commit 'Drop the typo' '$d'");
  const Json result =
      report("check --each --rule insn/neg64 --runs 0 --kernel linux --base start", 2);
  EXPECT_EQ(statuses_in(result), (std::vector<std::string>{"error", "pass"}));
  EXPECT_TRUE(mentions(result.at("error").get<std::string>(), "typo"));
}

TEST_F(Reviewing, BisectTellsTheRecordedFailureFromAnyOther) {
  write("equal.case", kEqualCase);
  const std::string bisect =
      "run --bisect " + report(std::string("run equal.case") + kComparisonBug, 1)
                            .at("findings")
                            .at(0)
                            .at("case")
                            .get<std::string>();
  EXPECT_EQ(jitcheck(bisect + kComparisonBug).status, 1);
  EXPECT_EQ(jitcheck(bisect).status, 0);
  EXPECT_EQ(jitcheck(bisect + " --plant entry-not-patchable").status, 125);
  EXPECT_EQ(jitcheck(bisect + " --kernel absent").status, 125);
  EXPECT_EQ(jitcheck("run --kernel 6.1 --bisect " + known("arena-store-overwrites-address")).status,
            125);
}

TEST_F(Reviewing, DiffShowsEachStoreGrowWithoutRebasing) {
  write("off.plant",
        "-- in arch/arm64/net/bpf_jit_comp.c\nctx.fpb_offset = find_fpb_offset(prog);\n-- "
        "put\nctx.fpb_offset = 0 * find_fpb_offset(prog);\n");
  std::string stores = "-- program main\nr0 = 1\nif r1 == 0 goto exit\n";
  for (int slot = 1; slot <= 17; ++slot)
    stores += std::format("*(u64 *)(r10 -{}) = r0\n", slot * 8);
  write("stores.case", stores + "exit\n");
  const Json diff = report("diff stores.case --kernel 6.1 --plant off.plant", 0).at("diffs").at(0);
  EXPECT_GE(diff.at("instructions_after"), diff.at("instructions_before").get<int>() + 17);
  // The branch changes only in its distance, and is left out.
  std::vector<Json> changes = diff.at("changes");
  std::erase_if(changes, [](const Json& each) { return each.at("slot").is_null(); });
  ASSERT_EQ(changes.size(), 17U);
  for (const Json& change : changes) {
    EXPECT_EQ(std::pair(change.at("before").size(), change.at("after").size()),
              std::pair(1UL, 2UL));
  }
  EXPECT_TRUE(
      mentions(jitcheck("diff --kernel 6.1 --plant off.plant").output, "(1 -> 2 instructions)"));
  EXPECT_TRUE(mentions(jitcheck("diff --base 6.12").output, "changes in 0 of"));
  EXPECT_TRUE(mentions(error("diff stores.case"), "there is no base"));
}

TEST_F(SlowReviewing, GitBisectFindsTheBugAmongSixteenCommits) {
  make_history(R"(
      for number in $(seq 16); do
        case $number in
          8) commit Typo '$a typo' ;;
          9) commit 'Drop the typo' '$d' ;;
          11) commit 'The bad one' "$bug" ;;
          *) commit "Remark $number" "1a /* $number */" ;;
        esac
      done)");
  write("equal.case", kEqualCase);
  const std::string log = output_of(
      "cd linux; git bisect start HEAD start; git bisect run jitcheck run --bisect ../equal.case; "
      "git bisect log");
  EXPECT_TRUE(mentions(last_lines(log, 1), "The bad one"));
  EXPECT_TRUE(mentions(log, "# skip: "));
}

TEST_F(SlowReviewing, ADraftHasAFixesTagOnlyIfTheParentIsSeenToPass) {
  make_history(R"(
      commit 'Remark 1' '1a /* 1 */'
      git checkout -qb side; commit 'The bad one' "$bug"; git checkout -q -
      commit 'Remark 2' '1a /* 2 */'; git merge -q --no-edit side; git tag merged
      git checkout -q start; commit Typo '$a typo'; commit 'Drop it' "\$d; $bug"; git tag mended)");
  write("equal.case", kEqualCase);
  const auto draft_at = [&](const std::string& tag) {
    return output_of(
        "git -C linux checkout -q " + tag +
        "; jitcheck draft equal.case --kernel linux --also linux --no-confirm | tr '\\n' ' '");
  };
  const std::string hash = output_of("git -C linux rev-parse side").substr(0, 12);
  EXPECT_TRUE(mentions(draft_at("merged"), "Fixes: " + hash + " (\"The bad one\")"));
  const std::string unsure = draft_at("mended");
  EXPECT_TRUE(mentions(unsure, "may be older"));
  EXPECT_FALSE(unsure.contains("Fixes:")) << unsure;
}

}  // namespace
}  // namespace jitcheck::tests
