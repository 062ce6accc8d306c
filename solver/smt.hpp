// Asks Z3. No other file sees it.
#pragma once

#include <memory>
#include <span>
#include <variant>

#include "solver/terms/evaluate.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace jitcheck::solver {

struct OutOfTime : std::exception {};

class Smt {
 public:
  // If `queries` is not empty, each query is written into that directory too.
  Smt(const Graph& graph, Seconds time_limit, fs::path queries);
  Smt(const Smt&) = delete;
  Smt& operator=(const Smt&) = delete;
  ~Smt();

  // Sets Z3 up for the next Smt. Done before a fork, it spares every child that work.
  static void prepare();

  // Some of a query's conditions, which cannot all hold.
  using Core = std::vector<Condition>;

  using Answer = std::variant<Model, Core>;
  // Which model Z3 gives depends on all that it was asked before, so each use has a Z3 of its own.
  enum class Use : std::uint8_t { decisions, witnesses };

  // A model in which all hold, with the values of `rest` for variables that they do not have.
  // Throws OutOfTime.
  Answer solve(std::span<const Condition> conditions, std::string_view purpose,
               const Assignment& rest, Use use = Use::decisions);

  void restart_clock() { clock_ = {}; }
  void check_time() const;

 private:
  class Translation;
  class Solvers;

  const Graph& graph_;
  Seconds time_limit_;
  Stopwatch clock_;
  fs::path queries_;
  std::size_t query_count_ = 0;
  std::array<std::unique_ptr<Solvers>, 2> solvers_;  // by use, once they are needed
};

}  // namespace jitcheck::solver
