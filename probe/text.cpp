#include "support/text.hpp"

#include <algorithm>

#include "probe/answer.hpp"
#include "support/format.hpp"

namespace jitcheck::probe {
namespace {

std::string print_listing(const SourceListing& listing) {
  std::string text = std::format("{} in {}:{}; * marks the lines that can be probed\n",
                                 listing.function, listing.file, listing.first_line);
  for (const SourceListing::Line& line : listing.lines) {
    text += std::format("{}{:>5} {:>6}   {}\n", line.has_code ? '*' : ' ',
                        line.number - listing.first_line, line.number, line.text);
  }
  return text;
}

std::string print_site(const SiteRecord& site, bool is_hosted) {
  std::string text = std::format("{}:{} ({}:{})", site.function, site.line - site.first_line,
                                 site.file, site.line);
  if (!is_hosted) text += std::format(" at {}+{}", site.symbol, site.offset);
  if (!site.inlined_in.empty())
    text += std::format(", inlined in {}", join(site.inlined_in, " in "));
  text += "\n";
  std::size_t type_width = 0, name_width = 0;
  for (const Whereabouts& value : site.values) {
    type_width = std::max(type_width, value.type.size());
    name_width = std::max(name_width, value.name.size());
  }
  for (const Whereabouts& value : site.values) {
    const std::string place = !value.lack.empty() ? "(" + value.lack + ")"
                              : is_hosted         ? ""
                                                  : value.location;
    text += std::format("  {}\n", trim(std::format("{:<{}}  {:<{}}  {}", value.type, type_width,
                                                   value.name, name_width, place)));
  }
  return text;
}

std::string print_hit(const Hit& hit) {
  std::string place = hit.program;
  if (hit.slot) {
    place += std::format("+{}: {}", *hit.slot, hit.instruction);
  } else if (hit.function != 0) {
    place += std::format(", subprogram {}", hit.function);
  }
  std::vector<std::string> values(hit.readings.size());
  std::ranges::transform(hit.readings, values.begin(),
                         [](const Reading& each) { return each.name + " = " + each.text; });
  return std::format("{}\n", trim(std::format("{:<44}  {}", place, join(values, ", "))));
}

}  // namespace

std::string as_text(const Answer& answer) {
  std::string text;
  // Both a shell and kprobe_events pass over such lines.
  for (const std::string& note : answer.notes)
    text += std::format("# {}\n", replace_all(note, "\n", "\n# "));
  if (!answer.script.empty()) return text + answer.script;
  for (const SourceListing& listing : answer.listings) text += print_listing(listing);
  if (!answer.hits) {
    for (const SiteRecord& site : answer.sites) text += print_site(site, answer.is_hosted);
    return text;
  }
  for (const Hit& hit : *answer.hits) text += print_hit(hit);
  const SiteRecord& site = answer.sites.front();
  return text + std::format("{}:{} ({}:{}) was reached {} on {}\n", site.function,
                            site.line - site.first_line, site.file, site.line,
                            counted(answer.hit_count, "time"), answer.title);
}

}  // namespace jitcheck::probe
