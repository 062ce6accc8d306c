#include "check/run.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include "check/config.hpp"
#include "check/gaps.hpp"
#include "check/unknown.hpp"
#include "fuzz/campaign.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "reports/journal/summary.hpp"
#include "support/format.hpp"
#include "support/interrupt.hpp"
#include "support/progress.hpp"
#include "triage/blame/diagnose.hpp"
#include "triage/recording.hpp"

namespace jitcheck::check {
namespace {

std::string options_naming(const Series& series, const Options& options) {
  std::vector<std::string> words{"--kernel", series.name};
  for (const std::string& patch : options.patches) words.insert(words.end(), {"--patch", patch});
  for (const std::string& plant : options.plants) words.insert(words.end(), {"--plant", plant});
  if (!options.config.empty()) words.insert(words.end(), {"--config", options.config});
  std::ranges::transform(words, words.begin(), shell_word);
  return join(words, " ");
}

std::string describe_machines(const Trees& trees) {
  std::vector<std::string> builds;
  builds.reserve(trees.machines.options.size());
  for (const bpf::KernelOptions& each : trees.machines.options)
    builds.push_back(bpf::print_options(trees.tree.options_for(each)));
  return std::format("options: {}{}{}", join(builds, " | "), trees.machines.lse ? "" : "; no LSE",
                     trees.machines.mitigations ? "" : "; no branch-history mitigation");
}

RunRecord describe_run(const Options& options, const Trees& trees, const Series& series) {
  return {.version = JITCHECK_VERSION,
          .command = options.command_line,
          .kernel = trees.title,
          .commit = series.commit,
          .tree = trees.tree.identity(),
          .base = trees.base ? trees.base->identity() : "",
          .patches = series.patch_digests,
          .configuration = describe_machines(trees),
          .seed = options.seed ? *options.seed : std::random_device()(),
          .jobs = options.jobs,
          .shard = options.shard.index + 1,
          .shards = options.shard.count};
}

}  // namespace

Run::Run(const Options& options, const Series& series, const Series::Step& step,
         Journaling journaling, oracle::Ways ways)
    : options_(options),
      tree_options_(options_naming(series, options)),
      out_(get_output_directory(options)),
      baseline_(read_baseline(options, out_)),
      journal_(journaling == Journaling::on ? journal::Journal(out_) : journal::Journal()),
      trees_(build_trees(
          options, series, step,
          journaling == Journaling::on && ways == oracle::Ways::all && !options.fail_fast)),
      oracle_(trees_.tree, ways),
      base_(trees_.base ? std::make_unique<oracle::Oracle>(*trees_.base, ways) : nullptr),
      triage_(oracle_, base_.get(), baseline_.cases) {
  if (!options.out.empty()) make_directory(out_);
  journal_.begin(describe_run(options, trees_, series));
  for (const std::string& caveat : series.caveats) add_caveat(caveat);
  report_ = {
      .kernel = trees_.title, .commit = journal_.now().run.commit, .applied = series.applied};
  const bool owns_directory =
      journaling == Journaling::on || !fs::exists(out_ / journal::kJournalFile);
  store_ = std::make_unique<triage::FindingStore>(
      triage::FindingStore::Setting{out_, tree_options_, options.fail_fast, owns_directory},
      oracle_, triage_,
      triage::Grouper(oracle_, base_ ? &*trees_.base_sources : nullptr, options.fail_fast),
      journal_);
}

FindingRecord Run::record(triage::Finding finding, const fs::path& case_path) {
  finding.verifier = oracle_.ask_verifier(finding.test_case);
  auto made = triage::record_of(finding, case_path,
                                trees_.tree.options_for(finding.test_case.machine.options));
  made.replay = journal::replay_command(case_path, tree_options_);
  return made;
}

void Run::add_gaps(const std::string& reason, const change::NamesByFile& names) {
  for (journal::Record& record : records_for_gaps(reason, names, options_.waivers))
    journal_.add(std::move(record));
}

void Run::add_caveat(std::string text) { journal_.add(journal::CaveatRecord{std::move(text)}); }

void Run::account_for_change(bool runs_all_options) {
  if (!trees_.base_sources) return add_caveat("there is no base, so no change was reviewed");
  if (!base_)
    return add_gaps("the change cannot be compared, as there is no build of the", {{"", {"base"}}});
  std::vector<bpf::KernelOptions>& all = trees_.machines.options;
  change_ = change::account_for(*base_, oracle_, runs_all_options ? all : std::vector{all[0]},
                                trees_.config);
  for (const auto& [reason, names] : change_.gaps) add_gaps(get_text(reason), names);
  if (change_.is_of_verifier) add_caveat("whether the verifier's analysis is sound is not checked");
  for (const bpf::KernelOptions& options : change_.tested_options) {
    say(std::format("the change depends on options, so it is also tested with: {}",
                    print_options(options)));
    if (!std::ranges::contains(all, options)) all.push_back(options);
  }
}

// Most bugs show in the first few programs. These need no build but the first.
void Run::search_briefly() {
  constexpr int kCases = 2000;
  const generators::InstructionSet instructions(oracle_.layout().features,
                                                {.options = {trees_.machines.options[0]}});
  Random random(journal_.now().run.seed);
  for (int left = kCases; left != 0 && !store_->is_closed(); --left) {
    generators::Recipe recipe = generators::generate(random);
    recipe.settings.heeds_verifier = recipe.settings.may_be_large = 0;
    const bpf::Case test_case = build_case(recipe, instructions);
    if (const auto divergence = oracle_.check(oracle_.prepare_quickly(test_case)))
      store_->add(test_case, diagnose(oracle_, test_case, *divergence));
  }
}

void Run::open_campaign(bool runs_all_options) {
  store_->replay_earlier();
  if (options_.fail_fast && runs_all_options && !options_.runs) search_briefly();
  if (store_->is_closed()) return;
  account_for_change(runs_all_options);
  const auto unknown = unknown_parts(oracle_.jit());
  add_gaps("jitcheck does not know", {{"", {unknown.begin(), unknown.end()}}});
  if (trees_.config)
    report_.options_not_honoured = options_not_honoured(*trees_.config, trees_.tree);
  if (!report_.options_not_honoured.empty())
    add_caveat("not built as in --config: " + listed(report_.options_not_honoured, 3));
  for (const bpf::Case& calibration_case : oracle::calibration_cases())
    store_->try_case(calibration_case);
}

fuzz::Plan Run::plan_fuzzing(std::vector<bpf::Case> seeds) {
  fuzz::Plan plan{out_,          journal_.now().run.seed, options_.shard.index, options_.jobs,
                  options_.time, options_.runs,           trees_.machines,      std::move(seeds)};
  for (const auto& [place, line] : change_.lines)
    plan.focus.insert(line.needs.begin(), line.needs.end());
  return plan;
}

void Run::fuzz(const fuzz::Plan& plan) {
  for (const bpf::Case& seed : plan.seeds) store_->try_case(seed);
  report_.fuzzing = {plan.seed};
  if (store_->is_closed()) return;
  oracle_.jit().load(plan.machines.options);
  if (base_) base_->jit().load(plan.machines.options);
  oracle_.jit().load(plan.machines.verified_options(), host::Entry::system_call);
  if (base_) base_->jit().load(plan.machines.verified_options(), host::Entry::system_call);
  const std::uint64_t earlier = journal_.now().earlier.programs;
  say(std::format("fuzzing {} with {}, seed {}; output in {}{}", trees_.title,
                  counted(plan.jobs, "job"), plan.seed, out_.string(),
                  earlier == 0 ? "" : ", going on after " + counted(earlier, "program")));
  run_campaign(plan, *store_);
  const ProgressRecord& done = journal_.now().latest;
  report_.fuzzing = {plan.seed, done.programs, done.executions, done.seconds, done.cpu_seconds};
  if (options_.coverage) report_.coverage = journal_.now().coverage;
}

Report Run::run_to_verdict(const std::function<void()>& work) {
  try {
    work();
  } catch (const Interrupted& interrupted) {
    acknowledge_interrupt();
    journal_.add(journal::GapRecord{interrupted.what()});
  }
  return finish();
}

Report Run::finish() {
  acknowledge_interrupt();
  store_->finish(report_);
  for (const triage::Finding& each : triage_.drifts())
    add_gaps("the JIT fails only on jitcheck's own lowering, which differs from the verifier's for",
             {{"", {each.drift.value_or("")}}});
  for (const journal::GapRecord& gap : journal_.now().gaps) {
    report_.gaps.push_back(gap.text);
    report_.not_checked.append_range(gap.names);
  }
  add_caveats(journal_.now(), report_);
  // This one is not for the journal, since `merge` puts the shards together again.
  if (options_.shard.count > 1)
    report_.caveats.push_back(
        std::format("only shard {} of {}", options_.shard.index + 1, options_.shard.count));
  if (!report_.unmet.empty()) journal_.add(journal::FailureRecord{.unmet = report_.unmet});
  journal_.add(journal::EndRecord{}, Durability::on_disk);
  return std::move(report_);
}

}  // namespace jitcheck::check
