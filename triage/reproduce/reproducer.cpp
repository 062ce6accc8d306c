#include "triage/reproduce/reproducer.hpp"

#include "bpf/case/editing.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/reference/verifier/forecast.hpp"
#include "bpf/reference/verifier/form_rules.hpp"
#include "bpf/reference/verifier/mend.hpp"
#include "support/format.hpp"
#include "support/text.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/reproduce/call_plan.hpp"
#include "triage/reproduce/kernel_made.hpp"
#include "triage/reproduce/observable.hpp"

namespace jitcheck::reproducers {
namespace {

bool blames_branch(const bpf::Case& test_case, const std::optional<oracle::Failure>& failure) {
  return failure && failure->culprit &&
         instruction_at(test_case, *failure->culprit).kind() == bpf::Kind::branch;
}

using Result = oracle::Oracle::Result;
using Evidence = oracle::Divergence::Evidence;

// Nothing if the format cannot express the variant, or it has no one right result.
std::optional<Result> result_in(const Format& format, const bpf::Case& variant,
                                oracle::Oracle& oracle) {
  try {
    bpf::Case fitted = format.fit(variant, oracle.layout().features);
    // The verifier may remove the very instruction that is wrong.
    if (format.meets_verifier) fitted.machine.way = bpf::Way::verifier;
    const auto expected = expectations_of(fitted, oracle.layout().features);
    if (!expected || !expected->result) return std::nullopt;
    // These tests compare more than a result.
    if (format.has_module && (needs_module(fitted) || expected->fault_report)) {
      const auto divergence = oracle.check(oracle.prepare(fitted));
      const bool is_reported =
          divergence && (needs_module(fitted) || divergence->evidence == Evidence::fault_report);
      if (is_reported && divergence->kind == FindingKind::mismatch) return Result::wrong;
    }
    return oracle.result_of(fitted, format.result_bits);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// Stores stay, as without them a test may depend on what the stack held before.
void trim(bpf::Case& observable, const Format& format, oracle::Oracle& oracle) {
  constexpr std::size_t kMostSlots = 300;
  if (observable.slot_count() > kMostSlots || forecast_verifier(observable).rejection) return;
  for_each_function(observable, [&](const bpf::Function& function, bpf::Location at) {
    for (std::size_t index = function.code.size(); index-- > 0;) {
      if (function.code[index].kind() != bpf::Kind::alu &&
          function.code[index].kind() != bpf::Kind::load)
        continue;
      bpf::Case shorter = observable;
      bpf::Function& edited = shorter.programs[at.program].functions[at.function];
      erase_instructions(edited, index, 1);
      if (result_in(format, shorter, oracle) == Result::wrong &&
          !forecast_verifier(shorter).rejection)
        observable.programs[at.program].functions[at.function] = edited;
    }
  });
}

std::vector<std::string> warnings_for(const bpf::Case& fitted, const Format& format,
                                      bool hides_failure, oracle::Oracle& oracle) {
  std::vector<std::string> warnings;
  if (hides_failure)
    warnings.emplace_back("No result shows this fault, so the test may pass in spite of it.");
  const oracle::VerifierAnswer answer =
      format.meets_verifier ? oracle.ask_verifier(fitted) : oracle::VerifierAnswer{};
  if (answer.accepts == false)
    warnings.push_back(std::format("This tree's verifier rejects it: {}.", answer.remark));
  return warnings;
}

// The first that fails too, if the case does.
bpf::Case verifier_source_of(const bpf::Case& concrete, bool fails, oracle::Oracle& oracle) {
  const std::vector<bpf::Case> sources = verifier_sources_of(concrete, oracle.layout().features);
  const auto failing = std::ranges::find_if(
      sources, [&](const bpf::Case& each) { return fails && oracle.check(oracle.prepare(each)); });
  return failing != sources.end() ? *failing : sources[0];
}

struct Choice {
  bpf::Case fitted;
  std::optional<oracle::Failure> failure;  // of the case as it was given
  bool shows_failure = false;
};

Choice choose_variant(const bpf::Case& test_case, const Format& format, oracle::Oracle& oracle) {
  const bpf::TreeFeatures& features = oracle.layout().features;
  Variants variants = variants_of(test_case, format, oracle);
  // If the format cannot express the unchanged case, that is the error to report.
  Choice choice{format.fit(variants.cases.front(), features), variants.failure};
  const bpf::Case concrete = variants.cases.front();
  if (!variants.first_is_reliable) std::ranges::rotate(variants.cases, variants.cases.begin() + 1);
  for (bpf::Case& variant : variants.cases) {
    const auto outcome = result_in(format, variant, oracle);
    choice.shows_failure = outcome && outcome != Result::right;
    // On a tree that is already fixed, nothing tells the variants apart.
    if (variants.failure ? !choice.shows_failure : !outcome) continue;
    // A sum in memory is also there for what only a real verifier or a long run would do.
    if (choice.shows_failure && variant != concrete &&
        variant.regions.size() == concrete.regions.size())
      trim(variant, format, oracle);
    choice.fitted = format.fit(variant, features);
    break;
  }
  return choice;
}

// A test can neither choose where images lie, nor make a call between two writes of a patch.
Choice choose_steps(const bpf::Case& test_case, const Format& format, oracle::Oracle& oracle) {
  if (!format.has_module) throw Inexpressible("it has attachments: try --as selftest");
  Choice choice{with_real_steps(test_case), examine(oracle, test_case)};
  bpf::Attachments& attachments = choice.fitted.attachments.value();
  for (bpf::Link& link : attachments.links) link.is_far = false;
  for (bpf::AttachmentStep& step : attachments.steps) step.is_far = false;
  const auto left = oracle.check(oracle.prepare(choice.fitted));
  choice.shows_failure = left && left->evidence == Evidence::run;
  return choice;
}

}  // namespace

Variants variants_of(const bpf::Case& test_case, const Format& format, oracle::Oracle& oracle) {
  const bpf::TreeFeatures& features = oracle.layout().features;
  Variants variants{examine(oracle, test_case)};
  bpf::Case concrete = concretize(
      test_case, variants.failure ? variants.failure->divergence.input : 0, format.stand_in,
      features, format.meets_verifier ? Route::through_verifier : Route::to_jit);
  if (format.meets_verifier) {
    const bool is_of_verifier =
        variants.failure && variants.failure->divergence.is_through_verifier;
    concrete.machine.way = is_of_verifier ? bpf::Way::verifier : bpf::Way::both;
    if (kernel_made_part(concrete))
      concrete = verifier_source_of(concrete, variants.failure.has_value(), oracle);
  }
  // What the verifier would reject is left for it to reject.
  if (const bpf::Forecast forecast = forecast_verifier(concrete);
      forecast.rejection ? !format.meets_verifier : forecast.leak.has_value()) {
    concrete = mend_keeping(concrete, features, [&](const bpf::Case& mended) {
                 return !variants.failure || oracle.check(oracle.prepare(mended));
               }).value_or(concrete);
  }
  const auto& failure = variants.failure_of_first = examine(oracle, concrete);
  variants.cases = make_observable(concrete, failure, features);
  using Symptom = oracle::Divergence::Symptom;
  // A variant that keeps its sum in memory is needed to stop the verifier from removing a branch,
  // or to end a runaway chain of tail calls.
  const bool may_run_on =
      !concrete.arrays.empty() &&
      (failure ? failure->divergence.symptom == Symptom::control
               : oracle::signature_has_symptom(test_case.fails, Symptom::control));
  const bool needs_memory =
      format.meets_verifier && (may_run_on || blames_branch(concrete, failure));
  std::erase_if(variants.cases, [&](const bpf::Case& each) {
    return needs_memory && each.regions.size() == concrete.regions.size();
  });
  // What lies at a wrong address is not the same in a kernel.
  variants.first_is_reliable =
      !needs_memory &&
      (failure ? failure->divergence.symptom != Symptom::address : test_case.fails.empty());
  variants.cases.insert(variants.cases.begin(), std::move(concrete));
  return variants;
}

Export export_case(const bpf::Case& test_case, const Format& format, oracle::Oracle& oracle) {
  const bpf::TreeFeatures& features = oracle.layout().features;
  auto [chosen, failure, shows_failure] = test_case.attachments
                                              ? choose_steps(test_case, format, oracle)
                                              : choose_variant(test_case, format, oracle);
  const auto result = test_case.attachments ? 0 : portable_result(chosen, features);
  if (!result)
    throw Inexpressible("its result is undefined, or depends on an address or on may_goto's count");
  Export made{.shows_failure = shows_failure,
              .warnings = warnings_for(chosen, format, failure && !shows_failure, oracle)};
  if (!failure && !test_case.fails.empty())
    made.warnings.emplace_back(
        "The case does not fail on this tree, so the test was not seen to show its fault.");
  std::vector<std::string> remarks{"Made by jitcheck, to test the arm64 BPF JIT."};
  if (failure) remarks.push_back("It found: " + failure->divergence.message);
  bpf::Machine needed = test_case.machine;
  needed.blinding |= chosen.machine.blinding;
  if (const auto machine = print_machine(needed); !machine.empty())
    remarks.push_back(std::format("It needs this machine: {}", join(machine, ", ")));
  remarks.append_range(made.warnings);
  for (std::string& remark : remarks)
    std::ranges::replace_if(
        remark, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, ' ');
  made.text = format.print({std::move(chosen), zero_extend(*result, format.result_bits),
                            std::move(remarks), features, oracle.jit().build().sources()});
  return made;
}

std::string c_comment(const std::vector<std::string>& lines, std::string_view indent) {
  std::string text = std::format("{}/*\n", indent);
  for (const std::string& line : lines)
    text +=
        std::format("{} * {}\n", indent, replace_all(replace_all(line, "*/", "* /"), "/*", "/ *"));
  return text + std::format("{} */\n", indent);
}

std::string c_bytes(const bpf::Bytes& bytes) {
  constexpr std::size_t kPerLine = 8;
  std::size_t size = bytes.size();
  while (size > 1 && bytes[size - 1] == 0) --size;
  std::string text;
  for (std::size_t at = 0; at < size; at += kPerLine)
    text += std::format(
        "\t{},\n",
        join<"{:#04x}">(std::span(bytes).subspan(at, std::min(kPerLine, size - at)), ", "));
  return text;
}

}  // namespace jitcheck::reproducers
