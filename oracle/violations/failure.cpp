#include "oracle/violations/failure.hpp"

#include <algorithm>
#include <array>

#include "support/digest.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::oracle {
namespace {

const char* get_symptom_key(Divergence::Symptom symptom) {
  constexpr std::array kKeys{"address", "value", "control", "word", "state", "compile"};
  return kKeys[static_cast<std::size_t>(symptom)];
}

}  // namespace

std::string Divergence::signature() const {
  return std::format("{} at step {} of input {}: {}", name_of(kind), reference_step, input + 1,
                     rule.empty() ? get_symptom_key(symptom) : lower_case(rule.key));
}

bool signature_has_kind(std::string_view signature, FindingKind kind) {
  return signature.starts_with(name_of(kind));
}

bool signature_has_symptom(std::string_view signature, Divergence::Symptom symptom) {
  return signature.ends_with(std::format(": {}", get_symptom_key(symptom)));
}

bool Cause::explains(const Cause& other) const {
  return has_same_effect(other) && variety == other.variety &&
         std::ranges::includes(other.sites, sites);
}

void Failure::add_blame(const Site* site, const char* role) {
  if (site != nullptr && !std::ranges::contains(blames, *site, &Blame::site))
    blames.push_back({role, *site});
}

std::string Failure::id() const {
  std::set<std::string> lines;
  for (const Site& site : cause.sites) {
    lines.insert(std::format("{} {} {}", site.function, site.twins_before, site.text));
  }
  return std::format("{}-{:.8}", name_of(divergence.kind),
                     digest(std::format("{}{}{}\n{}", cause.effect.key, cause.detail.key,
                                        cause.variety.key, join(lines, "\n"))));
}

}  // namespace jitcheck::oracle
