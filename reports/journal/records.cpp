#include "reports/journal/records.hpp"

#include <algorithm>

#include "reports/journal/fields.hpp"
#include "support/text.hpp"

namespace jitcheck::journal {

void fields(auto& archive, RunRecord::Patch& patch) { archive(patch.name, patch.digest); }

void fields(auto& archive, RunRecord& run) {
  archive(run.id, run.follows, run.started, run.version, run.command, run.kernel, run.commit,
          run.tree, run.base, run.patches, run.configuration, run.seed, run.jobs, run.shard,
          run.shards);
}

void fields(auto& archive, WorkerRecord::Namespace& space) { archive(space.device, space.inode); }

void fields(auto& archive, WorkerRecord& worker) {
  archive(worker.host, worker.pid, worker.tid, worker.namespaces, worker.job, worker.started);
}

void fields(auto& archive, ProgressRecord& progress) {
  archive(progress.seconds, progress.cpu_seconds, progress.programs, progress.executions,
          progress.lines_reached, progress.branches_reached, progress.corpus_files,
          progress.worker_bytes);
}

void fields(auto& archive, PlanRecord& plan) { archive(plan.rules); }

void fields(auto& archive, RuleRecord& rule) {
  using Status = RuleRecord::Status;
  archive(rule.name, Choice<Status>{rule.status, Status::error, Status::error}, rule.seconds,
          rule.paths, rule.doubt, rule.findings, rule.is_reused);
}

void fields(auto& archive, Site& site) { archive(site.file, site.line, site.function, site.text); }

void fields(auto& archive, Blame& blame) {
  archive(blame.role, blame.site, blame.word, blame.callers);
}

void fields(auto& archive, FindingRecord& finding) {
  archive(finding.id, Choice<FindingKind>{finding.kind, FindingKind::rule, FindingKind::mismatch},
          Choice<Novelty>{finding.novelty, Novelty::in_baseline, Novelty::is_new},
          finding.case_path, finding.instructions, finding.message, finding.origin, finding.blames,
          finding.note, finding.fixed_by, finding.expected, finding.actual,
          Choice<Consequence>{finding.consequence, Consequence::encoding,
                              Consequence::memory_or_control},
          finding.is_accepted, finding.verifier_remark, finding.configuration, finding.replay,
          finding.cures, finding.listing, finding.rule, finding.verifier_log);
}

void fields(auto& archive, Entry& entry) {
  using State = Entry::State;
  archive(entry.finding, Choice<State>{entry.state, State::not_run, State::open}, entry.part_of,
          entry.tree, entry.tree_options);
}

void fields(auto& archive, CoverageRecord::Point& point) {
  archive(point.line, point.function, point.way, point.is_reached);
}

void fields(auto& archive, CoverageRecord::File& file) {
  archive(file.path, file.source, file.points);
}

void fields(auto& archive, CoverageRecord& coverage) {
  archive(coverage.files, coverage.functions_not_run);
}

void fields(auto& archive, ReviewRecord& review) {
  archive(review.base, review.fixed, review.changed_lines, review.not_reached, review.deleted_lines,
          review.deleted_not_reached, review.unrelated, review.newly_rejected);
}

void fields(auto& archive, GapRecord& gap) { archive(gap.text, gap.names); }

void fields(auto& /*archive*/, EndRecord& /*end*/) {}
void fields(auto& archive, CaveatRecord& caveat) { archive(caveat.text, caveat.waived); }
void fields(auto& archive, FailureRecord& failure) { archive(failure.error, failure.unmet); }

namespace {

template <std::size_t Index = 0>
Record empty_record(std::size_t index) {
  if constexpr (Index + 1 < std::variant_size_v<Record>) {
    if (index != Index) return empty_record<Index + 1>(index);
  }
  return Record(std::in_place_index<Index>);
}

// A directory may come from another machine, and its entries name files that get moved.
bool stays_in_directory(const FindingRecord& finding) {
  const auto is_plain = [](std::string_view text, std::string_view others) {
    return std::ranges::all_of(
        text, [&](char letter) { return is_word_letter(letter) || others.contains(letter); });
  };
  const std::string& path = finding.case_path;
  return !finding.id.empty() && is_plain(finding.id, "-") && is_plain(path, "-./") &&
         !path.contains("..") && !path.starts_with('/') &&
         (path.empty() || path.ends_with(".case"));
}

}  // namespace

std::string encode(Record record) {
  Encoder encoder;
  std::visit([&](auto& each) { fields(encoder, each); }, record);
  return std::move(encoder.bytes);
}

std::optional<Record> decode(std::uint32_t type, std::string_view payload) {
  Record record = empty_record(type - 1);
  Decoder decoder(payload);
  try {
    std::visit([&](auto& each) { fields(decoder, each); }, record);
  } catch (const Decoder::Malformed&) {
    return std::nullopt;
  }
  const auto* entry = std::get_if<Entry>(&record);
  if (entry != nullptr && !stays_in_directory(entry->finding)) return std::nullopt;
  return record;
}

}  // namespace jitcheck::journal
