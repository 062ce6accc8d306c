// Checks jitcheck itself against real kernels: the generators, the reference and the hosting.
#include <gtest/gtest.h>

#include <print>

#include "bpf/case/parser.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/reference/verifier/forecast.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "kernel/guest/kernel_image.hpp"
#include "kernel/source/locate.hpp"
#include "support/format.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/paths.hpp"
#include "tests/kernel/guest/same_code.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/reproduce/concretize.hpp"
#include "triage/reproduce/confirm/comparison.hpp"
#include "triage/triage.hpp"

namespace jitcheck::tests {
namespace {

constexpr std::size_t kCases = 10'000;
constexpr std::size_t kCodeSample = 200;  // on each machine, as the console is slow

bool has_stack_and_call(const bpf::Case& test_case) {
  const bpf::Trace trace = interpret(test_case, {}).traces[0];
  const auto has = [&](auto test) { return std::ranges::any_of(trace.events, test); };
  return has([](const bpf::Event& each) { return each.address.is_in_frame(); }) &&
         has([](const bpf::Event& each) {
           return each.type == bpf::Event::Type::call || each.type == bpf::Event::Type::tail_call;
         });
}

class SlowAgreement : public testing::TestWithParam<std::string> {
 protected:
  SlowAgreement() {
    for (const fs::path& file : files_below(project_path("corpus/known"), {".case"}))
      baseline_.push_back(bpf::read_case(file));
  }

  // Half of them use the stack, and call a subprogram or tail-call, as they run.
  void generate() {
    const generators::InstructionSet instructions(features_, {.options = {bpf::kDefaultOptions}});
    Random random(1);
    for (std::size_t made = 0, plain = 0; made < kCases;) {
      generators::Recipe recipe = generators::generate(random);
      recipe.settings.has_type = recipe.settings.unprivileged = 0;
      if (!recipe.settings.heeds_verifier) continue;
      const bpf::Case test_case = build_case(recipe, instructions);
      if (!has_stack_and_call(test_case) && ++plain > kCases / 2) continue;
      ++made;
      try {
        const bpf::Case for_kernel = reproducers::fit_kernel(
            reproducers::concretize(test_case, 0, reproducers::kGetNumaNodeId, features_),
            features_);

        by_machine_[join(print_machine(for_kernel.machine), ", ")].push_back(for_kernel);
      } catch (const reproducers::Inexpressible& reason) {
        ++tally_[std::format("not loaded: {:.60}", reason.what())];
      }
    }
  }

  void run(std::span<const bpf::Case> cases, bool compares_code) {
    std::vector<loader::Loadable> loadables;
    for (const bpf::Case& test_case : cases)
      loadables.emplace_back(loader::link(test_case)).is_run =
          oracle_.result_of(test_case, 32) != oracle::Oracle::Result::none;
    if (cases.empty()) return;
    const auto runs = guest::run_cases({kernel_, cases[0].machine, Seconds(1800)}, loadables,
                                       {.code = compares_code});
    for (std::size_t index = 0; index < runs.size(); ++index)
      oracle(cases[index], runs[index], loadables[index].is_run);
  }

  void oracle(const bpf::Case& test_case, const guest::GuestResult& run, bool was_run) {
    const bpf::Forecast forecast = forecast_verifier(test_case);
    if (run.end == guest::GuestResult::End::rejected) {
      std::string reason(split_lines(run.log).at(0));
      std::erase_if(reason, [](char letter) { return letter >= '0' && letter <= '9'; });
      ++tally_[std::format("rejected{}: {}", forecast.rejection ? ", as forecast" : "", reason)];
      return;
    }
    ++tally_["accepted"];
    ASSERT_EQ(run.end, guest::GuestResult::End::finished) << run.log << print_case(test_case);
    if (forecast.rejection)
      ++tally_["accepted, against the forecast: " + forecast.rejection->reason];
    ASSERT_FALSE(forecast.leak) << print_case(test_case);
    if (const auto difference =
            was_run ? difference_in(run, test_case,
                                    reproducers::expectations_of(test_case, features_).value())
                    : "it would kill the kernel") {
      const auto failure = examine(oracle_, test_case);
      ASSERT_TRUE(failure) << *difference << "\n" << print_case(test_case);
      const triage::Finding finding =
          triage::Triage(oracle_, nullptr, baseline_).classify(test_case, *failure);
      EXPECT_FALSE(finding.is_new()) << print_case(test_case);
      ++tally_[std::format("{}, by the bug that {} fixes",
                           was_run ? "wrong there and here" : "not run",
                           finding.test_case.fixed_by)];
    }
    // bpf(2) shows an access to an arena as a plain one.
    for (std::size_t index = 0; index < run.programs.size(); ++index) {
      if (test_case.uses_arena(test_case.programs[index])) continue;
      EXPECT_EQ(code_difference(run.programs[index], test_case.machine, oracle_.jit()).value_or(""),
                "")
          << print_case(test_case);
      ++tally_["programs with the same code"];
    }
  }

  tree::Sources sources_{tree::locate_tree(GetParam())};
  oracle::Oracle oracle_{host::Build(sources_)};
  const bpf::TreeFeatures& features_ = oracle_.layout().features;
  fs::path kernel_ = guest::build_kernel(sources_, {});
  std::vector<bpf::Case> baseline_;
  std::map<std::string, std::vector<bpf::Case>> by_machine_;
  std::map<std::string, std::size_t> tally_;
};

TEST_P(SlowAgreement, GeneratedCasesLoadRunAndCompileAsHere) {
  generate();
  for (const auto& [machine, cases] : by_machine_) {
    // Blinding's constants are random.
    const std::size_t sample = cases[0].machine.blinding ? 0 : std::min(kCodeSample, cases.size());
    run(std::span(cases).first(sample), true);
    run(std::span(cases).subspan(sample), false);
  }
  for (const auto& [what, count] : tally_) std::print("{:>6} {}\n", count, what);
  EXPECT_GE(tally_["accepted"], kCases * 95 / 100);
  EXPECT_GE(tally_["programs with the same code"], kCodeSample);
}

INSTANTIATE_TEST_SUITE_P(Each, SlowAgreement, testing::Values("6.1", "6.12"), test_name);

}  // namespace
}  // namespace jitcheck::tests
