#include "solver/queries.hpp"

#include <algorithm>
#include <ranges>

#include "support/error.hpp"

namespace jitcheck::solver {
namespace {

constexpr std::size_t kModelsKept = 64;

std::vector<Bit> sorted_literals(std::span<const Condition> conditions) {
  std::vector<Bit> literals(conditions.size());
  std::ranges::transform(conditions, literals.begin(), literal_of);
  std::ranges::sort(literals);
  literals.erase(std::ranges::unique(literals).begin(), literals.end());
  return literals;
}

// The last condition is the new one, and so the likeliest to fail.
bool satisfies(const Model& model, std::span<const Condition> conditions) {
  return std::ranges::all_of(std::views::reverse(conditions),
                             [&](Condition each) { return model.holds(each); });
}

bool bring_fitting_forward(std::deque<Model>& models, std::span<const Condition> conditions) {
  const auto fitting =
      std::ranges::find_if(models, [&](const Model& each) { return satisfies(each, conditions); });
  if (fitting == models.end()) return false;
  std::rotate(models.begin(), fitting, fitting + 1);
  return true;
}

const Model& put_first(std::deque<Model>& models, Model model) {
  if (models.size() == kModelsKept) models.pop_back();
  return models.emplace_front(std::move(model));
}

}  // namespace

std::vector<Condition> Queries::relevant_to(std::span<const Condition> known, Term term) {
  Dependence::Variables variables = dependence_of(term).variables;
  const auto touches = [&](Condition each) {
    return (dependence_of(each.bit()).variables & variables).any();
  };
  for (Dependence::Variables before; before != variables;) {
    before = variables;
    for (const Condition& each : known) {
      if (touches(each)) variables |= dependence_of(each.bit()).variables;
    }
  }
  std::vector<Condition> relevant;
  std::ranges::copy_if(known, std::back_inserter(relevant), touches);
  return relevant;
}

Queries::Key Queries::key_of(std::span<const Condition> conditions, Term term) {
  Key key;
  for (const Condition& each : conditions) key.push_back(each.bit().node()->index);
  std::ranges::sort(key);
  key.push_back(term.node()->index);
  return key;
}

std::optional<Smt::Answer> Queries::recall(std::span<const Condition> conditions) {
  const Answers::Known* known = shared_->about(digests_.of(conditions.back()));
  if (known == nullptr) return std::nullopt;
  for (const Answers::Core& names : known->cores) {
    Smt::Core core;
    for (const std::string& name : names) {
      const auto found = std::ranges::find_if(
          conditions, [&](Condition each) { return digests_.of(each) == name; });
      if (found == conditions.end()) break;
      core.push_back(*found);
    }
    if (core.size() == names.size()) return core;
  }
  for (const Answers::Values& values : std::views::reverse(known->models)) {
    Assignment assignment = models_.front().assignment();
    assignment.resize(graph_.variables().size());
    for (const auto& [name, value] : values) {
      if (const auto found = graph_.variables().find(name); found != graph_.variables().end())
        assignment[graph_.source(found->second).variable] = value;
    }
    if (Model model(graph_, std::move(assignment)); satisfies(model, conditions)) return model;
  }
  return std::nullopt;
}

void Queries::share(std::span<const Condition> conditions, const Smt::Answer& answer) {
  const std::string& last = digests_.of(conditions.back());
  if (const auto* core = std::get_if<Smt::Core>(&answer)) {
    Answers::Core names;
    for (const Condition& each : *core) names.push_back(digests_.of(each));
    std::ranges::sort(names);
    return shared_->add(last, std::move(names));
  }
  Answers::Values values;
  for (const Source* variable : variables_of(conditions, graph_))
    values[variable->name] = std::get<Model>(answer).assignment()[variable->variable];
  shared_->add(last, std::move(values));
}

Smt::Answer Queries::recall_or_solve(std::span<const Condition> conditions,
                                     std::string_view purpose) {
  if (auto recalled = shared_ != nullptr ? recall(conditions) : std::nullopt)
    return std::move(*recalled);
  Smt::Answer answer = smt_.solve(conditions, purpose, models_.front().assignment());
  if (shared_ != nullptr) share(conditions, answer);
  return answer;
}

const Model* Queries::model_of(std::span<const Condition> conditions, std::string_view purpose) {
  auto& cores = cores_[literal_of(conditions.empty() ? Condition(true) : conditions.back())];
  const std::vector<Bit> literals = sorted_literals(conditions);
  if (std::ranges::any_of(cores,
                          [&](const auto& core) { return std::ranges::includes(literals, core); }))
    return nullptr;
  if (bring_fitting_forward(models_, conditions)) return &models_.front();
  Smt::Answer found = recall_or_solve(conditions, purpose);
  if (const auto* core = std::get_if<Smt::Core>(&found)) {
    cores.push_back(sorted_literals(*core));
    return nullptr;
  }
  return &put_first(models_, std::get<Model>(std::move(found)));
}

Model Queries::witness_of(std::span<const Condition> conditions) {
  if (bring_fitting_forward(witnesses_, conditions)) return witnesses_.front();
  Smt::Answer found = smt_.solve(conditions, "which input takes this path?",
                                 witnesses_.front().assignment(), Smt::Use::witnesses);
  if (!std::holds_alternative<Model>(found))
    throw ToolError("no input takes a path that was explored");
  return put_first(witnesses_, std::get<Model>(std::move(found)));
}

bool Queries::is_possible(std::span<const Condition> known, Condition condition,
                          std::string_view purpose) {
  if (condition.bit().is_constant()) return condition.is_surely(true);
  std::vector<Condition> conditions = relevant_to(known, condition.bit());
  Key key = key_of(conditions, condition.bit());
  if (const auto answered = possible_.find(key); answered != possible_.end())
    return answered->second;
  conditions.push_back(condition);
  const bool answer = model_of(conditions, purpose) != nullptr;
  return possible_[std::move(key)] = answer;
}

std::optional<std::vector<Word>> Queries::values_of(std::span<const Condition> known, Term term,
                                                    std::size_t limit) {
  if (term.is_constant()) return std::vector{term.constant()};
  std::vector<Condition> conditions = relevant_to(known, term);
  Key key = key_of(conditions, term);
  key.push_back(limit);
  if (const auto answered = values_.find(key); answered != values_.end()) return answered->second;
  std::vector<Word> values;
  while (const Model* model =
             values.size() <= limit ? model_of(conditions, "has a term another value?") : nullptr) {
    values.push_back((*model)(term));
    conditions.push_back(!equal(term, values.back()));
  }
  std::ranges::sort(values);
  return values_[std::move(key)] = values.size() <= limit ? std::optional(values) : std::nullopt;
}

}  // namespace jitcheck::solver
