// A rule is a function that computes with terms and asks its Path wherever it needs a concrete
// answer. It is run again for each sequence of answers that some input gives.
#pragma once

#include <any>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include "reports/model/message.hpp"
#include "solver/queries.hpp"
#include "support/error.hpp"

namespace jitcheck::solver {

// A claim fails on this path, for every input that takes it.
struct ClaimViolation : std::exception {
  ClaimViolation(Message broken, bool can_be_seen)
      : claim(std::move(broken)), runs_show_it(can_be_seen) {}
  Message claim;
  bool runs_show_it;
};

// IR or an A64 word that the prover does not understand.
class NotUnderstood : public std::runtime_error {
 public:
  template <class... Args>
  explicit NotUnderstood(std::format_string<Args...> format, Args&&... args)
      : std::runtime_error(std::format(format, std::forward<Args>(args)...)) {}
};

class Path {
 public:
  // It starts as the path that answers each fork with true.
  Path(Graph& graph, Queries& queries);
  Path(const Path&) = delete;
  Path& operator=(const Path&) = delete;
  ~Path() { graph_.share_product = nullptr; }

  // Starts again, as the next path in depth-first order. False if this was the last.
  bool advance();

  // What `work` returns. A later path that comes here in the same state, with an equal `key`, and
  // that answers the forks in `work` alike, gets a copy without the work. So `work` must depend on
  // nothing but `key`, and change nothing but this path.
  template <class Key, class Work>
  std::invoke_result_t<Work> shared_with_later_paths(const Key& key, Work work) {
    using Kept = std::pair<Key, std::invoke_result_t<Work>>;
    for (const Stage& stage : stages_) {
      const Kept* kept = std::any_cast<Kept>(&stage.kept);
      if (kept == nullptr || !state_.is_same_as(stage.before) || kept->first != key) continue;
      skip(stage);
      return kept->second;
    }
    State before = state_;
    auto result = work();
    keep({std::move(before), state_, Kept(key, result)});
    return result;
  }

  [[nodiscard]] const Graph& graph() const { return graph_; }
  Term variable(const std::string& name, unsigned width,
                Dependence::Kind kind = Dependence::input) {
    return graph_.variable(name, width, kind);
  }
  Term numbered_variable(const std::string& stem, std::size_t number, unsigned width) {
    return graph_.numbered_variable(stem, number, width);
  }
  Condition flag(const std::string& name) { return Condition::from_bit(variable(name, 1)); }
  // Another variable each time.
  Term fresh(const std::string& name, unsigned width = 64);

  // From here on fresh() repeats its variables, so that a second JIT gets the inputs of the first.
  void repeat_fresh() { state_.fresh_counts.clear(); }

  // Throws NotUnderstood if it cannot hold: the rule would be true of nothing.
  void assume(Condition condition);
  bool decide(Condition condition, std::string_view purpose = "which way does a branch go?");
  Word choose(Term term);
  // Forks; the side on which it fails ends with a ClaimViolation.
  void require(Condition condition, Claim claim, bool runs_show_it = true);
  void require(Condition condition, const Message& claim, bool runs_show_it = true);

  bool is_certain(Condition condition);
  // The variable, extended, that the term always equals on this path; or else the term. A value
  // that has been encoded and decoded is hard for Z3, which then faces it once and not in each
  // claim.
  Term as_variable(Term term);
  std::optional<std::vector<Word>> values_of(Term term, std::size_t limit) {
    return queries_.values_of(consult_about(term), term, limit);
  }

  // Narrows the path, if it can, once it has ended: for the sake of a better counterexample.
  bool prefer(Condition condition);
  Model model();
  // With every variable at zero.
  [[nodiscard]] Word value_at_zero(Term term) const { return zeros_(term); }

  [[nodiscard]] Condition taken() const { return state_.taken; }
  // How often it has given an answer that another path might not give.
  [[nodiscard]] std::size_t consultations() const { return state_.consultations; }
  // Those of them that decide() has given, in order.
  struct Decision {
    Condition condition;
    bool truth;
  };
  [[nodiscard]] const std::vector<Decision>& decisions() const { return decisions_; }
  // The variables that the path depends on, with their values.
  [[nodiscard]] std::string describe(const Model& model) const;

  // False once the path stands for more states than can occur: it can then prove, but not refute.
  bool is_exact = true;

 private:
  struct Product {
    Operation operation;
    unsigned bits;
    Term left, right, result;
    bool operator==(const Product&) const = default;
  };

  struct State {
    std::size_t forks = 0;
    std::size_t consultations = 0;
    Condition taken = true;             // all its answers at forks
    std::vector<Condition> conditions;  // answers and assumptions
    std::map<std::string, unsigned> fresh_counts;
    std::vector<Product> products;

    // But for the consultations.
    [[nodiscard]] bool is_same_as(const State& other) const;
  };

  struct Stage {
    State before, after;
    std::any kept;
  };

  std::span<const Condition> consult_about(Term term);
  void remember(Condition condition, bool truth);
  Term share(const Product& product);
  void keep(Stage stage);
  void skip(const Stage& stage);

  Graph& graph_;
  Queries& queries_;
  Model zeros_;
  std::vector<Decision> answers_;  // to the first forks; later forks are added, answered with true
  std::deque<Stage> stages_;       // only those whose forks have these answers
  State state_;
  std::vector<Decision> decisions_;
  std::unordered_map<Bit, bool> decided_;  // also conditions that the others imply
};

// Runs `rule` on every path. Throws ToolError unless the paths together cover all of its inputs.
void explore(Graph& graph, Smt& smt, const std::function<void(Path&)>& rule);
// Likewise, with the answers that other rules on this graph have got.
void explore(Graph& graph, Smt& smt, Queries& queries, const std::function<void(Path&)>& rule);

}  // namespace jitcheck::solver
