#include "solver/ir/pure_calls.hpp"

#include <algorithm>
#include <ranges>

namespace jitcheck::solver::ir {
namespace {

Word digest_of_call(std::size_t function, const auto& arguments) {
  Word digest = function;
  for (const Term& each : arguments)
    digest =
        (digest * 0x9e3779b97f4a7c15) + (each.is_constant() ? each.constant() : each.node()->index);
  return digest;
}

}  // namespace

PureCalls::Calls& PureCalls::calls_for(bool are_constant, const Path& path) {
  if (are_constant) return constant_;
  if (std::exchange(graph_, path.graph().serial()) != path.graph().serial()) symbolic_.clear();
  return symbolic_;
}

const PureCall* PureCalls::recall(std::size_t function, std::span<const Value> arguments,
                                  Path& path) {
  if (function >= has_been_pure_.size() || !has_been_pure_[function]) return nullptr;
  const auto terms = std::views::transform(arguments, &Value::bits);
  const Calls& calls = calls_for(std::ranges::all_of(terms, &Term::is_constant), path);
  const auto alike = calls.find(digest_of_call(function, terms));
  if (alike == calls.end()) return nullptr;
  const auto falls_so = [&](const Path::Decision& each) {
    return path.decide(each.condition) == each.truth;
  };
  for (const PureCall& call : alike->second) {
    if (call.function == function && std::ranges::equal(call.arguments, terms) &&
        std::ranges::all_of(call.decisions, falls_so))
      return &call;
  }
  return nullptr;
}

void PureCalls::keep(PureCall call, const Path& path) {
  has_been_pure_.resize(std::max(has_been_pure_.size(), call.function + 1));
  has_been_pure_[call.function] = true;
  Calls& calls = calls_for(std::ranges::all_of(call.arguments, &Term::is_constant), path);
  calls[digest_of_call(call.function, call.arguments)].push_back(std::move(call));
}

}  // namespace jitcheck::solver::ir
