#include "solver/result.hpp"

#include <nlohmann/json.hpp>

#include "bpf/case/parser.hpp"
#include "bpf/case/printer.hpp"

namespace jitcheck::solver {

using nlohmann::json;

std::string serialize(const RuleResult& result) {
  const RuleRecord& record = result.record;
  json refutations = json::array();
  for (const Refutation& each : result.refutations) {
    refutations.push_back({each.claim.key, each.values,
                           each.test_case ? print_case(*each.test_case) : "", each.expected,
                           each.actual, each.form, each.huge_refusal, each.claim.text});
  }
  json examples = json::array();
  for (const bpf::Case& each : result.examples) examples.push_back(print_case(each));
  return json{record.name, record.status,    record.seconds, record.paths, record.doubt,
              refutations, record.is_reused, record.remark,  examples}
      .dump(-1, ' ', false, json::error_handler_t::replace);
}

RuleResult deserialize(const std::string& text) {
  const json fields = json::parse(text);
  RuleResult result{{fields[0], fields[1], fields[2], fields[3], fields[4]}};
  result.record.is_reused = fields[6];
  result.record.remark = fields[7];
  for (const std::string each : fields[8]) result.examples.push_back(bpf::parse_case(each));
  for (const json& each : fields[5]) {
    const std::string test_case = each[2];
    Message claim;
    claim.key = each[0];
    claim.text = each[7];
    result.refutations.push_back(
        {std::move(claim), each[1],
         test_case.empty() ? std::nullopt : std::optional(bpf::parse_case(test_case)), each[3],
         each[4], each[5], each[6]});
  }
  return result;
}

}  // namespace jitcheck::solver
