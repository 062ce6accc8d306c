#include "reports/render/sarif.hpp"

#include <nlohmann/json.hpp>

#include <set>

#include "reports/render/finding_text.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::reports {
namespace {

using Sarif = nlohmann::ordered_json;

// In a SARIF message, braces mark placeholders and brackets mark links, so both are escaped.
Sarif message_of(std::string_view text) {
  std::string plain;
  for (const char letter : text) {
    if (std::string_view("[]\\").contains(letter)) plain += '\\';
    plain.append(letter == '{' || letter == '}' ? 2 : 1, letter);
  }
  return {{"text", plain}};
}

Sarif location_of(const Site& site) {
  std::string uri;
  for (const char letter : site.file)
    uri += is_word_letter(letter) || std::string_view("/.-").contains(letter)
               ? std::string(1, letter)
               : std::format("%{:02X}", static_cast<unsigned char>(letter));
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", uri}, {"uriBaseId", "SRCROOT"}}},
            {"region", {{"startLine", std::max(site.line, 1U)}}}}}};
}

Sarif result_for(const FindingRecord& finding, const Report& report) {
  // Viewers drop a result that has no place.
  const Site somewhere{"arch/arm64/net/bpf_jit_comp.c"};
  Sarif related = Sarif::array();
  for (const Blame& blame : finding.blames) {
    Sarif location = location_of(blame.site);
    location["id"] = related.size();
    location["message"] = message_of(blame.role);
    related.push_back(std::move(location));
  }
  return {
      {"ruleId", name_of(finding.kind)},
      {"level", finding.is_new() ? "error" : "note"},
      {"baselineState", finding.is_new() ? "new" : "unchanged"},
      {"message", message_of(headline(finding) + "\n" + print_details(finding, report, false))},
      {"locations",
       Sarif::array({location_of(finding.blames.empty() ? somewhere : finding.blames[0].site)})},
      {"relatedLocations", related},
      {"partialFingerprints", {{"jitcheckId/v1", finding.id}}}};
}

}  // namespace

std::string as_sarif(const Report& report) {
  Sarif rules = Sarif::array(), results = Sarif::array(), notifications = Sarif::array();
  std::set<FindingKind> kinds;
  for (const FindingRecord& finding : report.findings) {
    results.push_back(result_for(finding, report));
    if (kinds.insert(finding.kind).second)
      rules.push_back({{"id", name_of(finding.kind)},
                       {"shortDescription",
                        {{"text", std::format("arm64 BPF JIT: {}", name_of(finding.kind))}}}});
  }
  for (const std::string& gap : report.gaps)
    notifications.push_back({{"level", "warning"}, {"message", message_of("NOT CHECKED: " + gap)}});
  for (const std::string& unmet : report.unmet)
    notifications.push_back({{"level", "error"}, {"message", message_of("FAIL: " + unmet)}});
  for (const std::string& error : report.run_errors)
    notifications.push_back({{"level", "error"}, {"message", message_of("ERROR: " + error)}});
  const Sarif invocation{{"executionSuccessful", report.run_errors.empty()},
                         {"toolExecutionNotifications", notifications}};
  const Sarif run{
      {"tool",
       {{"driver", {{"name", "jitcheck"}, {"version", JITCHECK_VERSION}, {"rules", rules}}}}},
      {"invocations", Sarif::array({invocation})},
      {"results", results},
      {"properties", {{"verdict", report.verdict.line}}}};
  return Sarif{{"version", "2.1.0"}, {"runs", Sarif::array({run})}}.dump(
             2, ' ', true, Sarif::error_handler_t::replace) +
         "\n";
}

}  // namespace jitcheck::reports
