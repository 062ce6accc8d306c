#include "triage/grouping.hpp"

namespace jitcheck::triage {
namespace {

// A long hunk may well hold two bugs.
constexpr std::size_t kLongestHunk = 20;

bool may_come_from_change(const Finding& finding) {
  return finding.is_new() || finding.is_accepted();
}

// The lines of the instruction at fault. Many faults share those that set up its registers or build
// its constants.
std::set<Site> telling_lines(const oracle::Failure& failure, const oracle::Failure& other) {
  // If the other is the JIT's own fault, a rewrite may only have made an instruction that meets it.
  const bool suspects_jit = failure.cause_in_jit && !other.divergence.is_through_verifier;
  std::set<Site> lines;
  // A case with attachments has programs too, and the word that fails may be in one of them.
  if (failure.divergence.is_of_attachments && !other.divergence.is_through_verifier &&
      !failure.blames.empty())
    lines.insert(failure.blames[0].site);
  for (const Blame& blame : failure.blames) {
    const bool is_cause = failure.cause.sites.contains(blame.site) ||
                          (suspects_jit && failure.cause_in_jit->sites.contains(blame.site));
    if (!blame.is_earlier && is_cause) lines.insert(blame.site);
  }
  return lines;
}

template <class Item>
bool overlap(const std::set<Item>& one, const std::set<Item>& other) {
  return std::ranges::any_of(one, [&](const Item& each) { return other.contains(each); });
}

// Orders a bug's findings, so that the first can stand for it. The case's length is not used, as it
// depends on the seed.
auto plainness(const Finding* finding) {
  return std::tuple(!finding->is_accepted(), finding->verifier.accepts == false,
                    finding->failure.divergence.kind == FindingKind::hang,
                    !finding->failure.culprit, finding->failure.divergence.is_through_verifier,
                    finding->failure.cause.sites.size(), finding->failure.id());
}

}  // namespace

Grouper::Grouper(oracle::Oracle& tree, const tree::Sources* base, bool is_hurried)
    : spectrum_(tree) {
  // The first trial is without the whole change, and that build is the base's.
  constexpr std::size_t kMostBuilds = 16;
  if (base != nullptr) cures_.emplace(tree.jit().build(), *base, is_hurried ? 1 : kMostBuilds);
}

std::vector<std::string> Grouper::cures_of(const Finding& finding) const {
  const Cure* cure = cures_ ? cures_->cure_of(finding) : nullptr;
  return cure != nullptr ? cure->places() : std::vector<std::string>{};
}

const Cure* Grouper::small_cure_of(const Finding& finding) const {
  const Cure* cure = cures_ ? cures_->cure_of(finding) : nullptr;
  return cure != nullptr && cure->lines() <= kLongestHunk ? cure : nullptr;
}

void Grouper::find_suspects(std::span<const Finding* const> findings) {
  const std::vector<const FailingCase*> cases(findings.begin(), findings.end());
  std::vector<Suspects> found = spectrum_.suspects_of(cases);
  for (std::size_t index = 0; index < findings.size(); ++index)
    suspects_[findings[index]] = std::move(found[index]);
}

bool Grouper::share_suspect(const Finding& one, const Finding& other) const {
  return suspects_.contains(&one) && suspects_.contains(&other) &&
         suspects_.at(&one).overlap(suspects_.at(&other));
}

bool Grouper::are_one_bug(const Finding& one, const Finding& other) const {
  if (const std::string& fix = one.test_case.fixed_by; !fix.empty()) {
    // A release fixes many bugs, and many may have no fix.
    const bool is_commit = fix.find_first_not_of("0123456789abcdef") == std::string::npos;
    return fix == other.test_case.fixed_by &&
           (is_commit || one.test_case.note == other.test_case.note);
  }
  const Cure *cure = small_cure_of(one), *other_cure = small_cure_of(other);
  const bool have_cures = cure != nullptr && other_cure != nullptr;
  const bool have_one_cure = have_cures && cure->places() == other_cure->places();
  if (one.is_new() != other.is_new()) {
    // Accepting one bug must not accept the next one in its hunk, so the hunk must be a single
    // line.
    const oracle::Cause &cause = one.failure.cause, &other_cause = other.failure.cause;
    return (!cause.has_same_effect(other_cause) || cause.variety == other_cause.variety) &&
           have_one_cure && cure->hunks.size() == 1 && cure->hunks[0].count <= 1;
  }
  if (have_cures) return have_one_cure;
  const bool are_alike = one.novelty == Novelty::in_baseline
                             ? one.is_accepted() && other.is_accepted()
                             : one.novelty == other.novelty;
  // A register that a program spoils also comes back spoilt through each trampoline that calls it.
  const oracle::Divergence &first = one.failure.divergence, &second = other.failure.divergence;
  const bool spoil_one_register = first.kept_register &&
                                  first.kept_register == second.kept_register &&
                                  first.is_of_attachments != second.is_of_attachments;
  return are_alike && (spoil_one_register || share_suspect(one, other) ||
                       overlap(telling_lines(one.failure, other.failure),
                               telling_lines(other.failure, one.failure)));
}

std::vector<Bug> Grouper::merge_findings(std::span<const Finding> findings) const {
  std::vector<Bug> bugs;
  for (const Finding& finding : findings) {
    Bug joined{&finding};
    std::erase_if(bugs, [&](const Bug& bug) {
      const bool is_same = std::ranges::any_of(
          bug, [&](const Finding* each) { return are_one_bug(*each, finding); });
      if (is_same) joined.append_range(bug);
      return is_same;
    });
    std::ranges::sort(joined, {}, plainness);
    bugs.push_back(std::move(joined));
  }
  return bugs;
}

std::vector<Bug> Grouper::group(std::span<const Finding> findings, bool is_final) {
  std::vector<const Finding*> open;
  for (const Finding& finding : findings) {
    if (may_come_from_change(finding)) open.push_back(&finding);
  }
  if (cures_ && (open.size() > 1 || (is_final && std::ranges::any_of(open, &Finding::is_new))))
    cures_->find(open);
  suspects_.clear();
  std::vector<Bug> bugs = merge_findings(findings);
  const auto is_open = [](const Bug& bug) { return may_come_from_change(*bug[0]); };
  const auto has_cure = [&](const Finding* each) { return small_cure_of(*each) != nullptr; };
  if (std::ranges::count_if(bugs, is_open) < 2 || std::ranges::all_of(open, has_cure)) return bugs;
  find_suspects(open);
  return merge_findings(findings);
}

}  // namespace jitcheck::triage
