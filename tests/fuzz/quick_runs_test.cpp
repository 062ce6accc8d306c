// The concrete engine beside Unicorn, and what the fuzzer keeps and steers to.
#include <gtest/gtest.h>

#include "fuzz/seen_features.hpp"
#include "fuzz/steering.hpp"
#include "generators/attachments.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "kernel/source/locate.hpp"
#include "oracle/compare/self_test.hpp"

namespace jitcheck::fuzz {
namespace {

class QuickRuns : public testing::Test {
 protected:
  static generators::Recipe direct_recipe(Random& random) {
    generators::Recipe recipe = generators::generate(random);
    recipe.settings.heeds_verifier = recipe.settings.may_be_large = 0;
    return recipe;
  }

  oracle::Oracle oracle_{host::Build(tree::Sources(tree::locate_tree("7.3")))};
  generators::InstructionSet instructions_{oracle_.layout().features,
                                           {.options = {bpf::kDefaultOptions}}};
};

TEST_F(QuickRuns, GiveTheVerdictOfUnicorn) {
  Random random(1);
  std::size_t failures = 0;
  for (int count = 0; count < 1500; ++count) {
    const bpf::Case each = build_case(
        count % 16 == 0 ? generators::generate_attachments(random) : generators::generate(random),
        instructions_);
    const auto quick = oracle_.check(oracle_.prepare_quickly(each));
    const auto judged = oracle_.check(oracle_.prepare(each));
    EXPECT_EQ(quick ? quick->message : "", judged ? judged->message : "");
    failures += judged ? 1 : 0;
  }
  EXPECT_GT(failures, 0U);  // of the known bugs
}

TEST_F(QuickRuns, ADisagreementIsAnErrorAndNoFinding) {
  const oracle::CompiledCase compiled = oracle_.prepare_quickly(oracle::self_test_case());
  const auto spoil_for_unicorn = [&] {
    oracle_.jit().memory().set_word(compiled.code.value().code_of({0, 0, 7}).start, arm64::kNop);
    return true;
  };
  EXPECT_THROW(oracle_.check(compiled, spoil_for_unicorn), ToolError);
}

TEST_F(QuickRuns, SteeringOffersRecipesThatReachTheRarestPartOfTheFocus) {
  const auto libraries = oracle_.jit().load(instructions_.machines.options);
  const auto places_in = [&](std::string_view function) {
    std::set<std::string> places;
    for (const host::CoveragePoint& point : libraries[0]->coverage()) {
      if (point.function == function && !point.is_dead)
        places.insert(host::place_of(point.file, point.line, point.columns.at(0), point.way));
    }
    return places;
  };
  Steering steering({places_in("emit_ll_sc_atomic"), places_in("build_prologue")}, libraries);
  Random random(1);
  for (int count = 0; count < 300; ++count) {
    const generators::Recipe recipe = direct_recipe(random);
    const bpf::Case each = build_case(recipe, instructions_);
    steering.begin();
    steering.end(to_bytes(recipe), !oracle_.check(oracle_.prepare_quickly(each)));
  }
  EXPECT_LT(steering.fewest_tests(), 75U);
  for (int count = 0; count < 20; ++count)
    EXPECT_FALSE(build_case(steering.pick(random).value(), instructions_).machine.lse);
}

constexpr auto kThisWorker = SeenFeatures::SeenBy::this_worker;
constexpr auto kAnyWorker = SeenFeatures::SeenBy::any_worker;

TEST(SeenFeatures, WhatOneWorkerHasKeptIsNewsToAnotherOnlyInItsOwnTable) {
  std::array<std::uint8_t, 8> table{};
  std::array<std::uint8_t, 4> first{}, second{};
  SeenFeatures one(table), other(table);
  for (SeenFeatures* each : {&one, &other}) {
    each->watch(first);
    each->watch(second);
  }
  second[1] = 1;
  one.add();
  EXPECT_FALSE(other.has_news(kAnyWorker));
  EXPECT_TRUE(other.has_news(kThisWorker));
  first[1] = 1;
  EXPECT_TRUE(other.has_news(kAnyWorker));
  EXPECT_THROW(one.watch(first), ToolError);
}

TEST(SeenFeatures, ACounterIsNewsOnlyOnceAndLibFuzzerSeesNoCount) {
  std::array<std::uint8_t, 11> counters{};
  SeenFeatures seen;
  seen.watch(counters);
  EXPECT_FALSE(seen.has_news(kAnyWorker));
  counters.back() = 4;
  EXPECT_TRUE(seen.has_news(kAnyWorker));
  seen.add();
  counters.back() = 200;
  EXPECT_FALSE(seen.has_news(kAnyWorker));
  counters.front() = 2;
  EXPECT_TRUE(seen.has_news(kAnyWorker));
  seen.flatten();
  EXPECT_EQ(counters, (std::array<std::uint8_t, 11>{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}));
}

}  // namespace
}  // namespace jitcheck::fuzz
