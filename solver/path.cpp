#include "solver/path.hpp"

#include <algorithm>

namespace jitcheck::solver {
namespace {

constexpr std::size_t kMostChoices = 256, kMostStages = 16;
constexpr const char* kDidNotRepeat = "a rule did not repeat its path";

}  // namespace

Path::Path(Graph& graph, Queries& queries) : graph_(graph), queries_(queries), zeros_(graph, {}) {
  graph.share_product = [this](Operation operation, unsigned bits, Term left, Term right,
                               Term result) {
    return share({operation, bits, left, right, result});
  };
}

bool Path::advance() {
  if (state_.forks != answers_.size()) throw ToolError(kDidNotRepeat);
  while (!answers_.empty() && !answers_.back().truth) answers_.pop_back();
  if (answers_.empty()) return false;
  answers_.back().truth = false;
  std::erase_if(stages_, [&](const Stage& each) { return each.after.forks >= answers_.size(); });
  state_ = {};
  decisions_.clear();
  decided_.clear();
  is_exact = true;
  return true;
}

bool Path::State::is_same_as(const State& other) const {
  return forks == other.forks &&
         std::ranges::equal(conditions, other.conditions, &Condition::is_same_as) &&
         fresh_counts == other.fresh_counts && products == other.products;
}

void Path::keep(Stage stage) {
  if (stages_.size() == kMostStages) stages_.pop_front();
  stages_.push_back(std::move(stage));
}

void Path::skip(const Stage& stage) {
  const std::size_t so_far = state_.consultations;
  state_ = stage.after;
  state_.consultations = so_far + (stage.after.consultations - stage.before.consultations);
}

// Z3 cannot show two multipliers or dividers equal, but it can their operands.
Term Path::share(const Product& product) {
  ++state_.consultations;
  for (const Product& earlier : state_.products) {
    if (earlier.operation != product.operation || earlier.bits != product.bits) continue;
    if (is_certain(equal(earlier.left, product.left) && equal(earlier.right, product.right)) ||
        (product.operation == Operation::multiply &&
         is_certain(equal(earlier.left, product.right) && equal(earlier.right, product.left)))) {
      return earlier.result;
    }
  }
  return state_.products.emplace_back(product).result;
}

Term Path::fresh(const std::string& name, unsigned width) {
  ++state_.consultations;
  return numbered_variable(name + "_", state_.fresh_counts[name]++, width);
}

std::span<const Condition> Path::consult_about(Term term) {
  if (!term.is_constant()) ++state_.consultations;
  return state_.conditions;
}

void Path::remember(Condition condition, bool truth) {
  decided_[literal_of(condition)] = truth;
  decided_[literal_of(condition) ^ 1] = !truth;
}

bool Path::prefer(Condition condition) {
  if (!queries_.is_possible(consult_about(condition.bit()), condition, "can this hold too?"))
    return false;
  if (!condition.bit().is_constant()) {
    state_.conditions.push_back(condition);
    remember(condition, true);
  }
  return true;
}

void Path::assume(Condition condition) {
  if (!prefer(condition)) throw NotUnderstood("the rule's assumptions cannot all hold");
}

bool Path::is_certain(Condition condition) {
  return !queries_.is_possible(consult_about(condition.bit()), !condition, "can this fail?");
}

Term Path::as_variable(Term term) {
  if (term.is_constant()) return term;
  const unsigned width = field(term, 32, 32) == 0 ? 32 : 64;
  for (const Source* source : variables_of(dependence_of(term).variables, graph_)) {
    const Term extended = zero_extend(sign_extend(graph_.term_of(*source), source->width), width);
    if (is_certain(equal(term, extended))) return extended;
  }
  return term;
}

bool Path::decide(Condition condition, std::string_view purpose) {
  if (condition.bit().is_constant()) return condition.is_surely(true);
  ++state_.consultations;
  if (const auto known = decided_.find(literal_of(condition)); known != decided_.end())
    return decisions_.emplace_back(Decision{condition, known->second}).truth;
  bool truth = !queries_.is_possible(state_.conditions, !condition, purpose);
  if (!truth && queries_.is_possible(state_.conditions, condition, purpose)) {
    if (state_.forks == answers_.size()) answers_.push_back({condition, true});
    const Decision& fork = answers_[state_.forks++];
    // The paths cover all inputs only if both sides of a fork are about the same condition.
    if (!fork.condition.is_same_as(condition)) throw ToolError(kDidNotRepeat);
    truth = fork.truth;
    state_.taken = state_.taken && state_.conditions.emplace_back(truth ? condition : !condition);
  }
  remember(condition, truth);
  return decisions_.emplace_back(Decision{condition, truth}).truth;
}

Word Path::choose(Term term) {
  if (term.is_constant()) return term.constant();
  const auto values = values_of(term, kMostChoices);
  if (!values)
    throw NotUnderstood("a value that must be concrete can be any of over {}", kMostChoices);
  for (const Word value : std::span(*values).first(values->size() - 1)) {
    if (decide(equal(term, value))) return value;
  }
  return values->back();
}

// This overload formats a Message only on failure.
void Path::require(Condition condition, Claim claim, bool runs_show_it) {
  if (!decide(condition, get_format(claim).text)) throw ClaimViolation(claim, runs_show_it);
}

void Path::require(Condition condition, const Message& claim, bool runs_show_it) {
  if (!decide(condition, claim.text)) throw ClaimViolation(claim, runs_show_it);
}

Model Path::model() {
  ++state_.consultations;
  return queries_.witness_of(state_.conditions);
}

std::string Path::describe(const Model& model) const {
  std::string text;
  for (const auto& [name, index] : graph_.variables()) {
    const Source& variable = graph_.source(index);
    const Word value = model(graph_.term_of(variable));
    if (value != 0 &&
        (variable.dependence.variables & dependence_of(state_.taken.bit()).variables).any()) {
      text += std::format("{}{} = {:#x}", text.empty() ? "" : ", ", name.substr(0, name.rfind('.')),
                          value);
    }
  }
  return text;
}

void explore(Graph& graph, Smt& smt, const std::function<void(Path&)>& rule) {
  Queries queries(graph, smt);
  explore(graph, smt, queries, rule);
}

void explore(Graph& graph, Smt& smt, Queries& queries, const std::function<void(Path&)>& rule) {
  Path path(graph, queries);
  do {
    smt.check_time();
    rule(path);
  } while (path.advance());
}

}  // namespace jitcheck::solver
