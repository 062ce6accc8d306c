#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "bpf/case/parser.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/isa/encoding.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "generators/mutate.hpp"
#include "kernel/source/locate.hpp"
#include "tests/harness/paths.hpp"
#include "tests/harness/property.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/triage.hpp"

namespace jitcheck::generators {

namespace {

bpf::Case case_of(const Recipe& recipe) {
  static const InstructionSet instructions({});
  return build_case(recipe, instructions);
}

}  // namespace

// How RapidCheck shows a counterexample.
std::ostream& operator<<(std::ostream& out, const Recipe& recipe) {
  return out << print_case(case_of(recipe));
}

namespace {

rc::Gen<Recipe> recipes() {
  return [](rc::Random source, int /*size*/) {
    Random random(source.next());
    return rc::shrinkable::shrinkRecur(generate(random), [](const Recipe& recipe) {
      return rc::seq::fromContainer(shrink(recipe));
    });
  };
}

using tests::any_random;
using tests::holds;

// The interpreter throws for a case that is not valid.
void require_valid(const Recipe& recipe) {
  const bpf::Case test_case = case_of(recipe);
  for (const bpf::Trace& trace : interpret(test_case, {}).traces)
    RC_ASSERT(trace.result.is_number());
  RC_ASSERT(bpf::TreeFeatures().reason_to_skip(test_case).value_or("").empty());
}

TEST(Recipes, GeneratedOnesAreValid) {
  EXPECT_TRUE(holds(3000, [] { require_valid(*recipes()); }));
}

TEST(Recipes, MutatedAndCrossedOnesAreValid) {
  EXPECT_TRUE(holds(500, [] {
    Recipe recipe = *recipes();
    const Recipe donor = *recipes();
    Random random = any_random();
    for (int round = 0; round < 10; ++round) {
      for (int count = 0; count < 4; ++count) mutate(recipe, random);
      require_valid(recipe);
      cross_over(recipe, donor, random);
      require_valid(recipe);
    }
  }));
}

TEST(Recipes, ShrunkOnesAreValid) {
  EXPECT_TRUE(holds(60, [] {
    const Recipe recipe = *recipes();
    for (const Recipe& smaller : shrink(recipe)) {
      RC_ASSERT(smaller != recipe && smaller.genes.size() <= recipe.genes.size());
      require_valid(smaller);
    }
  }));
}

TEST(Recipes, AnyBytesAreValid) {
  EXPECT_TRUE(holds(2000, [] {
    Random random = any_random();
    std::vector<std::uint8_t> bytes(random.below(kMaxRecipeBytes + 100));
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random.next());
    require_valid(from_bytes(bytes));
  }));
}

// Main tail-calls itself until the limit, if it can.
TEST(Recipes, ALongProgramInAChainOfTailCallsEnds) {
  const Gene main{.action = Action::new_program};
  const Gene again{.action = Action::tail_call, .variant = 0b0011'1000};
  const auto tail_calls_in = [](const Recipe& recipe) {
    return interpret(case_of(recipe), {}).traces[0].tail_calls;
  };
  const Settings large{.may_be_large = 1, .heeds_verifier = 1, .has_type = 1};
  EXPECT_GT(tail_calls_in({0, large, {main, again}}), 30U);
  for (Word value = 0; value < 8; ++value) {
    const Gene far{.action = Action::padding, .value = value};
    EXPECT_EQ(tail_calls_in({0, large, {main, far, again}}), 0U);
    // Without a type of program the padding is never run.
    EXPECT_GT(tail_calls_in({0, {.may_be_large = 1}, {main, far, again}}), 30U);
  }
  const Gene loop{.action = Action::loop, .variant = 1, .span = 250, .value = 3};
  const Gene may_goto{.action = Action::may_goto, .span = 251};
  Recipe looping{0, {.may_goto_turns = 7}, {main, may_goto, loop, loop}};
  looping.genes.insert(looping.genes.end(), 249, {.action = Action::helper_call});
  looping.genes.push_back(again);
  EXPECT_EQ(tail_calls_in(looping), 0U);
}

TEST(Recipes, ReachEveryFormThatLinuxHas) {
  std::set<const bpf::Form*> seen;
  Random random(1);
  for (int count = 0; count < 6000; ++count) {
    const bpf::Case test_case = case_of(generate(random));
    for_each_instruction(
        test_case, [&](const bpf::Instruction& each, bpf::Location) { seen.insert(each.form); });
  }
  for (const bpf::Form& form : bpf::all_forms())
    EXPECT_EQ(seen.contains(&form), form.needs_verifier() || bpf::TreeFeatures().has(form))
        << form.name;
}

TEST(Recipes, TheStoredSampleOpensWhole) {
  const std::string stored = read_file(tests::project_path("tests/samples/version-1.recipe"));
  const std::vector<std::uint8_t> bytes(stored.begin(), stored.end());
  const Recipe recipe = from_bytes(bytes);
  EXPECT_EQ(to_bytes(recipe), bytes);
  EXPECT_EQ(recipe.seed, 0x8525d10391374469U);
  EXPECT_TRUE(recipe.settings.without_lse && recipe.settings.far_images);
  ASSERT_EQ(recipe.genes.size(), 37U);
  EXPECT_EQ(recipe.genes.front(), (Gene{Action::new_program, 237, 9, 2, 174, 0, 0, 0xb56}));
  EXPECT_EQ(recipe.genes.back(), (Gene{Action::store, 88, 6, 6, 66, 0, 473, 0x80000000}));
  EXPECT_NO_THROW(interpret(case_of(recipe), {}));
}

TEST(RoundTrip, RecipeToBytesAndBack) {
  EXPECT_TRUE(holds(500, [] {
    const Recipe recipe = *recipes();
    RC_ASSERT(from_bytes(to_bytes(recipe)) == recipe);
  }));
}

TEST(RoundTrip, PrintAndParse) {
  EXPECT_TRUE(holds(500, [] {
    const bpf::Case test_case = case_of(*recipes());
    RC_ASSERT(bpf::parse_case(print_case(test_case)) == test_case);
  }));
}

TEST(RoundTrip, EncodeAndDecode) {
  EXPECT_TRUE(holds(500, [] {
    const bpf::Case test_case = case_of(*recipes());
    const auto distance = *rc::gen::arbitrary<std::int16_t>();
    for_each_instruction(test_case, [&](bpf::Instruction each, bpf::Location) {
      // These have no encoding before lowering gives them an address.
      if (each.form->is_wide() && each.kind() != bpf::Kind::load_imm64) return;
      // These share theirs with accesses through r11, and only a whole program tells them apart.
      if (each.form->moves_argument()) return;
      // And these with plain accesses and calls.
      if (each.form->needs_verifier()) return;
      each.target = 0;
      const bool has_target =
          each.form->names_instruction() || each.kind() == bpf::Kind::local_call;
      const bpf::Unlinked original{each, has_target ? distance : 0};
      std::vector<bpf::Slot> slots;
      encode(original, slots);
      const bpf::Unlinked decoded = decode(slots).value();
      RC_ASSERT(decoded.instruction == original.instruction &&
                decoded.distance == original.distance);
    });
  }));
}

void expect_jit_equals_interpreter(const std::string& version) {
  oracle::Oracle oracle{host::Build(tree::Sources(tree::locate_tree(version)))};
  std::vector<bpf::Case> baseline;
  for (const fs::path& file : files_below(tests::project_path("corpus/known"), {".case"}))
    baseline.push_back(bpf::read_case(file));
  const InstructionSet instructions(oracle.layout().features);
  triage::Triage triage(oracle, nullptr, baseline);
  EXPECT_TRUE(holds(3000, [&] {
    const bpf::Case test_case = build_case(*recipes(), instructions);
    RC_ASSERT(oracle.layout().features.reason_to_skip(test_case).value_or("").empty());
    const auto failure = examine(oracle, test_case);
    if (!failure) return;
    triage.add(test_case, *failure, false);
    if (std::ranges::any_of(triage.findings(), &triage::Finding::is_new))
      RC_FAIL(failure->divergence.message + "\n" + print_case(test_case));
  }));
}

TEST(JitEqualsInterpreter, OnLinux61) { expect_jit_equals_interpreter("6.1"); }
TEST(JitEqualsInterpreter, OnLinux612) { expect_jit_equals_interpreter("6.12"); }
TEST(JitEqualsInterpreter, OnLinux73) { expect_jit_equals_interpreter("7.3"); }

}  // namespace
}  // namespace jitcheck::generators
