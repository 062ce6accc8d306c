// Generated cases, and jitcheck's own lowering, against each tree's real verifier.
#include <gtest/gtest.h>

#include "bpf/case/printer.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "kernel/source/locate.hpp"
#include "oracle/compare/drift.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/paths.hpp"

namespace jitcheck::tests {
namespace {

class RealVerifier : public testing::TestWithParam<std::string> {
 protected:
  static constexpr std::size_t kSample = 1000;

  void for_each_case(const std::function<void(const bpf::Case&)>& use) {
    const generators::InstructionSet instructions(oracle_.layout().features,
                                                  {.options = {bpf::kDefaultOptions}});
    Random random(1);
    for (std::size_t made = 0; made < kSample;) {
      const bpf::Case test_case = build_case(generators::generate(random), instructions);
      if (test_case.machine.way != bpf::Way::verifier) continue;
      use(test_case);
      ++made;
    }
  }

  oracle::Oracle oracle_{host::Build(tree::Sources(tree::locate_tree(GetParam())))};
};

TEST_P(RealVerifier, AcceptsTheCasesThatAreMeantForIt) {
  std::size_t accepted = 0;
  for_each_case([&](const bpf::Case& test_case) {
    accepted += oracle_.ask_verifier(test_case, false).accepts == true ? 1 : 0;
  });
  EXPECT_GE(accepted, kSample * 95 / 100);
}

TEST_P(RealVerifier, LowersAsTheDirectWayDoes) {
  std::size_t compared = 0;
  for_each_case([&](const bpf::Case& test_case) {
    const auto different =
        test_case.needs_verifier() ? std::nullopt : lowered_differently(test_case, oracle_);
    if (!different) return;
    ++compared;
    for (const bpf::Location at : *different)
      ADD_FAILURE() << describe(test_case, at) << "\n" << print_case(test_case);
  });
  EXPECT_GE(compared, kSample / 5);
}

INSTANTIATE_TEST_SUITE_P(Each, RealVerifier, testing::ValuesIn(trees_among()), test_name);

}  // namespace
}  // namespace jitcheck::tests
