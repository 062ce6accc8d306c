#include "probe/placement.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace jitcheck::probe {

std::vector<Placement> place(const Binary& binary, const std::vector<Site>& sites,
                             const std::vector<Expression>& expressions, const FetchFilter& filter,
                             std::vector<std::string>& notes) {
  constexpr std::size_t kMostNames = 6;
  std::vector<Placement> placements(sites.size());
  std::ranges::transform(sites, placements.begin(),
                         [](const Site& site) { return Placement{site}; });
  for (const Expression& expression : expressions) {
    std::map<std::string, std::vector<std::string>> lacking;  // places, by what they lack
    std::optional<std::string> misfit;  // functions of one name can have other variables
    std::optional<std::pair<Site, Unavailable>> first_lack;
    bool is_anywhere = false;
    for (auto& [site, all] : placements) {
      const std::string where = name_of_address(binary, site.address);
      std::vector<Fetch> fetches;
      try {
        fetches = Scope(binary, site).fetches_of(expression);
      } catch (const InputError& error) {
        misfit = error.what();
        lacking[*misfit].push_back(where);
      }
      for (Fetch& fetch : fetches) {
        if (filter) filter(fetch);
        if (!fetch.lack) continue;
        lacking[fetch.name + " " + fetch.lack->why].push_back(where);
        if (!first_lack) first_lack = {site, *fetch.lack};
      }
      is_anywhere |= has_any(fetches);
      all.append_range(fetches);
      if (all.size() > kMostFetches) {
        throw InputError("{}: that makes more than {} values; name members or elements",
                         expression.text, kMostFetches);
      }
    }
    if (!is_anywhere) {
      throw InputError("{}", first_lack ? explain_lack(binary, first_lack->first, expression,
                                                       first_lack->second, filter)
                                        : misfit.value_or(""));
    }
    for (const auto& [what, places] : lacking)
      notes.push_back(std::format("at {}, {}", listed(places, kMostNames), what));
  }
  return placements;
}

std::string name_of_address(const Binary& binary, Word address) {
  const Symbol* symbol = binary.symbol_at(address);
  if (symbol == nullptr) return std::format("{:#x}", address);
  return std::format("{}+{}", symbol->name, address - symbol->range.start);
}

SiteRecord record_of(const Binary& binary, const Site& site) {
  const Function& function = *site.function;
  SiteRecord record{function.name, function.file, site.line, function.line};
  record.address = site.address;
  if (const Symbol* symbol = binary.symbol_at(site.address)) {
    record.symbol = symbol->name;
    record.offset = site.address - symbol->range.start;
  }
  for (const Die& caller : site.instance->callers)
    record.inlined_in.emplace(record.inlined_in.begin(), caller.name());
  return record;
}

}  // namespace jitcheck::probe
