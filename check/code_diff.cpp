#include "check/code_diff.hpp"

#include "oracle/compare/listing.hpp"

namespace jitcheck::check {
namespace {

std::optional<std::string> why_no_code(oracle::Oracle& oracle, const bpf::Case& test_case) try {
  const oracle::CompiledCase compiled = oracle.prepare(test_case);
  if (compiled.code || (compiled.steps && !compiled.reason_to_skip)) return std::nullopt;
  if (compiled.jit_failure) return "the JIT " + compiled.jit_failure->message.text;
  return compiled.reason_to_skip.value_or("an allocation fails");
} catch (const bpf::InvalidCase& invalid) {
  return invalid.what();
}

std::vector<std::string> assembly_of(const ListingRecord::Part& part) {
  std::vector<std::string> texts(part.lines.size());
  std::ranges::transform(part.lines, texts.begin(), &ListingRecord::Line::assembly);
  return texts;
}

std::string without_distance(const ListingRecord::Line& line) {
  const bool branches = arm64::effects_of(line.word).branch != arm64::Branch::none;
  return branches ? line.assembly.substr(0, line.assembly.rfind('#')) : line.assembly;
}

}  // namespace

DiffRecord make_diff(std::string name, const bpf::Case& test_case, oracle::Oracle& before,
                     oracle::Oracle& after) {
  DiffRecord diff{std::move(name)};
  if (const auto reason = why_no_code(before, test_case)) diff.reason = "at the base, " + *reason;
  if (const auto reason = why_no_code(after, test_case)) diff.reason = *reason;
  if (!diff.reason.empty()) return diff;
  const auto old_listing = make_listing(test_case, std::nullopt, before);
  const auto new_listing = make_listing(test_case, std::nullopt, after);
  bool has_moved = false;
  std::vector<DiffRecord::Change> beyond_distances;
  for (std::size_t function = 0; function < new_listing.size(); ++function) {
    for (std::size_t index = 0; index < new_listing[function].parts.size(); ++index) {
      const ListingRecord::Part& old_part = old_listing[function].parts[index];
      const ListingRecord::Part& part = new_listing[function].parts[index];
      diff.before += old_part.lines.size();
      diff.after += part.lines.size();
      has_moved = has_moved || old_part.lines.size() != part.lines.size();
      const auto word = &ListingRecord::Line::word;
      if (std::ranges::equal(old_part.lines, part.lines, {}, word, word)) continue;
      diff.changes.push_back({new_listing[function].title, part.slot, part.text,
                              assembly_of(old_part), assembly_of(part)});
      if (!std::ranges::equal(old_part.lines, part.lines, {}, without_distance, without_distance))
        beyond_distances.push_back(diff.changes.back());
    }
  }
  // Code that grows or shrinks changes every branch across it, which would bury the real change.
  if (has_moved) diff.changes = std::move(beyond_distances);
  return diff;
}

}  // namespace jitcheck::check
