#include "check/history.hpp"

#include "kernel/hosted/build.hpp"
#include "support/progress.hpp"
#include "triage/presence.hpp"

namespace jitcheck::check {
namespace {

class History {
 public:
  History(const fs::path& root, const bpf::Case& test_case, const bpf::KernelOptions& options)
      : root_(root), case_(test_case), options_(options) {}

  const Presence& at(const std::string& commit) {
    const auto known = presence_.find(commit);
    return known != presence_.end() ? known->second : presence_[commit] = run_at(commit);
  }
  bool has_bug(const std::string& commit) { return at(commit).status == Presence::Status::present; }

  // An undecided commit counts as good. The caller checks the parents of what this gives.
  std::string bisect(std::string bad, const std::set<std::string>& files) {
    while (const auto middle = tree::commit_to_bisect_at(root_, bad, good_, files)) {
      if (*middle == bad) break;
      (has_bug(*middle) ? bad : good_.emplace_back()) = *middle;
    }
    return bad;
  }

 private:
  Presence run_at(const std::string& commit) const try {
    say(std::format("trying the case at commit {:.12}", commit));
    const host::Build build(tree::sources_at_revision(root_, commit).value(), options_);
    oracle::Oracle oracle(build);
    return triage::presence_in(oracle, case_);
  } catch (const InputError&) {
    return {Presence::Status::undecided, "jitcheck cannot build it"};
  }

  const fs::path& root_;
  const bpf::Case& case_;
  const bpf::KernelOptions& options_;
  std::map<std::string, Presence> presence_;
  std::vector<std::string> good_;
};

}  // namespace

Introduction find_introduction(const fs::path& root, const bpf::Case& test_case,
                               const bpf::KernelOptions& options,
                               std::set<std::string> likely_files) {
  const auto head = tree::commit_named(root, "HEAD");
  if (!head) return {.remark = "the tree has no git history"};
  History history(root, test_case, options);
  if (!history.has_bug(*head)) return {.remark = "the tree's last commit does not fail like this"};
  std::string bad = *head;
  std::vector<std::string> parents;
  for (;; likely_files.clear()) {
    bad = history.bisect(bad, likely_files);
    parents = tree::parents_of(root, bad);
    const auto older = std::ranges::find_if(
        parents, [&](const std::string& each) { return history.has_bug(each); });
    if (older == parents.end()) break;
    bad = *older;
  }
  const tree::Commit first = tree::read_commit(root, bad);
  if (parents.empty())
    return {.remark = std::format("it is in {}, where the tree's history starts", cite(first))};
  for (const std::string& parent : parents) {
    if (const Presence& there = history.at(parent); there.status == Presence::Status::undecided)
      return {.remark = std::format("it is in {}, and may be older. Before that commit, {}",
                                    cite(first), there.reason)};
  }
  return {first};
}

}  // namespace jitcheck::check
