#include "check/review.hpp"

#include "bpf/case/parser.hpp"
#include "check/attachments.hpp"
#include "check/corpus.hpp"
#include "check/exercise.hpp"
#include "check/input.hpp"
#include "check/kept_programs.hpp"
#include "check/verifiers.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "generators/sweeps.hpp"
#include "kernel/source/locate.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"
#include "triage/blame/diagnose.hpp"

namespace jitcheck::check {
namespace {

constexpr std::uint64_t kProgramsAtBase = 3000;

bool passes(oracle::Oracle& oracle, const bpf::Case& test_case) {
  const oracle::CompiledCase compiled = oracle.prepare_quickly(test_case);
  return !compiled.is_untested() && !oracle.check(compiled);
}

// Returns those that are not exercised, and adds a gap for their functions.
std::vector<Site> add_unexercised(const change::ChangedLines& lines, const change::Names& reached,
                                  Gap reason, Run& run) {
  std::vector<Site> sites;
  change::NamesByFile functions;
  for (const auto& [place, line] : lines) {
    if (line.is_exercised(reached)) continue;
    sites.push_back(line.site);
    functions[line.site.file].insert(line.site.function);
  }
  run.add_gaps(get_text(reason), functions);
  // A report shows only the first few, and the JIT's own lines matter most.
  std::ranges::sort(sites, {}, [](const Site& site) {
    return std::tuple(!site.file.starts_with(tree::kJitDirectory), site.file, site.line);
  });
  return sites;
}

}  // namespace

bool Review::has_other_base() const {
  const Trees& trees = run_.trees();
  return trees.base && trees.base->whole_identity() != trees.tree.whole_identity();
}

void Review::try_at_base(const bpf::Case& test_case) try {
  oracle::Oracle& base = *run_.base_oracle();
  const auto divergence = base.check(base.prepare_quickly(test_case));
  if (divergence && passes(run_.oracle(), test_case))
    at_base_.value().add(test_case, diagnose(base, test_case, *divergence));
} catch (const bpf::InvalidCase&) {
  return;  // it relies on the other tree's limits
}

// The stored cases, the findings that this directory has as fixed, and some fresh programs.
void Review::search_base(std::uint64_t programs, const fuzz::Plan::GoesOn& goes_on) {
  oracle::Oracle& base = *run_.base_oracle();
  at_base_.emplace(base, nullptr, run_.baseline().cases);
  const auto try_unless_stopped = [&](const bpf::Case& test_case) {
    if (goes_on()) try_at_base(test_case);
  };
  std::ranges::for_each(run_.baseline().cases, try_unless_stopped);
  const fs::path fixed = run_.out() / journal::kFixedDirectory;
  auto files = find_cases(run_.options().expected_fixed);
  for (const fs::path& directory : {get_corpus_directory("regressions"), fixed}) {
    if (fs::exists(directory)) files.append_range(case_files_below(directory));
  }
  for (const fs::path& file : files) try_unless_stopped(Input(file, run_.options()).case_for(run_));
  for (const auto& cases :
       {generators::signature_sweep(), generators::lifetime_sweep(run_.trees().machines)})
    std::ranges::for_each(cases, try_unless_stopped);
  const generators::InstructionSet instructions(base.layout().features, run_.trees().machines);
  Random random(run_.journal().now().run.seed);
  for (std::uint64_t count = 0; count < programs && goes_on(); ++count)
    try_at_base(build_case(generators::generate(random), instructions));
  if (goes_on()) newly_rejected_ = compare_verifiers(run_);
}

void Review::compare_with_base(const fuzz::Plan::GoesOn& goes_on) {
  if (has_other_base()) search_base(kProgramsAtBase, goes_on);
}

std::vector<std::string> Review::find_fixed() {
  oracle::Oracle& base = *run_.base_oracle();
  show_status("looking for what the change fixes");
  if (!at_base_)
    search_base(std::min(kProgramsAtBase, run_.report().fuzzing.value().programs),
                [] { return true; });
  // The fuzzer's corpus reaches rare lines, which the change may have deleted.
  if (!run_.change().deleted.empty()) {
    const generators::InstructionSet instructions(base.layout().features, run_.trees().machines);
    for (const generators::Recipe& recipe : kept_recipes(run_))
      try_at_base(build_case(recipe, instructions));
  }
  clear_status();
  // A case may pass by luck, while the same cause still breaks others.
  std::vector<triage::Finding> gone = at_base_.value().findings();
  std::erase_if(gone, [&](const triage::Finding& each) {
    return !passes(run_.oracle(), each.test_case) ||
           run_.store().find(each.failure.id()) != nullptr;
  });
  std::vector<std::string> ids;
  for (const triage::Bug& bug : triage::Grouper(base, nullptr).group(gone)) {
    ids.push_back(bug[0]->failure.id());
    for (const triage::Finding* each : bug)
      run_.store().add_fixed(*each, each == bug[0] ? "" : ids.back());
  }
  return ids;
}

void Review::finish(const std::set<std::string>& proved_places) {
  const Trees& trees = run_.trees();
  if (!trees.base || run_.store().is_closed()) return;
  const std::string& named = trees.base_name;
  ReviewRecord review{
      std::format("Linux {}{}{}", trees.base->version(), named.empty() ? "" : " at ", named)};
  if (has_other_base()) {
    review.fixed = find_fixed();
    review.newly_rejected = newly_rejected_;
  }
  review_assembly(run_);
  const change::Change& change = run_.change();
  review.changed_lines = change.lines.size();
  review.not_reached = add_unexercised(change.lines, places_exercised(run_, proved_places),
                                       Gap::changed_code_not_covered, run_);
  review.deleted_lines = change.deleted.size();
  review.deleted_not_reached =
      add_unexercised(change.deleted, places_reached(*run_.base_oracle(), trees, true),
                      Gap::deleted_code_not_covered, run_);
  review.unrelated.assign(change.unrelated.begin(), change.unrelated.end());
  run_.journal().add(review);
  run_.report().review = std::move(review);
}

void expect_fixed(Run& run) {
  for (const fs::path& file : find_cases(run.options().expected_fixed)) {
    oracle::Oracle* base = run.base_oracle();
    if (base == nullptr)
      throw InputError("--expect-fixed: there is no base that builds; give --patch or --base");
    const bpf::Case test_case = Input(file, run.options()).case_for(run);
    const auto unmet = [&](const std::string& what) {
      run.report().unmet.push_back(std::format("{} {}", file.string(), what));
    };
    const oracle::CompiledCase before = base->prepare(test_case),
                               after = run.oracle().prepare(test_case);
    if (const oracle::CompiledCase& each = before.is_untested() ? before : after;
        each.is_untested()) {
      run.journal().add(journal::GapRecord{
          std::format("{} is skipped: {}", file.string(), each.reason_to_skip.value_or(""))});
    } else if (const auto now = run.oracle().check(after)) {
      unmet("is not fixed: " + now->message);
      run.store().try_case(test_case);
    } else if (const auto then = base->check(before); !then) {
      unmet("does not fail at the base");
    } else if (!test_case.fails.empty() && test_case.fails != then->signature()) {
      unmet("fails at the base in another way than it records: " + then->message);
    }
  }
}

}  // namespace jitcheck::check
