#include "check/proofs.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>

#include "reports/journal/summary.hpp"
#include "support/base_builder.hpp"
#include "support/digest.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/progress.hpp"
#include "triage/blame/diagnose.hpp"

namespace jitcheck::check {
namespace {

bool matches(const std::string& glob, const solver::Rule& rule) {
  return fnmatch(glob.c_str(), rule.name.c_str(), 0) == 0;
}

}  // namespace

solver::ProofLimits limits_for(const Options& options) {
  if (!options.smt2.empty()) make_directory(options.smt2);
  return {options.timeout.value_or(solver::ProofLimits{}.time), options.smt2, !options.no_reuse};
}

Proofs::Proofs(Run& run) : run_(run), rules_(solver::rules_for(run.oracle().layout().features)) {
  if (run.base_oracle() != nullptr)
    base_rules_ = solver::rules_for(run.base_oracle()->layout().features);
  const std::size_t all_rules = rules_.size();
  for (const std::string& glob : options_.rules) {
    if (std::ranges::none_of(rules_,
                             [&](const solver::Rule& rule) { return matches(glob, rule); })) {
      throw InputError("--rule: {} matches no rule for this tree; 'prove --list' names them",
                       excerpt(glob));
    }
  }
  std::erase_if(rules_, [&](const solver::Rule& rule) {
    return !options_.rules.empty() &&
           std::ranges::none_of(options_.rules,
                                [&](const std::string& glob) { return matches(glob, rule); });
  });
  // Rules are dealt to the shards in turn, so that each shard gets some of each family.
  for (solver::Rule& rule : std::exchange(rules_, {})) {
    plan_.rules.push_back(rule.name);
    if ((plan_.rules.size() - 1) % options_.shard.count == options_.shard.index)
      rules_.push_back(std::move(rule));
  }
  if (!options_.rules.empty() && !options_.list && plan_.rules.size() != all_rules)
    run.add_caveat(std::format("only {} of {} rules", plan_.rules.size(), all_rules));
  limits_ = limits_for(options_);
}

Report Proofs::list() const {
  Report report{run_.trees().title};
  std::vector<std::string>& names = report.rule_names.emplace();
  for (const solver::Rule& rule : rules_) names.push_back(rule.name);
  return report;
}

bool Proofs::has_found(const solver::Refutation& in_program) const {
  const auto [first, last] = rules_by_broken_claim_.equal_range(in_program.claim);
  return std::any_of(first, last, [&](const auto& each) {
    return solver::is_about(each.second, in_program.form.empty() ? "frame" : in_program.form);
  });
}

bool Proofs::base_has(const std::string& rule) const {
  return std::ranges::contains(base_rules_, rule, &solver::Rule::name);
}

bool Proofs::base_breaks(const std::string& rule, const Message& claim) const {
  const auto same = std::ranges::find(base_rules_, rule, &solver::Rule::name);
  if (same == base_rules_.end()) return false;
  const auto result = prove_rule(
      *same, solver::context_for(*run_.trees().base, *run_.base_oracle()), {limits_.time});
  // A claim about the C names a line, which may have moved.
  const auto without_digits = [](std::string text) {
    std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
    return text;
  };
  return std::ranges::any_of(result.refutations, [&](const solver::Refutation& each) {
    return without_digits(each.claim.key) == without_digits(claim.key);
  });
}

// The widths and operations that one fault breaks belong together, but accepting them must not
// accept a later fault in another rule.
std::string Proofs::caseless_id(const std::string& rule, const Message& claim) const {
  const auto id_for = [&](const std::string& topic) {
    return std::format("rule-{:.8}", digest(topic + claim.key));
  };
  const std::string family = rule.substr(0, rule.find('/'));
  const auto accepted = run_.baseline().rules.find(id_for(family));
  const bool is_apart = family == "encode" || (accepted != run_.baseline().rules.end() &&
                                               !accepted->second.contains(rule));
  return id_for(is_apart ? rule : family);
}

std::string Proofs::add_finding(const std::string& rule, const solver::Refutation& refutation,
                                const bpf::KernelOptions& options) {
  if (refutation.test_case) {
    bpf::Case test_case = *refutation.test_case;
    if (options != run_.trees().tree.options_for({})) test_case.machine.options = options;
    if (ids_of_huge_refusals_.contains(refutation.huge_refusal))
      return ids_of_huge_refusals_[refutation.huge_refusal];
    const auto failure = examine(run_.oracle(), test_case);
    if (!failure) throw ToolError("the counterexample to {} does not fail again", rule);
    std::string id = store_.add(test_case, *failure);
    if (!refutation.huge_refusal.empty()) ids_of_huge_refusals_[refutation.huge_refusal] = id;
    return id;
  }
  const std::string id = caseless_id(rule, refutation.claim);
  const FindingRecord* earlier = store_.find(id);
  if (earlier != nullptr && earlier->novelty != Novelty::fails_at_base) return id;
  const auto accepted = run_.baseline().notes.find(id);
  const bool is_accepted = accepted != run_.baseline().notes.end();
  Novelty novelty = Novelty::in_baseline;
  const bool fails_at_base = !is_accepted && base_breaks(rule, refutation.claim);
  // A known bug explains the rule only if the base, where it has the rule, breaks it as well.
  const bool may_be_known = !is_accepted && (fails_at_base || !base_has(rule));
  const bpf::Case* known = may_be_known ? run_.triage().known_to_refute(rule) : nullptr;
  if (!is_accepted && known == nullptr)
    novelty = fails_at_base ? Novelty::fails_at_base : Novelty::is_new;
  if (earlier != nullptr && novelty != Novelty::is_new) return id;
  store_.add_caseless(
      {.id = id,
       .kind = FindingKind::rule,
       .novelty = novelty,
       .message = std::format("{}: it is not always so that {}", rule, refutation.claim),
       .origin = "no run can show it" +
                 (refutation.values.empty() ? "" : "; it fails for " + refutation.values),
       .note = known != nullptr ? known->note : (is_accepted ? accepted->second : ""),
       .fixed_by = known != nullptr ? known->fixed_by : "",
       .consequence =
           rule.starts_with("encode/") ? Consequence::encoding : Consequence::memory_or_control,
       .configuration = "options: " + bpf::print_options(options),
       .replay = std::format("{} prove --rule {} {}", shell_word(program_path().string()),
                             shell_word(rule), run_.tree_options()),
       .rule = rule});
  return id;
}

// Returns whether one of its findings is new.
bool Proofs::add_findings(solver::RuleResult& result, const bpf::KernelOptions& options) {
  bool has_new = false, has_new_case = false;
  for (const solver::Refutation& refutation : result.refutations) {
    rules_by_broken_claim_.emplace(refutation.claim, result.record.name);
    // Those with a case come first. Beside a new one, the others are most likely the same bug.
    if (has_new_case && !refutation.test_case) continue;
    const std::string id = add_finding(result.record.name, refutation, options);
    const FindingRecord* finding = store_.find(id);
    const bool is_new = finding != nullptr && finding->is_new();
    has_new = has_new || is_new;
    has_new_case = has_new_case || (refutation.test_case && is_new);
    if (!std::ranges::contains(result.record.findings, id)) result.record.findings.push_back(id);
  }
  return has_new;
}

void Proofs::prove_on(const host::Build& build, oracle::Oracle& oracle,
                      std::set<std::string>& places, const fuzz::Plan::GoesOn& goes_on) {
  const Trees& trees = run_.trees();
  const bpf::KernelOptions options = build.options_for({});
  const bool is_plain = options == trees.tree.options_for({});
  const std::string suffix = is_plain ? "" : " with " + print_options(options);
  say(std::format("proving {} on {}{}", counted(rules_.size(), "rule"), trees.title, suffix));
  // The patch's own results serve no other patch, but those of the unpatched tree serve all.
  if (is_plain && limits_.may_reuse && limits_.queries.empty() && !options_.fail_fast) {
    std::string request = print_options(options);
    for (const solver::Rule& rule : rules_) request += '\n' + rule.name;
    request_base_artifact(BaseArtifact::proofs, request, goes_on);
  }
  solver::ProofContext context = solver::context_for(build, oracle);
  if (is_plain && trees.base && trees.base->identity() != build.identity())
    context.base = std::make_shared<solver::ProofContext>(
        solver::context_for(*trees.base, *run_.base_oracle()));
  for (const auto& [place, line] : run_.change().lines)
    context.target_lines.insert(std::format("{}:{}", place.first, place.second));
  ids_of_huge_refusals_.clear();
  std::size_t done = 0;
  prove_rules(rules_, context, limits_, options_.jobs, [&](solver::RuleResult result) {
    if (is_plain) examples_.append_range(result.examples | std::views::as_rvalue);
    // A further build is listed only where it has something to add.
    if (add_findings(result, options) || is_plain || !result.record.doubt.empty()) {
      result.record.name += suffix;
      run_.journal().add(result.record);
      store_.mark_fixed_if_proved(result.record);
      run_.report().rules.value().push_back(std::move(result.record));
    }
    show_status(std::format("proving: {} of {} rules done", ++done, rules_.size()));
    return goes_on();
  });
  clear_status();
  places.merge(context.jit.places_run());
}

std::set<std::string> Proofs::run(const fuzz::Plan::GoesOn& goes_on) {
  const auto may_go_on = [&] { return goes_on ? goes_on() : !store_.is_closed(); };
  std::vector<RuleRecord>& records = run_.report().rules.emplace();
  if (!may_go_on()) return {};
  run_.journal().add(plan_);
  std::set<std::string> places;
  prove_on(run_.trees().tree, run_.oracle(), places, may_go_on);
  for (const bpf::KernelOptions& options : run_.change().tested_options) {
    if (!may_go_on()) break;
    const host::Build build(run_.trees().tree.sources(), options);
    oracle::Oracle oracle(build, oracle::Ways::direct_only);
    prove_on(build, oracle, places, may_go_on);
  }
  std::ranges::sort(records, {}, &RuleRecord::name);
  if (auto gap = journal::gap_in(records)) run_.report().gaps.push_back(std::move(*gap));
  return places;
}

}  // namespace jitcheck::check
