#include "triage/reproduce/call_plan.hpp"

#include <algorithm>

#include "bpf/case/context.hpp"
#include "triage/reproduce/concretize.hpp"

namespace jitcheck::reproducers {
namespace {

using StepType = bpf::AttachmentStep::Type;

bool may_sleep_in(const bpf::Attachments& attachments, std::uint32_t reporter) {
  return reporter == bpf::kOriginal ? !attachments.targets_bpf()
                                    : attachments.links[reporter].is_sleepable;
}

}  // namespace

bpf::Case with_real_steps(bpf::Case test_case) {
  bpf::Attachments& all = test_case.attachments.value();
  if (all.signature.uses_arena())
    throw Inexpressible("a module cannot find the arena that its arguments would point into");
  std::vector<bpf::AttachmentStep> steps;
  bool is_paused = false;
  for (bpf::AttachmentStep step : all.steps) {
    step.skipped.clear();
    if (step.pause && !may_sleep_in(all, *step.pause)) step.pause.reset();
    if (step.type == StepType::call) is_paused = step.pause.has_value();
    if (step.type != StepType::overflow && (step.type != StepType::resume || is_paused))
      steps.push_back(step);
  }
  all.steps = std::move(steps);
  const bool can_call = all.target != bpf::Attachments::Target::struct_ops ||
                        !attached_before(all, all.steps.size()).empty();
  if (can_call && all.steps.size() < bpf::kMaxAttachmentSteps &&
      !std::ranges::contains(all.steps, StepType::call, &bpf::AttachmentStep::type))
    all.steps.push_back({StepType::call});
  test_case.machine = real_part_of(test_case.machine);
  return test_case;
}

std::vector<std::uint32_t> attached_before(const bpf::Attachments& attachments, std::size_t step) {
  std::vector<std::uint32_t> attached;
  for (const bpf::AttachmentStep& each : std::span(attachments.steps).first(step)) {
    if (each.type == StepType::attach) attached.push_back(each.link);
    if (each.type == StepType::detach) std::erase(attached, each.link);
  }
  return attached;
}

CallPlan plan_call(const bpf::Case& test_case, const bpf::AttachmentStep& call,
                   const oracle::RunOrder& order, const bpf::TreeFeatures& features) {
  using Seen = loader::Record::Seen;
  const bpf::Attachments& all = test_case.attachments.value();
  CallPlan plan;
  oracle::CallValues values(all, test_case.machine, call, plan.record, 0, features.tail_call_limit);
  if (all.signature.result->kind == bpf::ValueType::Kind::boolean) plan.record.result[0] &= 1;
  plan.request = {.pauses = call.pause ? 1U : 0U,
                  .pause_in = call.pause.value_or(0),
                  .arguments = plan.record.passed,
                  .result = plan.record.result};
  for (std::uint32_t link = 0; link < all.links.size(); ++link)
    plan.request.answers[link] = values.answer_for(link);
  for (const std::uint32_t reporter : order) {
    auto& words =
        plan.entries.emplace_back(ExpectedEntry{reporter, oracle::name_of_reporter(all, reporter)})
            .words;
    values.only_list(words);
    values.on_report(reporter);
    // The module knows only where its own functions are.
    std::erase_if(words, [&](const oracle::Expectation& each) {
      return all.targets_bpf() && each.field == offsetof(Seen, address);
    });
    if (reporter < bpf::kOriginal && !all.links[reporter].replaces())
      words.push_back({offsetof(Seen, cookie), all.links[reporter].cookie, ~Word{0}, "its cookie"});
  }
  auto& words = plan.entries.emplace_back(ExpectedEntry{kCallingFunction, "the caller"}).words;
  values.only_list(words);
  if (all.target != bpf::Attachments::Target::subprogram) values.check_result();
  words.resize(3);  // two for the result, and the address of the target
  return plan;
}

ModuleRequest traced_call(const bpf::Case& test_case) {
  const auto fields = context_fields(bpf::ProgramType::fexit);
  ModuleRequest request;
  for (unsigned index = 0; index < bpf::kTracedArguments; ++index)
    request.arguments[index] = initial_field(fields[index], test_case.inputs[0]);
  request.result[0] = initial_field(fields.back(), test_case.inputs[0]);
  return request;
}

}  // namespace jitcheck::reproducers
