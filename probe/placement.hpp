// Chooses the addresses at which a line is probed.
#pragma once

#include "probe/answer.hpp"
#include "probe/scope.hpp"

namespace jitcheck::probe {

// A site, with what is to be read there.
struct Placement {
  Site site;
  std::vector<Fetch> fetches;
};

// Throws InputError unless each expression can be had at some site. What the others lack, it notes.
std::vector<Placement> place(const Binary& binary, const std::vector<Site>& sites,
                             const std::vector<Expression>& expressions, const FetchFilter& filter,
                             std::vector<std::string>& notes);

// Such as "do_truncate+88".
std::string name_of_address(const Binary& binary, Word address);
// Without values.
SiteRecord record_of(const Binary& binary, const Site& site);

}  // namespace jitcheck::probe
