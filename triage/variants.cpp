#include "triage/variants.hpp"

#include <algorithm>
#include <set>

#include "triage/blame/diagnose.hpp"

namespace jitcheck::triage {
namespace {

constexpr std::size_t kLargestCase = 1000;  // in slots

// If this many operations fail on the same operands, they share one bug even if they share no line.
constexpr std::size_t kTellingOperations = 3;

bool takes_same_operands(const bpf::Form& one, const bpf::Form& other) {
  return one.kind == other.kind && one.has_src == other.has_src && one.has_imm == other.has_imm &&
         one.has_dst == other.has_dst;
}

std::optional<FailingCase> try_form(const FailingCase& given, const bpf::Form& form,
                                    oracle::Oracle& oracle) {
  const bpf::Location at = *given.failure.culprit;
  bpf::Case test_case = given.test_case;
  bpf::Instruction& instruction =
      test_case.programs[at.program].functions[at.function].code[at.index];
  if (&form == instruction.form) return given;
  // A cmpxchg has its result in r0, and the other atomics in their source.
  if (instruction.form->op == bpf::Op::cmpxchg) instruction.src = 0;
  instruction.form = &form;
  try {
    auto failure = examine(oracle, test_case, bpf::kMaxSteps / 100);
    const bool is_alike =
        failure && failure->culprit == at && failure->cause.has_same_effect(given.failure.cause);
    if (is_alike) return FailingCase{std::move(test_case), std::move(*failure)};
  } catch (const bpf::InvalidCase&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

std::vector<FailingCase> find_variants(const FailingCase& given, oracle::Oracle& oracle) {
  if (!given.failure.culprit || given.test_case.slot_count() > kLargestCase) return {given};
  const bpf::Form& original = *instruction_at(given.test_case, *given.failure.culprit).form;
  if (!original.accesses_memory() && original.kind != bpf::Kind::alu &&
      original.kind != bpf::Kind::branch)
    return {given};
  const auto operation_of = [](const FailingCase& each) {
    const bpf::Form& form = *instruction_at(each.test_case, *each.failure.culprit).form;
    return std::tuple(form.op, form.fetches, form.ordered, form.space);
  };
  std::vector<FailingCase> variants;
  std::set<bpf::Op> operations;
  for (const bpf::Form& form : bpf::all_forms()) {
    auto relative =
        takes_same_operands(form, original) ? try_form(given, form, oracle) : std::nullopt;
    if (!relative) continue;
    operations.insert(form.op);
    variants.push_back(std::move(*relative));
  }
  std::erase_if(variants, [&](const FailingCase& each) {
    const bool shares_line = std::ranges::any_of(each.failure.cause.sites, [&](const Site& site) {
      return site.line != 0 && given.failure.cause.sites.contains(site);
    });
    return operations.size() < kTellingOperations && operation_of(each) != operation_of(given) &&
           !shares_line;
  });
  return variants;
}

}  // namespace jitcheck::triage
