// Finds the variables that are in scope at an address.
#pragma once

#include "probe/functions.hpp"
#include "probe/values.hpp"

namespace jitcheck::probe {

// The variables that a site can name.
class Scope {
 public:
  Scope(const Binary& binary, const Site& site);

  // The parameters and locals declared by then, but for those that others hide. Outermost first.
  [[nodiscard]] std::vector<Die> variables() const;
  [[nodiscard]] std::vector<Fetch> fetches_of(const Die& variable,
                                              const Expression& expression) const;

  // It may start at a global too. Throws InputError for a name that the function has nowhere.
  [[nodiscard]] std::vector<Fetch> fetches_of(const Expression& expression) const;

 private:
  void enter(const Die& scope);
  [[nodiscard]] bool is_declared(const Die& variable) const;

  Site site_;
  Frame frame_;
  std::vector<Die> locals_;
};

bool has_any(const std::vector<Fetch>& fetches);

// It may mark a fetch as lacking, if a tracer cannot express it.
using FetchFilter = std::function<void(Fetch&)>;

// That it cannot be had at the site, why, and the nearest lines where it can.
std::string explain_lack(const Binary& binary, const Site& site, const Expression& expression,
                         const Unavailable& lack, const FetchFilter& filter);

}  // namespace jitcheck::probe
