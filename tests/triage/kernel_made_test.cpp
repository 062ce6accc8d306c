// The tree's verifier must make each form that a reproducer cannot have.
#include "triage/reproduce/kernel_made.hpp"

#include <gtest/gtest.h>

#include "bpf/case/parser.hpp"
#include "bpf/reference/verifier/form_rules.hpp"
#include "kernel/source/locate.hpp"
#include "tests/harness/paths.hpp"
#include "triage/reproduce/reproducer.hpp"

namespace jitcheck::tests {
namespace {

class VerifierSources : public testing::Test {
 protected:
  // The first function of the case's last source, as the JIT gets it.
  host::VerifiedProgram::Function compiled_for(const std::string& name) {
    const bpf::Case given = bpf::read_case(project_path("tests/triage/cases/" + name + ".case"));
    EXPECT_TRUE(kernel_made_part(given));
    const bpf::Case source = reproducers::verifier_sources_of(given, features_).back();
    EXPECT_FALSE(kernel_made_part(source));
    const bpf::Case fitted = reproducers::fit_kernel(source, features_);
    const oracle::CompiledCase compiled = oracle_.prepare(fitted);
    auto function = compiled.rewritten.value().verification.programs.at(0).functions.at(0);
    EXPECT_FALSE(oracle_.check(compiled)) << name;
    return function;
  }

  bool makes(const std::string& name, const char* form) {
    const bpf::Slot expected = features_.numbering.slot_for(bpf::form_named(form));
    return std::ranges::any_of(compiled_for(name).slots, [&](const bpf::Slot& each) {
      return each.opcode == expected.opcode && (expected.off == 0 || each.off == expected.off);
    });
  }

  oracle::Oracle oracle_{host::Build(tree::Sources(tree::locate_tree("7.3")))};
  const bpf::TreeFeatures& features_ = oracle_.layout().features;
};

TEST_F(VerifierSources, TheVerifierMakesEachFormAgain) {
  EXPECT_TRUE(makes("probed-loads", "probe_ldxw"));
  EXPECT_TRUE(makes("barrier", "nospec"));
  EXPECT_TRUE(makes("per-cpu-address", "cast_percpu"));
  EXPECT_FALSE(makes("auxiliary-register", "nospec"));
  EXPECT_NE(compiled_for("private-stack").image.private_stack.size, 0U);
  EXPECT_TRUE(
      std::ranges::any_of(compiled_for("auxiliary-register").slots,
                          [](const bpf::Slot& each) { return each.dst > bpf::kFramePointer; }));
}

TEST(VerifierSource, OfProbedLoadsHasTheSameResult) {
  const bpf::Case given = bpf::read_case(project_path("tests/triage/cases/probed-loads.case"));
  EXPECT_EQ(reproducers::portable_result(reproducers::verifier_sources_of(given, {}).at(0), {}),
            0x08070605U + 5);
}

TEST(Expectations, AResultThatDependsOnAnAddressOrOnTheTimerHasNone) {
  const auto result_of = [](const std::string& text) {
    return reproducers::portable_result(bpf::parse_case(text), {});
  };
  const std::string loop =
      "-- machine\nmay-goto-turns: 3\n-- program main\nr0 = 0\nagain:\nmay_goto exit\n";
  EXPECT_EQ(result_of(loop + "r0 = 7\ngoto again\nexit\n"), 7U);
  EXPECT_EQ(result_of(loop + "r0 += 7\ngoto again\nexit\n"), std::nullopt);
  const std::string leak = "if r0 == 0 goto exit\nr0 = map[mem][0]+0\nr0 >>= 3\nexit\n";
  EXPECT_EQ(result_of("-- program main\nr0 = 0\n" + leak), 0U);
  EXPECT_EQ(result_of("-- program main\nr0 = 1\n" + leak), std::nullopt);
}

}  // namespace
}  // namespace jitcheck::tests
