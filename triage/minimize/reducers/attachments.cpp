// Fewer links and steps, plainer options, and a shorter signature.
#include "triage/minimize/minimizer.hpp"

namespace jitcheck::triage {
namespace {

using bpf::Attachments;

const Attachments& best_of(const Reduction& reduction) {
  return reduction.best().attachments.value();
}

bool attempt_on(Reduction& reduction, const std::function<void(Attachments&)>& change) {
  return reduction.attempt([&](bpf::Case& test_case) {
    change(test_case.attachments.value());
    if (test_case.attachments.value().steps.empty()) test_case = reduction.best();
  });
}

// A call that no longer pauses loses its `resume`.
void drop_pause(Attachments& all, std::size_t call) {
  if (!std::exchange(all.steps[call].pause, std::nullopt)) return;
  const auto later = std::span(all.steps).subspan(call);
  const auto resume =
      std::ranges::find(later, bpf::AttachmentStep::Type::resume, &bpf::AttachmentStep::type);
  all.steps.erase(all.steps.begin() + as_signed(call) + (resume - later.begin()));
}

void reduce_step(Reduction& reduction, std::size_t index) {
  const bool is_gone = attempt_on(reduction, [&](Attachments& all) {
    drop_pause(all, index);
    all.steps.erase(all.steps.begin() + as_signed(index));
  });
  if (is_gone) return;
  attempt_on(reduction, [&](Attachments& all) { drop_pause(all, index); });
  attempt_on(reduction, [&](Attachments& all) { all.steps[index].is_far = false; });
  attempt_on(reduction, [&](Attachments& all) { all.steps[index].seed = 0; });
  attempt_on(reduction, [&](Attachments& all) { all.steps[index].skipped.clear(); });
  attempt_on(reduction, [&](Attachments& all) { all.steps[index].overriding.clear(); });
}

void reduce_link(Reduction& reduction, std::uint32_t index) {
  if (attempt_on(reduction, [&](Attachments& all) { all.erase_link(index); })) return;
  for (const auto& option : bpf::Link::kOptions)
    attempt_on(reduction, [&](Attachments& all) { all.links[index].*option.second = false; });
  attempt_on(reduction, [&](Attachments& all) { all.links[index].cookie = 0; });
  attempt_on(reduction, [&](Attachments& all) { all.links[index].kind = bpf::Link::Kind::fentry; });
}

auto complexity_of(const bpf::Signature& signature) {
  const bpf::ValueType* plain = bpf::value_type("u64");
  return std::tuple(signature.words(),
                    signature.arguments.size() - std::ranges::count(signature.arguments, plain),
                    signature.result != plain);
}

void reduce_target(Reduction& reduction) {
  attempt_on(reduction, [](Attachments& all) { all.has_tail_calls = false; });
  const bool is_operation = best_of(reduction).target == Attachments::Target::struct_ops;
  std::multimap<decltype(complexity_of({})), const bpf::Signature*> simpler;
  for (const bpf::Signature& each :
       is_operation ? bpf::operation_signatures() : bpf::function_signatures()) {
    if (complexity_of(each) < complexity_of(best_of(reduction).signature))
      simpler.emplace(complexity_of(each), &each);
  }
  for (const auto& each : simpler) {
    if (attempt_on(reduction, [&](Attachments& all) { all.signature = *each.second; })) break;
  }
  if (!is_operation)
    attempt_on(reduction, [](Attachments& all) { all.target = Attachments::Target::function; });
}

}  // namespace

void reduce_attachments(Reduction& reduction) {
  reduce_machine(reduction);
  for (auto link = static_cast<std::uint32_t>(best_of(reduction).links.size()); link-- > 0;)
    reduce_link(reduction, link);
  for (std::size_t step = best_of(reduction).steps.size(); step-- > 0;) {
    if (step < best_of(reduction).steps.size()) reduce_step(reduction, step);
  }
  reduce_target(reduction);
}

}  // namespace jitcheck::triage
