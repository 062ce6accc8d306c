#include "triage/spectrum.hpp"

#include <cmath>

#include "generators/attachments.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"

namespace jitcheck::triage {
namespace {

// docs/measurements.md says how often these join one bug's findings, and keep two bugs apart.
constexpr double kLeastFailureRate = 0.25;
constexpr double kLeastShareOfBest = 0.7;
constexpr double kLeastShareOfBestForBreach = 0.2;
constexpr double kMostShareOfRare = 0.05;

std::vector<const host::Library*> loaded_by(host::HostedJit& jit) {
  auto libraries = jit.load({});
  libraries.append_range(jit.load({}, host::Entry::system_call));
  return libraries;
}

// How many samples take each branch.
using Counts = std::vector<unsigned>;

// Those whose Ochiai score is near the best one's. The score's constant factor is left out.
std::set<unsigned> near_best(const std::vector<unsigned>& branches, const Counts& failing,
                             const Counts& all, double share) {
  const auto score = [&](unsigned branch) { return failing[branch] / std::sqrt(all[branch]); };
  double best = 0;
  for (const unsigned branch : branches) best = std::max(best, score(branch));
  std::set<unsigned> near;
  for (const unsigned branch : branches) {
    if (score(branch) >= share * best) near.insert(branch);
  }
  return near;
}

}  // namespace

// A wrong value has an instruction of its own to blame. A branch that most programs take is too
// little to tie it to a broken rule of the machine.
bool Suspects::overlap(const Suspects& other) const {
  return std::ranges::any_of(is_of_computation == other.is_of_computation ? all : rare,
                             [&](Branch each) { return other.all.contains(each); });
}

const std::map<unsigned, Spectrum::Branch>& Spectrum::branches_by_mark(
    const host::Library& library) {
  const auto [found, is_new] = marks_.try_emplace(&library);
  if (!is_new) return found->second;
  for (const host::CoveragePoint& point : library.coverage()) {
    if (point.is_dead || found->second.contains(point.mark)) continue;
    const std::string place =
        host::place_of(point.file, point.line, point.columns.at(0), point.way);
    found->second[point.mark] = branches_.try_emplace(place, branches_.size()).first->second;
  }
  return found->second;
}

// Its failure is not reported, so what it reaches must not count as covered.
std::optional<Spectrum::Sample> Spectrum::sample_of(const bpf::Case& test_case) {
  std::map<const host::Library*, std::vector<std::uint8_t>> before;
  for (const host::Library* library : loaded_by(oracle_.jit())) {
    branches_by_mark(*library);
    before[library].assign(library->marks().begin(), library->marks().end());
    std::ranges::fill(library->marks(), 0);
  }
  std::optional<Sample> sample;
  try {
    const oracle::CompiledCase compiled = oracle_.prepare_quickly(test_case);
    if (!compiled.is_untested()) sample.emplace();
    if (const auto found = oracle_.check(compiled))
      sample = {.breach = Breach{found->kind, found->symptom, found->rule}};
  } catch (const InputError&) {
    sample.reset();  // it needs a part of the kernel that is not hosted
  }
  std::set<Branch> taken;
  for (const auto& [library, marks] : before) {
    for (const auto& [mark, branch] : branches_by_mark(*library)) {
      if (library->marks()[mark] != 0) taken.insert(branch);
    }
    std::ranges::copy(marks, library->marks().begin());
  }
  if (sample) sample->branches.assign(taken.begin(), taken.end());
  return sample;
}

// They take the same way and options as the failing case, so they need no further build.
void Spectrum::add_samples_like(const FailingCase& failing) {
  constexpr std::array kCounts{1500, 700, 150};
  Sort sort = failing.failure.divergence.is_through_verifier ? Sort::verified : Sort::direct;
  if (failing.test_case.attachments) sort = Sort::attachments;
  const bpf::KernelOptions options =
      oracle_.jit().build().options_for(failing.test_case.machine.options);
  const auto [found, is_new] = samples_.try_emplace({sort, options});
  if (!is_new) return;
  const generators::InstructionSet instructions(oracle_.layout().features, {.options = {options}});
  Random random(1);
  for (int left = kCounts.at(static_cast<std::size_t>(sort)); left != 0; --left) {
    generators::Recipe recipe = sort == Sort::attachments ? generators::generate_attachments(random)
                                                          : generators::generate_small(random);
    recipe.settings.heeds_verifier = recipe.settings.has_type = sort == Sort::verified ? 1 : 0;
    if (auto sample = sample_of(build_case(recipe, instructions)))
      found->second.push_back(std::move(*sample));
  }
}

std::vector<Suspects> Spectrum::suspects_of(std::span<const FailingCase* const> failing) {
  std::vector<const Sample*> samples;
  for (const FailingCase* each : failing) {
    add_samples_like(*each);
    const auto [own, is_new] = own_samples_.try_emplace(each->failure.id());
    if (is_new) own->second = sample_of(each->test_case).value_or(Sample{});
    samples.push_back(&own->second);
  }
  const Counts none(branches_.size());
  std::map<std::optional<Breach>, Counts> by_breach{{std::nullopt, none}};
  for (const Sample* own : samples) by_breach[own->breach] = none;
  for (const auto& [sort, some] : samples_) {
    // Any other breach comes from another bug, such as a known one.
    for (const Sample& each : some) {
      if (by_breach.contains(each.breach)) samples.push_back(&each);
    }
  }
  Counts all = none, failed = none;
  for (const Sample* sample : samples) {
    Counts& alike = by_breach[sample->breach];
    for (const Branch branch : sample->branches) {
      ++all[branch];
      ++alike[branch];
      failed[branch] += sample->breach ? 1 : 0;
    }
  }
  std::vector<Suspects> suspects(failing.size());
  for (std::size_t index = 0; index < failing.size(); ++index) {
    const Sample& own = *samples[index];
    std::vector<Branch> likely = own.branches;
    std::erase_if(likely,
                  [&](Branch each) { return failed[each] < kLeastFailureRate * all[each]; });
    // Where all programs break one rule, this keeps a bug that breaks another apart. A case with
    // attachments runs programs without comparing them, so their bugs show there as anything.
    const bool has_attachments = failing[index]->test_case.attachments.has_value();
    const auto fitting = near_best(own.branches, by_breach[own.breach], all,
                                   has_attachments ? 0 : kLeastShareOfBestForBreach);
    for (const Branch branch : near_best(likely, failed, all, kLeastShareOfBest)) {
      if (!fitting.contains(branch)) continue;
      suspects[index].all.insert(branch);
      if (all[branch] <= kMostShareOfRare * static_cast<double>(samples.size()))
        suspects[index].rare.insert(branch);
    }
    suspects[index].is_of_computation =
        !has_attachments &&
        failing[index]->failure.divergence.symptom == oracle::Divergence::Symptom::value;
  }
  return suspects;
}

}  // namespace jitcheck::triage
