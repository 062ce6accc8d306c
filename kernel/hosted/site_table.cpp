#include "kernel/hosted/site_table.hpp"

#include <map>
#include <set>

#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::host {
namespace {

void count_twins(std::vector<Site>& sites) {
  std::map<std::pair<std::string_view, std::string_view>, std::set<unsigned>> lines;
  for (const Site& site : sites) lines[{site.function, site.text}].insert(site.line);
  for (Site& site : sites) {
    const std::set<unsigned>& twins = lines[{site.function, site.text}];
    site.twins_before = std::distance(twins.begin(), twins.find(site.line));
  }
}

}  // namespace

// The file has one line for each site, with tabs between the fields, and then one line for each
// missing symbol.
std::string SiteTable::print() const {
  std::string table;
  for (const Site& site : sites) {
    table += std::format("{}\t{}\t{}\t{}\t{:d}\n", site.file, site.line, site.function,
                         join(split_words(site.text), " "), site.forwards);
  }
  for (const std::string& symbol : missing_symbols) table += symbol + "\n";
  return table;
}

SiteTable SiteTable::parse(std::string_view text) {
  SiteTable table;
  for (const std::string_view line : split_lines(text)) {
    const auto fields = split(line, '\t');
    if (fields.size() != 5) {
      table.missing_symbols.emplace_back(line);
      continue;
    }
    table.sites.push_back({std::string(fields[0]),
                           static_cast<unsigned>(parse_number(fields[1]).value_or(0)),
                           std::string(fields[2]), std::string(fields[3]), fields[4] == "1"});
  }
  count_twins(table.sites);
  return table;
}

}  // namespace jitcheck::host
