#include <nlohmann/json.hpp>

#include "probe/answer.hpp"
#include "support/format.hpp"

namespace jitcheck::probe {
namespace {

using Json = nlohmann::ordered_json;

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json to_json(const SourceListing& listing) {
  Json lines = Json::array();
  for (const SourceListing::Line& line : listing.lines) {
    lines.push_back({{"line", line.number},
                     {"relative_line", line.number - listing.first_line},
                     {"source", line.text},
                     {"can_probe", line.has_code}});
  }
  return {{"function", listing.function},
          {"file", listing.file},
          {"line", listing.first_line},
          {"lines", lines}};
}

Json to_json(const SiteRecord& site, bool is_hosted) {
  Json json{{"function", site.function},
            {"file", site.file},
            {"line", site.line},
            {"relative_line", site.line - site.first_line},
            {"inlined_in", site.inlined_in}};
  if (!is_hosted) {
    json.update({{"symbol", site.symbol},
                 {"offset", site.offset},
                 {"address", std::format("{:#x}", site.address)},
                 {"definition", or_null(site.definition)}});
  }
  json["variables"] = json["unavailable"] = Json::array();
  for (const Whereabouts& value : site.values) {
    Json& added = json[value.lack.empty() ? "variables" : "unavailable"].emplace_back(
        Json{{"name", value.name},
             {"type", value.type},
             {"size", value.size},
             {"signed", value.is_signed}});
    if (!value.lack.empty()) added["reason"] = value.lack;
    if (value.lack.empty() && !is_hosted) added["location"] = value.location;
  }
  return json;
}

Json to_json(const Hit& hit) {
  Json values = Json::array();
  for (const Reading& each : hit.readings) {
    Json number;
    if (each.number) number = each.is_signed ? Json(as_signed(*each.number)) : Json(*each.number);
    values.push_back(
        {{"name", each.name}, {"type", each.type}, {"value", number}, {"text", each.text}});
  }
  return {{"program", hit.program},
          {"subprogram", hit.function},
          {"slot", hit.slot ? Json(*hit.slot) : Json()},
          {"bpf", or_null(hit.instruction)},
          {"values", values}};
}

}  // namespace

std::string as_json(const Answer& answer) {
  Json json{{answer.is_hosted ? "kernel" : "binary", answer.title}, {"notes", answer.notes}};
  for (const SourceListing& listing : answer.listings)
    json["functions"].push_back(to_json(listing));
  for (const SiteRecord& site : answer.sites)
    json["sites"].push_back(to_json(site, answer.is_hosted));
  if (!answer.script.empty()) json["text"] = answer.script;
  if (answer.hits) {
    json.update({{"hit_count", answer.hit_count}, {"hits", Json::array()}});
    for (const Hit& hit : *answer.hits) json["hits"].push_back(to_json(hit));
  }
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace jitcheck::probe
