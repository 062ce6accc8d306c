#include "solver/answers.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

namespace jitcheck::solver {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Answers::Known, cores, models)

namespace {

// To try more would take longer than to ask Z3.
constexpr std::size_t kMostModelsOfACondition = 48;

// Returns whether the list has grown.
template <class Answer>
bool put_once(std::vector<Answer>& answers, Answer answer, std::size_t most = ~std::size_t{0}) {
  if (std::ranges::contains(answers, answer)) return false;
  const bool is_full = answers.size() == most;
  if (is_full) answers.erase(answers.begin());
  answers.push_back(std::move(answer));
  return !is_full;
}

}  // namespace

const Answers::Known* Answers::about(const std::string& condition) const {
  const auto found = all_.find(condition);
  return found != all_.end() ? &found->second : nullptr;
}

void Answers::add(const std::string& condition, Core core) {
  added_[condition].cores.push_back(std::move(core));
}

void Answers::add(const std::string& condition, Values model) {
  added_[condition].models.push_back(std::move(model));
}

std::string Answers::serialize_all() const { return nlohmann::json(all_).dump(); }
std::string Answers::take_added() { return nlohmann::json(std::exchange(added_, {})).dump(); }

void Answers::merge(const std::string& text) {
  const auto table = nlohmann::json::parse(text, nullptr, false);
  if (table.is_discarded()) return;
  for (auto& [condition, news] : table.get<Table>()) {
    Known& known = all_[condition];
    for (Core& core : news.cores) size_ += put_once(known.cores, std::move(core)) ? 1 : 0;
    for (Values& model : news.models)
      size_ += put_once(known.models, std::move(model), kMostModelsOfACondition) ? 1 : 0;
  }
}

}  // namespace jitcheck::solver
