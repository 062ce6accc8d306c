#include "reports/render/json.hpp"

#include <nlohmann/json.hpp>

#include <utility>

#include "reports/model/coverage.hpp"
#include "reports/render/campaign_text.hpp"
#include "support/text.hpp"

namespace jitcheck::reports {
namespace {

using Json = nlohmann::ordered_json;

// File names and source lines need not be UTF-8.
std::string dump(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

Json null_if_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json to_json(const Site& site) {
  return {{"file", site.file}, {"line", site.line}, {"function", site.function}};
}

Json to_json(const Blame& blame) {
  Json json = to_json(blame.site);
  json["source"] = blame.site.text;
  json["role"] = blame.role;
  json["arm64"] = null_if_empty(blame.assembly);
  json["callers"] = Json::array();
  for (const Site& caller : blame.callers) json["callers"].push_back(to_json(caller));
  for (const auto& [name, type, value] : blame.locals)
    json["locals"].push_back({{"name", name}, {"type", type}, {"text", value}});
  return json;
}

Json to_json(const ListingRecord& function) {
  Json parts = Json::array();
  for (const ListingRecord::Part& part : function.parts) {
    Json code = Json::array();
    for (const ListingRecord::Line& line : part.lines) {
      code.push_back({{"offset", line.offset},
                      {"word", line.word},
                      {"arm64", line.assembly},
                      {"emitted_by", line.site ? to_json(*line.site) : Json()},
                      {"remark", null_if_empty(line.remark)}});
    }
    parts.push_back({{"slot", part.slot ? Json(*part.slot) : Json()},
                     {"bpf", part.text},
                     {"remark", null_if_empty(part.remark)},
                     {"code", std::move(code)}});
  }
  return {{"function", function.title}, {"parts", std::move(parts)}};
}

Json to_json(const CaseRecord& record) {
  return {{"name", record.name}, {"status", name_of(record.status)}, {"reason", record.reason}};
}

Json to_json(const ImportRecord& import) {
  return {
      {"name", import.name},       {"format", import.format}, {"instructions", import.instructions},
      {"reached", import.reached}, {"inputs", import.inputs}, {"notes", import.notes}};
}

Json to_json(const RuleRecord& record) {
  return {{"name", record.name},        {"status", name_of(record.status)},
          {"seconds", record.seconds},  {"paths", record.paths},
          {"reason", record.doubt},     {"findings", record.findings},
          {"reused", record.is_reused}, {"remark", record.remark}};
}

Json to_json(const CoverageSummary& summary) {
  Json misses = Json::array();
  for (const auto& [site, ways] : summary.misses)
    misses.push_back({{"file", site.file},
                      {"line", site.line},
                      {"function", site.function},
                      {"source", site.text},
                      {"branches", ways}});
  return {{"lines", summary.lines.total},
          {"lines_reached", summary.lines.reached},
          {"branches", summary.branches.total},
          {"branches_reached", summary.branches.reached},
          {"not_reached", misses}};
}

Json to_json(const CoverageRecord& coverage) {
  Json json = to_json(summarize(coverage));
  json["functions_not_run"] = coverage.functions_not_run;
  json["rewrites"] = Json::object();
  for (const auto& [file, summary] : summarize_rewrites(coverage))
    json["rewrites"][file] = to_json(summary);
  return json;
}

Json to_json(const TreeRecord& tree, const std::string& kernel) {
  Json features, registers;
  for (const auto& [name, is_there] : tree.features) features[name] = is_there;
  for (std::size_t reg = 0; const auto& holder : tree.registers)
    registers[std::format("r{}", reg++)] = holder ? Json(*holder) : Json();
  return {{"kernel", kernel},
          {"features", features},
          {"options", split_words(tree.options)},
          {"registers", registers},
          {"inlined_helpers", tree.inlined_helpers},
          {"tail_call_limit", tree.tail_call_limit},
          {"stack_limit", tree.stack_limit},
          {"frame_limit", tree.frame_limit},
          {"argument_limit", tree.argument_limit},
          {"auxiliary_register", tree.auxiliary_register},
          {"hooks",
           {{"checked", tree.hooks.checked},

            {"unknown", tree.hooks.unknown}}},
          {"limits_out_of_reach", tree.limits_out_of_reach},
          {"empty_slot_counts", tree.empty_slot_counts},
          {"signatures",
           {{"function", tree.function_signatures}, {"struct_ops", tree.operation_signatures}}},
          {"functions_not_run", tree.functions_not_run},
          {"unknown_instructions", tree.unknown_instructions}};
}

Json to_json(const CommitRecord& commit) {
  return {{"name", commit.name},
          {"status", name_of(commit.status)},
          {"reason", commit.reason},
          {"broke", commit.broke},
          {"fixed", commit.fixed}};
}

Json to_json(const ReviewRecord& review, const std::vector<FindingRecord>& findings) {
  const auto with_source = [](const std::vector<Site>& sites) {
    Json lines = Json::array();
    for (const Site& site : sites) lines.emplace_back(to_json(site))["source"] = site.text;
    return lines;
  };
  Json broke = Json::array();
  for (const FindingRecord& finding : findings) {
    if (finding.is_new()) broke.push_back(finding.id);
  }

  return {{"base", review.base},
          {"broke", broke},
          {"fixed", review.fixed},
          {"changed_lines", review.changed_lines},
          {"not_reached", with_source(review.not_reached)},
          {"deleted_lines", review.deleted_lines},
          {"deleted_not_reached", with_source(review.deleted_not_reached)},
          {"unrelated", review.unrelated},
          {"newly_rejected", review.newly_rejected}};
}

Json to_json(const DiffRecord& diff) {
  Json changes = Json::array();
  for (const DiffRecord::Change& change : diff.changes) {
    changes.push_back({{"function", change.function},
                       {"slot", change.slot ? Json(*change.slot) : Json()},
                       {"bpf", change.bpf},
                       {"before", change.before},
                       {"after", change.after}});
  }
  return {{"name", diff.name},
          {"reason", diff.reason},
          {"instructions_before", diff.before},
          {"instructions_after", diff.after},
          {"changes", changes}};
}

Json to_json(const RunRecord& run) {
  Json patches = Json::array();
  for (const auto& [name, digest] : run.patches)
    patches.push_back({{"name", name}, {"digest", digest}});
  return {{"id", run.id},
          {"started", print_time(run.started)},
          {"version", run.version},
          {"command", run.command},
          {"kernel", run.kernel},
          {"commit", null_if_empty(run.commit)},
          {"tree", run.tree},
          {"base", null_if_empty(run.base)},
          {"patches", patches},
          {"configuration", run.configuration},
          {"seed", run.seed},
          {"jobs", run.jobs},
          {"shard", std::format("{}/{}", run.shard, run.shards)}};
}

Json to_json(const WorkerRecord& worker) {
  Json spaces = Json::array();
  for (const auto& [device, inode] : worker.namespaces)
    spaces.push_back(
        {{"name", kNamespaceNames.at(spaces.size())}, {"device", device}, {"inode", inode}});
  return {{"host", worker.host},  {"pid", worker.pid}, {"tid", worker.tid},
          {"namespaces", spaces}, {"job", worker.job}, {"started", print_time(worker.started)}};
}

Json to_json(const ProgressRecord& point) {
  return {{"seconds", point.seconds},
          {"cpu_seconds", point.cpu_seconds},
          {"programs", point.programs},
          {"executions", point.executions},
          {"lines_reached", point.lines_reached},
          {"branches_reached", point.branches_reached},
          {"corpus_files", point.corpus_files},
          {"worker_bytes", point.worker_bytes}};
}

Json to_json(const FindingRecord& finding);

template <class Record>
Json list(const std::vector<Record>& records) {
  Json array = Json::array();
  for (const Record& record : records) array.push_back(to_json(record));
  return array;
}

Json to_json(const FindingRecord& finding) {
  return {{"id", finding.id},
          {"kind", name_of(finding.kind)},
          {"new", finding.is_new()},
          {"case", null_if_empty(finding.case_path)},
          {"instructions", finding.instructions},
          {"message", finding.message},
          {"origin", null_if_empty(finding.origin)},
          {"blame", list(finding.blames)},
          {"note", null_if_empty(finding.note)},
          {"fixed_by", null_if_empty(finding.fixed_by)},
          {"expected", null_if_empty(finding.expected)},
          {"actual", null_if_empty(finding.actual)},
          {"consequence", name_of(finding.consequence)},
          {"verifier_accepts", finding.is_accepted ? Json(*finding.is_accepted) : Json()},
          {"verifier_remark", null_if_empty(finding.verifier_remark)},
          {"verifier_log", null_if_empty(finding.verifier_log)},
          {"configuration", finding.configuration},
          {"replay", finding.replay},
          {"cured_without", finding.cures},
          {"also", list(finding.others)}};
}

Json to_json(const CampaignRecord& campaign) {
  Json progress = Json::array();
  for (const auto& timeline : campaign.timelines) progress.push_back(list(timeline));
  return {{"ended", campaign.has_ended},
          {"warnings", campaign.warnings},
          {"run_count", campaign.run_count},
          {"runs", list(campaign.runs)},
          {"worker_count", campaign.worker_count},
          {"workers", list(campaign.workers)},
          {"progress", progress}};
}

}  // namespace

std::string as_json(const KnownBugs& known) {
  constexpr std::array kStatuses{"present", "absent", "does-not-apply", "undecided"};
  Json bugs = Json::array();
  for (const KnownBugs::Bug& bug : known.bugs)
    bugs.push_back({{"name", bug.name},
                    {"status", kStatuses[std::to_underlying(bug.presence.status)]},
                    {"reason", bug.presence.reason},
                    {"note", bug.note},
                    {"fixed_by", null_if_empty(bug.fixed_by)},
                    {"subject", null_if_empty(bug.subject)}});
  return dump({{"kernel", known.kernel}, {"known_bugs", bugs}});
}

std::string as_json(const Report& report) {
  if (report.error) return dump({{"error", *report.error}});
  if (report.printout) return *report.printout;
  if (report.tree) return dump(to_json(*report.tree, report.kernel));
  if (report.rule_names) {
    Json rules = Json::array();
    for (const std::string& name : *report.rule_names) rules.push_back({{"name", name}});
    return dump({{"kernel", report.kernel}, {"rules", rules}});
  }
  Json json{{"verdict", report.verdict.line},
            {"kernel", report.kernel},
            {"commit", null_if_empty(report.commit)},
            {"findings", list(report.findings)}};
  if (!report.applied.empty()) json["applied"] = report.applied;
  if (!report.imports.empty()) json["imports"] = list(report.imports);
  if (report.listing) json["listing"] = list(*report.listing);
  if (const auto& made = report.exported) {
    json.update({{"format", made->format},
                 {"text", made->text},
                 {"path", null_if_empty(made->path)},
                 {"shows_failure", made->shows_failure},
                 {"warnings", made->warnings}});
  }
  if (const auto& answer = report.confirmation) {
    json.update({{"status", name_of(answer->status)},
                 {"reason", answer->reason},
                 {"log", answer->log},
                 {"ran", null_if_empty(answer->ran)}});
  }
  if (const auto& fuzzing = report.fuzzing) {
    json["programs"] = fuzzing->programs;
    json["executions"] = fuzzing->executions;
    json["cpu_seconds"] = fuzzing->cpu_seconds;
    json["seed"] = fuzzing->seed;
  }
  if (report.rules || report.fuzzing)
    json.update({{"not_checked", report.not_checked},
                 {"gaps", report.gaps},
                 {"waived", report.waived},
                 {"caveats", report.caveats},
                 {"options_not_honoured", report.options_not_honoured},
                 {"fixed", list(report.fixed)}});
  if (report.review) json["review"] = to_json(*report.review, report.findings);
  if (report.diffs) json["diffs"] = list(*report.diffs);
  if (report.commits) {
    json["commits"] = list(*report.commits);
    json["first_bad"] =
        report.first_bad_commit() != nullptr ? Json(report.first_bad_commit()->name) : Json();
    for (const CommitRecord& commit : *report.commits) {
      if (commit.status == CommitRecord::Status::error && !json.contains("error"))
        json["error"] = commit.reason;
    }
  }
  if (report.campaign) {
    json["not_run"] = list(report.not_run);
    json.update(to_json(*report.campaign));
  }
  if (report.coverage) json["coverage"] = to_json(*report.coverage);
  if (report.rules) {
    json["rules"] = Json::array();
    for (const RuleRecord& rule : *report.rules)
      json["rules"].emplace_back(to_json(rule))["proved_apart_from_known"] =
          report.is_proved_apart_from_known(rule);
  }
  if (report.cases) {
    json["cases"] = list(*report.cases);
    for (const CaseRecord& record : *report.cases) {
      if (record.status == CaseRecord::Status::error && !json.contains("error"))
        json["error"] = record.reason;
    }
  }
  return dump(json);
}

}  // namespace jitcheck::reports
