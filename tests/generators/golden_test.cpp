// A stored recipe must build the same case in every release, and with every compiler. The digests
// are those of release 0.2.0.
#include <gtest/gtest.h>

#include "bpf/case/printer.hpp"
#include "generators/build.hpp"
#include "generators/far_jumps.hpp"
#include "generators/generate.hpp"
#include "generators/mutate.hpp"
#include "generators/sweeps.hpp"
#include "generators/vary.hpp"
#include "support/digest.hpp"

namespace jitcheck::generators {
namespace {

// Digests the cases that `make_case` returns for the seeds below `seed_count`.
std::string digest_cases(std::uint64_t seed_count, const auto& make_case) {
  std::string digests;
  for (std::uint64_t seed = 0; seed < seed_count; ++seed) {
    Random random(seed);
    digests += digest(print_case(make_case(random)));
  }
  return digest(digests);
}

std::string digest_sweep(const std::vector<bpf::Case>& cases) {
  auto next = cases.begin();
  return digest_cases(cases.size(), [&](Random&) { return *next++; });
}

class GoldenCases : public testing::Test {
 protected:
  InstructionSet instructions_{{}};
};

TEST_F(GoldenCases, GeneratedRecipesAreUnchanged) {
  EXPECT_EQ(
      digest_cases(20'000,
                   [&](Random& random) { return build_case(generate(random), instructions_); }),
      "14bcc0d07b8624704643d60525cfd734");
  EXPECT_EQ(
      digest_cases(
          2000, [&](Random& random) { return build_case(generate_small(random), instructions_); }),
      "76cae00db1451f1ad546053da9210b26");
}

TEST_F(GoldenCases, MutatedRecipesAreUnchanged) {
  const auto make_mutant = [&](Random& random) {
    Recipe recipe = generate(random);
    const Recipe donor = generate(random);
    for (int count = 0; count < 8; ++count) mutate(recipe, random);
    cross_over(recipe, donor, random);
    return build_case(recipe, instructions_);
  };
  EXPECT_EQ(digest_cases(10'000, make_mutant), "263a997b9877a565d03f7ca69aa4681d");
}

TEST_F(GoldenCases, VariantsAreUnchanged) {
  const auto make_variant = [&](Random& random) {
    Recipe recipe = generate_small(random);
    bpf::Case seed = build_case(recipe, instructions_);
    return seed.attachments ? seed : vary(std::move(seed), random, instructions_);
  };
  EXPECT_EQ(digest_cases(2000, make_variant), "7ded888aa637cb367aa383277baa5779");
}

TEST_F(GoldenCases, SweepsAreUnchanged) {
  EXPECT_EQ(digest_sweep(signature_sweep()), "17544556d37dcd8ef5066a7e08eb0245");
  EXPECT_EQ(digest_sweep(lifetime_sweep({})), "3af81f4e00d9874431e4ab871eecc217");
  EXPECT_EQ(digest_sweep(far_jumps({})), "07158c7ed6c01772a491656312dccc26");
}

}  // namespace
}  // namespace jitcheck::generators
