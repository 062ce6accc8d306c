// Each check of the oracle is shown firing on a planted bug, and staying quiet on harmless
// rewrites.
#include <algorithm>
#include <print>

#include "bpf/case/parser.hpp"
#include "support/digest.hpp"
#include "support/format.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

struct Plant {
  std::string_view name;
  std::string_view kind;
  std::string_view message;    // a part of it
  std::string_view only_in{};  // the trees, if the bug cannot exist in all
  bool needs_base = false;
  // It needs one signature, one failed allocation or a regression case. `check` tries each in turn,
  // and a short `fuzz` only by chance.
  bool needs_sweep = false;
};

constexpr auto kPlants = std::to_array<Plant>({
    {"arena-argument-in-r5-skipped", "mismatch", "passes r5", "7.3"},
    {"arena-argument-keeps-upper-half", "mismatch", "passes r", "7.3"},
    {"arena-argument-null-converted", "mismatch", "passes r", "7.3"},
    {"arena-base-loses-a-bit", "mismatch", "a fault", "6.12 7.3"},
    {"arena-base-not-saved", "abi", "x28 is", "6.12 7.3"},
    {"arena-cast-loses-top-bits", "mismatch", ", not ", "7.3"},
    {"arena-cast-of-null", "mismatch", ", not ", "6.12 7.3"},
    {"arena-cast-skips-too-little", "mismatch", ", not ", "7.3"},
    {"arena-fault-address-wrong", "mismatch", "wrong address", "7.3"},
    {"arena-fault-direction-wrong", "mismatch", "wrong direction", "7.3"},
    {"arena-signed-load-unsigned", "mismatch", ", not ", "7.3"},
    {"arena-store-not-blinded", "abi", "not blinded", "7.3", true},
    {"atomic-add-not-atomic", "mismatch", "not atomic"},
    {"atomic-or-as-xor", "mismatch", "stores"},
    {"barrier-without-the-feature", "illegal-code", "undefined", "7.3"},
    {"blinded-backward-jump-wraps", "crash", "leaves its program", "7.3", true},
    {"blinding-register-is-temporary", "mismatch", ", not "},
    {"bswap16-keeps-upper-bits", "mismatch", ", not "},
    {"bswap32-keeps-upper-half", "mismatch", ", not ", "6.12 7.3", true},
    {"callback-address-changes-length", "refusal", "refuses", "6.1", true},
    {"callee-saved-as-temporary", "abi", "x24 is"},
    {"early-exit-spins", "hang", "runs on without end"},
    {"entry-copies-half-of-lr", "abi", "copy of the return address"},
    {"entry-not-patchable", "abi", "no NOP to patch"},
    {"entry-pad-for-calls-only", "illegal-code", "no BTI pad for a jump"},
    {"exception-callback-without-r10", "mismatch", "at r10-", "6.12 7.3", true},
    {"failed-extra-pass-stays-jited", "crash", "image that it has freed", "7.3", true, true},
    {"failed-finalize-frees-twice", "crash", "outside its image", "6.12"},
    {"fault-entry-misses-access", "mismatch", "would oops"},
    {"fault-keeps-register", "mismatch", ", not "},
    {"fpb-before-tail-entry", "mismatch", "at r10", "6.1"},
    {"frame-chain-broken", "abi", "frame chain"},
    {"frame-released-at-call", "abi", "reaches below SP at a call"},
    {"frame-rounded-down", "abi", "used below SP"},
    {"gotox-target-removed-as-nop", "mismatch", "jumps to 0x0", "7.3", true},
    {"gotox-target-without-pad", "illegal-code", "no BTI pad", "7.3"},
    {"halfword-store-too-wide", "mismatch", "writes 4 bytes"},
    {"helper-argument-truncated", "mismatch", "passes r5"},
    {"icache-flush-too-short", "abi", "instruction cache", "6.1"},
    {"image-left-writable", "crash", "leaves its image writable", "6.1"},
    {"image-not-filled", "crash", "with traps"},
    {"imm64-sign-extended", "mismatch", "0xffffffff"},
    {"inlined-cpu-number-too-wide", "mismatch", ", not ", "6.12 7.3"},
    {"jit-data-dangles", "crash", "memory that is freed", "6.12 7.3"},
    {"jit-free-deleted", "crash", "wrong function", "6.12 7.3"},
    {"jit-frees-twice", "crash", "frees memory"},
    {"jit-frees-unsized-image", "crash", "does not hold its size", "6.12 7.3", false, true},
    {"jit-frees-with-vfree", "crash", "wrong function"},
    {"jit-hangs", "hang", "the JIT does not return"},
    {"jit-ignores-failed-allocation", "crash", "the JIT ", "", false, true},
    {"jit-leaks-offsets", "crash", "leaks memory"},
    {"jit-leaks-refused-image", "crash", "leaks memory", "6.12 7.3", false, true},
    {"jit-overruns-image", "crash", "writes outside"},
    {"jit-reads-null-image", "crash", "not mapped"},
    {"jit-recurses", "crash", "overflows its stack"},
    {"jit-warns", "crash", "WARN"},
    {"jset-refused", "refusal", "refuses"},
    {"jsgt-includes-equal", "mismatch", ", not "},
    {"kcfi-hash-of-wrong-type", "abi", "kCFI hash", "7.3"},
    {"known-bug-widened", "mismatch", "arena", "6.12", true},
    {"ldapur-without-the-feature", "illegal-code", "a feature that the CPU lacks", "6.12"},
    {"line-info-off-by-the-cfi-hash", "abi", "line info", "7.3", true},
    {"line-info-in-words", "abi", "line info", "7.3"},
    {"ll-sc-fetch-loads-through-temporary", "mismatch", "reads", "", true},
    {"load-acquire-too-narrow", "mismatch", "reads 1 byte", "7.3"},
    {"load-offset-in-wrong-register", "mismatch", "reads 1 byte"},
    {"logical-immediate-all-ones", "illegal-code", "traps"},
    {"lse-without-the-feature", "illegal-code", "traps"},
    {"may-goto-backward-offset", "mismatch", "the reference goes on to", "7.3"},
    {"mitigation-loop-not-fenced", "abi", "follows the loop"},
    {"mitigation-loop-too-short", "abi", "too few branches"},
    {"mitigation-overwrites-result", "mismatch", "returns"},
    {"mitigation-skips-hypervisor", "abi", "firmware is not called"},
    {"mitigation-wrong-hint", "abi", "no CLRBHB"},
    {"narrow-kfunc-argument-cut", "mismatch", "passes r"},
    {"offset-table-holds-ends", "mismatch", "the reference goes on to", "7.3", false, true},
    {"outgoing-area-ignored-by-loads", "mismatch", "at r10", "7.3"},
    {"outgoing-area-not-released", "mismatch", "no program or helper", "7.3"},
    {"outgoing-area-rounded-down", "abi", "on return", "7.3", true},
    {"outgoing-area-shifts-private-stack", "mismatch", "at r10", "7.3"},
    {"pair-of-stores-under-a-jump", "mismatch", "the reference goes on to", "7.3"},
    {"percpu-offset-ignores-vhe", "mismatch", ", not ", "6.12 7.3"},
    {"plt-target-misaligned", "abi", "PLT's target is misaligned", "", true},
    {"private-stack-over-guard", "mismatch", "at r10-", "7.3"},
    {"private-stack-register-not-saved", "abi", "x27 is", "7.3"},
    {"r0-moved-without-the-timer", "mismatch", ", not ", "7.3"},
    {"rebased-offset-in-fallback", "mismatch", "at r10"},
    {"rebased-offset-on-old-base", "mismatch", "at r10"},
    {"return-address-left-signed", "mismatch", "no program or helper"},
    {"return-address-signed-late", "mismatch", "no program or helper", "6.12 7.3"},
    {"return-skips-instruction", "abi", "returns to the wrong address"},
    {"scratch-in-x28", "abi", "x28 is", "6.12"},
    {"shadow-stack-left-after-throw", "abi", "x18 is", "6.12 7.3", true},
    {"sp-misaligned-at-access", "abi", "misaligned at an access"},
    {"sp-misaligned-at-call", "abi", "misaligned at a call"},
    {"sp-not-restored", "abi", "sp is"},
    {"speculation-barrier-gone", "abi", "neither SB nor", "7.3"},
    {"stack-argument-constant-unsigned", "mismatch", ", not ", "7.3"},
    {"stack-argument-loaded-from-next-slot", "mismatch", ", not ", "7.3"},
    {"stack-argument-register-as-temporary", "mismatch", ", not ", "7.3"},
    {"stack-argument-truncated", "mismatch", ", not ", "7.3"},
    {"store-exclusive-not-retried", "mismatch", "stores nothing"},
    {"stxr-status-is-data", "illegal-code", "unpredictable"},
    {"struct-ops-garbage-frame", "abi", "true callers", "7.3"},
    {"subprogram-address-from-imm", "mismatch", "no program or helper"},
    {"tail-call-index-signed", "mismatch", "bpf_tail_call"},
    {"tail-call-limit-too-high", "mismatch", "makes a tail call"},
    {"tail-call-pad-missing", "illegal-code", "lands on no BTI pad"},
    {"tail-call-slot-unscaled", "mismatch", "bpf_tail_call"},
    {"timer-call-overwrites-r0", "mismatch", ", not ", "7.3"},
    {"timer-forgets-registers", "mismatch", ", not ", "7.3"},
    {"trampoline-image-address-48-bits", "mismatch", "wrong image"},
    {"trampoline-loses-half-a-result", "mismatch", "upper half", "7.3", true, true},
    {"trampoline-start-time-stale", "mismatch", "start time", "7.3"},
    {"wrong-with-64k-pages", "mismatch", ", not ", "", true},
    {"wrong-with-another-capability", "mismatch", ", not "},
    {"wrong-with-vmap-stack", "abi", "misaligned", "6.12", true},
    {"x18-used-at-call", "abi", "x18, at a call"},
});

// A bug may show at several lines of the JIT, but not at dozens.
constexpr std::size_t kMostFindings = 10;

std::string search_for(bool sweeps) {
  return std::format("{} --jobs 1 --seed 1",
                     sweeps ? "check --runs 1 --rule insn/neg64" : "fuzz --runs 4000");
}

// From an empty corpus. With no base, nothing but the baseline can excuse a finding.
std::vector<Json> new_findings(const fs::path& plant, const std::string& version, bool with_base,
                               bool sweeps = false) {
  const Workspace workspace;
  std::string tree = std::format("--kernel {} --plant {}", version, plant.stem().string());
  if (!with_base) {
    workspace.make_tree("linux", version, {plant});
    tree = "--kernel linux";
  }
  const Outcome outcome = workspace.jitcheck(std::format("{} --json {}", search_for(sweeps), tree));
  const Json report = Json::parse(outcome.output);
  std::vector<Json> fresh;
  for (const Json& finding : report.value("findings", Json::array())) {
    if (finding.at("new")) fresh.push_back(finding);
  }
  EXPECT_EQ(outcome.status, fresh.empty() ? 0 : 1) << outcome.errors;
  return fresh;
}

void expect_found(std::string_view name, const std::string& version) {
  SCOPED_TRACE(std::format("{} in {}", name, version));
  const auto* plant = std::ranges::find(kPlants, name, &Plant::name);
  ASSERT_NE(plant, kPlants.end());
  const auto findings = new_findings(project_path(std::format("corpus/plants/{}.plant", name)),
                                     version, plant->needs_base, plant->needs_sweep);
  std::string seen;
  bool is_found = false;
  for (const Json& finding : findings) {
    Json symptoms = finding.at("also");
    symptoms.push_back(finding);
    for (const Json& symptom : symptoms) {
      const std::string kind = symptom.at("kind");
      const std::string message = symptom.at("message");
      is_found = is_found || (kind == plant->kind && message.contains(plant->message));
      seen += std::format("{}: {}\n", kind, message);
    }
  }
  EXPECT_TRUE(is_found) << seen;
  EXPECT_LE(findings.size(), kMostFindings) << seen;
}

void expect_harmless(std::string_view name, const std::string& version) {
  const auto findings =
      new_findings(project_path(std::format("tests/rewrites/{}.plant", name)), version, false);
  EXPECT_TRUE(findings.empty()) << name << " in " << version << ": " << Json(findings).dump(2);
}

std::vector<std::string> plants_in(const char* directory) {
  std::vector<std::string> names;
  for (const fs::path& file : files_below(project_path(directory), {".plant"}))
    names.push_back(file.stem());
  return names;
}

// The others are for the prover: fuzzing is not expected to meet them.
std::vector<std::string> fuzzed_plants() {
  auto names = plants_in("corpus/plants");
  std::erase_if(names, [](const std::string& name) {
    return name.starts_with("exact-") || name.starts_with("order-");
  });
  return names;
}

TEST(Plants, EachHasAnExpectedFinding) {
  for (const std::string& name : fuzzed_plants())
    EXPECT_EQ(std::ranges::count(kPlants, name, &Plant::name), 1) << name;
  EXPECT_EQ(fuzzed_plants().size(), kPlants.size());
  for (const Plant& plant : kPlants) EXPECT_FALSE(plant.message.empty()) << plant.name;
}

TEST(Plants, TheFrameBottomBugIsFound) { expect_found("fpb-before-tail-entry", "6.1"); }
TEST(Plants, ACrashOfTheJitIsFound) { expect_found("jit-reads-null-image", "6.12"); }
TEST(Plants, ABugThatBreaksABaselineCaseIsNew) { expect_found("frame-chain-broken", "6.1"); }
TEST(Plants, AnOffsetThatIgnoresStackArgumentsIsFound) {
  expect_found("outgoing-area-ignored-by-loads", "7.3");
}
TEST(Plants, ARegisterThatTheTimerDoesNotSaveIsFound) {
  expect_found("r0-moved-without-the-timer", "7.3");
}
TEST(Plants, AKnownBugThatIsWidenedIsNew) { expect_found("known-bug-widened", "6.12"); }
TEST(Plants, AnOptionThatTheChangeTestsIsTurnedOn) {
  expect_found("wrong-with-vmap-stack", "6.12");
}
TEST(Plants, AnInstructionNeedsItsOwnCpuFeature) {
  expect_found("ldapur-without-the-feature", "6.12");
}
TEST(Plants, AMissingSpeculationBarrierIsFound) { expect_found("speculation-barrier-gone", "7.3"); }

TEST(SlowPlants, WithNoBaseNineInTenGiveOneFinding) {
  std::size_t tried = 0;
  std::vector<std::string> split;
  for (const Plant& plant : kPlants) {
    if (plant.needs_base || !std::ranges::contains(trees_among(plant.only_in), "7.3")) continue;
    ++tried;
    if (new_findings(project_path(std::format("corpus/plants/{}.plant", plant.name)), "7.3", false,
                     plant.needs_sweep)
            .size() != 1)
      split.emplace_back(plant.name);
  }
  std::print("{} of {} do not give one finding: {}\n", split.size(), tried, join(split, ", "));
  if (tried == 0) GTEST_SKIP() << "JITCHECK_TEST_TREE excludes 7.3";
  EXPECT_LE(split.size() * 10, tried);
}

using SlowPasses = Command;

TEST_F(SlowPasses, AnErrorThatOnlyTheSizingPassMeetsMustNotBeIgnored) {
  const std::string ignoring = edit("if (build_body(env, &ctx, extra_pass))\n\t\tgoto out_off;",
                                    "build_body(env, &ctx, extra_pass);");
  // With this, the JIT no longer refuses each loop that lies far into its image.
  const std::string distance = "return ctx->offset[bpf_insn + off] - (ctx->offset[bpf_insn] - 1);";
  write("measured.plant",
        std::format("-- in arch/arm64/net/bpf_jit_comp.c\n{0}\n-- put\n"
                    "if (off < 0) return ctx->offset[bpf_insn + off] - ctx->idx;\n{0}\n",
                    distance));
  for (const char* options : {" --out plain", " --out measured --plant measured.plant"}) {
    const auto found = findings_of(
        report("check --kernel 7.3 --fail-fast --time 1s --rule insn/neg64" + ignoring + options,
               1),
        true);
    ASSERT_EQ(found.size(), 1U) << options;
    EXPECT_TRUE(mentions(found[0].at("message").get<std::string>(), "writes outside"));
  }
}

using SlowGuestPlants = Command;

TEST_F(SlowGuestPlants, NineInTenThatChangeAResultAreReproduced) {
  constexpr std::size_t kSample = 20;
  std::vector<const Plant*> plants;
  for (const Plant& plant : kPlants) {
    if (plant.kind == "mismatch" && std::ranges::contains(trees_among(plant.only_in), "7.3"))
      plants.push_back(&plant);
  }
  std::ranges::sort(plants, {}, [](const Plant* each) { return digest(each->name); });
  std::size_t tried = 0, reproduced = 0;
  for (const Plant* plant : plants) {
    if (tried == kSample) break;
    const std::string tree = std::format(" --kernel 7.3 --plant {0} --out {0}", plant->name);
    const Json found = findings_of(report(search_for(plant->needs_sweep) + tree, 1), true).at(0);
    const std::string file = found.at("case");
    const bpf::Case test_case = bpf::read_case(path() / file);
    // No verifier sees a classic program, and a word that only breaks a rule changes no result.
    if (found.at("verifier_accepts") != true || test_case.fails.ends_with("word") ||
        std::ranges::any_of(test_case.programs, &bpf::Program::classic))
      continue;
    const std::string confirm = "confirm " + file;
    const Outcome outcome = jitcheck(confirm + tree);
    std::print("{}: {}\n", plant->name, last_lines(outcome.errors + outcome.output, 1));
    std::fflush(stdout);
    ++tried;
    reproduced += outcome.status == 1 ? 1 : 0;
    EXPECT_NE(jitcheck(confirm + " --kernel 7.3").status, 1) << plant->name;
  }
  EXPECT_EQ(tried, kSample);
  EXPECT_GE(reproduced * 10, tried * 9);
}

TEST(Rewrites, AnotherRegisterForR0IsHarmless) { expect_harmless("other-register-for-r0", "6.1"); }
TEST(Rewrites, AnEpilogueAtEachExitIsHarmless) { expect_harmless("epilogue-at-each-exit", "6.1"); }
TEST(Rewrites, ASecondRegisterForR10IsHarmless) { expect_harmless("r10-in-two-registers", "6.12"); }

using MergedStores = Command;

TEST_F(MergedStores, OneThatSharesAWordWithTheCountOfMayGotoIsStillCompared) {
  write("cases/first.case", "-- program main\n*(u64 *)(r10 -8) = 7\nr0 = 0\nmay_goto exit\nexit\n");
  write("cases/later.case",
        "-- program main\nr0 = 7\nmay_goto exit\n*(u64 *)(r10 -8) = r0\nexit\n");
  const std::string rewrite = read_file(project_path("tests/rewrites/paired-stores.plant"));
  write("right.plant", rewrite);
  write("wrong.plant", replace_all(rewrite, "second << 10", "first << 10"));
  const std::string run = "run cases/first.case cases/later.case --kernel 6.12 --plant ";
  const Json right = report(run + "right.plant", 0).at("cases");
  const Json wrong = report(run + "wrong.plant", 1).at("cases");
  for (const std::size_t index : {0, 1}) {
    EXPECT_EQ(right.at(index).at("status"), "pass");
    EXPECT_EQ(wrong.at(index).at("status"), "fail");
  }
}

using SlowPlant = testing::TestWithParam<std::string>;
using SlowDefaultCheck = testing::TestWithParam<std::string>;
using SlowRewrite = testing::TestWithParam<std::string>;

TEST_P(SlowPlant, IsFound) {
  const auto* plant = std::ranges::find(kPlants, GetParam(), &Plant::name);
  ASSERT_NE(plant, kPlants.end());
  const auto trees = trees_among(plant->only_in);
  if (trees.empty()) GTEST_SKIP() << "JITCHECK_TEST_TREE excludes each tree that can have this bug";
  for (const std::string& version : trees) expect_found(plant->name, version);
}

// On the newest tree that can have the bug, and with no limit, so that the stopping rule is tested.
TEST_P(SlowDefaultCheck, Fails) {
  const auto* plant = std::ranges::find(kPlants, GetParam(), &Plant::name);
  const auto trees = trees_among(plant != kPlants.end() ? plant->only_in : "");
  if (trees.empty()) GTEST_SKIP();
  const Workspace workspace;
  const std::string kernel = " --kernel " + trees.back(), with_plant = " --plant " + GetParam();
  const Outcome outcome =
      workspace.jitcheck("check --fail-fast --seed 1 --json" + kernel + with_plant);
  ASSERT_EQ(outcome.status, 1) << outcome.output << outcome.errors;
  const Json findings = Json::parse(outcome.output).at("findings");
  const auto found = std::ranges::find_if(
      findings, [](const Json& finding) { return finding.at("new").get<bool>(); });
  ASSERT_NE(found, findings.end());
  if (found->at("case").is_null()) {
    EXPECT_EQ(plant, kPlants.end()) << "only a plant for the prover may have no case";
    return;
  }
  // The plant is the cause: the failure that the case records needs it.
  const std::string bisect = "run --bisect " + found->at("case").get<std::string>() + kernel;
  EXPECT_EQ(workspace.jitcheck(bisect + with_plant).status, 1) << *found;
  EXPECT_NE(workspace.jitcheck(bisect).status, 1) << *found;
}

TEST_P(SlowRewrite, IsHarmless) {
  for (const std::string& version : trees_among()) expect_harmless(GetParam(), version);
}

TEST_P(SlowRewrite, PassesACheck) {
  for (const std::string& version : trees_among()) {
    const Outcome outcome = Workspace().jitcheck(
        std::format("check --runs 4000 --seed 1 --kernel {} --plant {}", version,
                    shell_word(project_path("tests/rewrites/" + GetParam() + ".plant").string())));
    EXPECT_EQ(outcome.status, 0) << version << "\n" << outcome.output;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, SlowPlant, testing::ValuesIn(fuzzed_plants()), test_name);
INSTANTIATE_TEST_SUITE_P(Each, SlowDefaultCheck, testing::ValuesIn(plants_in("corpus/plants")),
                         test_name);
INSTANTIATE_TEST_SUITE_P(Each, SlowRewrite, testing::ValuesIn(plants_in("tests/rewrites")),
                         test_name);

}  // namespace
}  // namespace jitcheck::tests
