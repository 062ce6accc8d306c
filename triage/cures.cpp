#include "triage/cures.hpp"

#include <ranges>

#include "kernel/hosted/compiler.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace jitcheck::triage {
namespace {

constexpr std::size_t kMostHunksInCure = 4;
constexpr std::size_t kMostLinesToSplit = 4;

Cure whole_change(const tree::Sources& base, const tree::Sources& tree) {
  std::set<std::string> paths = host::jit_files(tree);
  std::ranges::copy_if(tree.touched_paths(), std::inserter(paths, paths.end()),
                       [](const std::string& path) {
                         return path.ends_with(".c") &&
                                (path.starts_with("kernel/bpf/") || path == "net/core/filter.c");
                       });
  Cure all;
  for (const std::string& path : paths)
    all.hunks.append_range(hunks_in(path, base, tree) | std::views::as_rvalue);
  return all;
}

// Its lines are paired in order, and the last pair has those that are left over.
Cure line_by_line(const tree::Hunk& hunk) {
  const std::size_t pairs = std::max<std::size_t>(std::min(hunk.count, hunk.before.size()), 1);
  Cure lines;
  for (std::size_t line = 0; line < pairs; ++line) {
    const bool is_last = line + 1 == pairs;
    const auto before = std::span(hunk.before).subspan(line, is_last ? std::dynamic_extent : 1);
    lines.hunks.push_back({hunk.path,
                           hunk.first + line,
                           is_last ? hunk.count - line : 1,
                           {before.begin(), before.end()}});
  }
  return lines;
}

}  // namespace

std::vector<std::string> Cure::places() const {
  std::vector<std::string> all;
  std::ranges::transform(hunks, std::back_inserter(all), &tree::Hunk::place);
  return all;
}

std::size_t Cure::lines() const {
  std::size_t most = 0;
  for (const tree::Hunk& hunk : hunks) most = std::max({most, hunk.count, hunk.before.size()});
  return most;
}

const host::Build* CureFinder::build_without(const Cure& cure) {
  // A hunk and its first line may start and end at the same place, if it only deletes the rest.
  std::vector<std::string> key = cure.places();
  key.push_back(std::to_string(cure.lines()));
  if (!builds_.contains(key) && builds_.size() == most_builds_) return nullptr;
  const auto [entry, is_new] = builds_.try_emplace(key);
  if (is_new) {
    say("trying the new findings without the change at " + listed(cure.places(), 2));
    tree::Sources sources = tree_.sources();
    for (const tree::Hunk& hunk : cure.hunks | std::views::reverse)
      sources = hunk.undone_in(std::move(sources));
    try {
      host::Build build(std::move(sources), tree_.options_for({}));
      const oracle::Oracle loads(build, oracle::Ways::direct_only);
      entry->second.emplace(std::move(build));
    } catch (const InputError&) {
      return nullptr;  // the rest of the change does not build without it
    }
  }
  return entry->second ? &*entry->second : nullptr;
}

bool CureFinder::helps(const Cure& cure, const Finding& finding) try {
  const host::Build* build = cure.hunks.empty() ? nullptr : build_without(cure);
  if (build == nullptr) return false;
  const oracle::Divergence& divergence = finding.failure.divergence;
  oracle::Oracle oracle(
      *build, divergence.is_through_verifier ? oracle::Ways::all : oracle::Ways::direct_only);
  const oracle::CompiledCase compiled = oracle.prepare(finding.test_case);
  // A flaw in an image is looked for last, so the run itself was then right.
  const auto left = oracle.check(compiled);
  return !compiled.is_untested() &&
         (!left || (left->kind != divergence.kind && left->is_word_illegal));
} catch (const InputError&) {
  return false;  // it does not build or run with the case's options
}

Cure CureFinder::narrow(Cure cure, const Finding& finding) {
  for (std::size_t size = cure.hunks.size(); size > 1;) {
    size = (std::min(size, cure.hunks.size()) + 1) / 2;
    for (std::size_t first = 0; first < cure.hunks.size();) {
      Cure fewer = cure;
      const auto start = fewer.hunks.begin() + as_signed(first);
      fewer.hunks.erase(start, start + as_signed(std::min(size, cure.hunks.size() - first)));
      if (helps(fewer, finding)) {
        cure = std::move(fewer);
      } else {
        first += size;
      }
    }
  }
  return cure;
}

std::optional<Cure> CureFinder::search(const Finding& finding) {
  for (const auto& [id, earlier] : cures_) {
    if (earlier && helps(*earlier, finding)) return earlier;
  }
  const Cure all = whole_change(base_, tree_.sources());
  if (!helps(all, finding)) return std::nullopt;
  Cure cure = narrow(all, finding);
  return cure.hunks.size() <= kMostHunksInCure ? std::optional(std::move(cure)) : std::nullopt;
}

// Neighbouring lines may hold two bugs.
void CureFinder::split_shared_hunk(std::span<const Finding* const> findings, const Cure& shared) {
  if (shared.hunks.size() != 1 || shared.lines() > kMostLinesToSplit) return;
  const Cure lines = line_by_line(shared.hunks[0]);
  std::map<std::string, Cure> narrowed;
  for (const Finding* finding : findings) {
    const Cure* cure = cure_of(*finding);
    if (cure == nullptr || cure->places() != shared.places()) continue;
    const auto line = std::ranges::find_if(
        lines.hunks, [&](const tree::Hunk& each) { return helps({{each}}, *finding); });
    if (line == lines.hunks.end()) return;
    narrowed[finding->failure.id()] = {{*line}};
  }
  for (auto& [id, cure] : narrowed) cures_[id] = std::move(cure);
}

void CureFinder::find(std::span<const Finding* const> findings) {
  for (const Finding* finding : findings) {
    if (cures_.contains(finding->failure.id())) continue;
    const std::optional<Cure> cure = search(*finding);
    const bool is_shared = cure && std::ranges::any_of(cures_, [&](const auto& each) {
                             return each.second && each.second->places() == cure->places();
                           });
    cures_[finding->failure.id()] = cure;
    if (is_shared) split_shared_hunk(findings, *cure);
  }
}

const Cure* CureFinder::cure_of(const Finding& finding) const {
  const auto found = cures_.find(finding.failure.id());
  return found != cures_.end() && found->second ? &*found->second : nullptr;
}

}  // namespace jitcheck::triage
