#include "solver/smt.hpp"

#include <z3++.h>

#include <algorithm>

#include "support/error.hpp"

namespace jitcheck::solver {

namespace {

using Context = std::shared_ptr<z3::context>;

// A new one takes longer to set up than most rules take.
Context& spare_context(Smt::Use use) {
  static std::array<Context, 2> spare;
  return spare.at(static_cast<std::size_t>(use));
}

Context take_context(Smt::Use use) {
  Context spare = std::move(spare_context(use));
  return spare ? spare : std::make_shared<z3::context>();
}

}  // namespace

void Smt::prepare() {
  for (const Use use : {Use::decisions, Use::witnesses}) spare_context(use) = take_context(use);
}

class Smt::Translation {
 public:
  Translation(const Graph& graph, Use use) : owned(take_context(use)), graph_(graph) {}

  const Context owned;
  z3::context& context = *owned;

  z3::expr truth(Condition condition) {
    return low_bits(condition.bit(), 1) == context.bv_val(1, 1);
  }

  z3::expr variable(const Source& source) {
    return context.bv_const(source.name.c_str(), source.width);
  }

 private:
  z3::expr source(std::size_t index) {
    if (const auto known = sources_.find(index); known != sources_.end()) return known->second;
    return sources_.emplace(index, translate(graph_.source(index))).first->second;
  }

  z3::expr low_bits(Term term, unsigned width) {
    if (term.is_constant())
      return context.bv_val(jitcheck::zero_extend(term.constant(), width), width);
    z3::expr_vector parts(context);
    const auto& ranges = term.node()->ranges;
    for (std::size_t index = ranges.size(); index-- > 0;) {
      if (ranges[index].position < width)
        parts.push_back(
            range(ranges[index], std::min(ranges[index].length, width - ranges[index].position)));
    }
    return parts.size() == 1 ? parts[0] : z3::concat(parts);
  }

  z3::expr range(const BitRange& range, unsigned length) {
    if (range.first <= 1)
      return context.bv_val(range.first == 1 ? mask_of(length) : Word{0}, length);
    const unsigned lowest = position_of(range.first);
    z3::expr part = source(source_of(range.first))
                        .extract(range.repeats ? lowest : lowest + length - 1, lowest);
    if (range.repeats && length > 1) part = z3::sext(part, length - 1);
    return range.first % 2 == 1 ? ~part : part;
  }

  z3::expr translate(const Source& source) {
    if (source.operation == Operation::variable) return variable(source);
    const z3::expr left = low_bits(source.operands[0], source.width);
    const z3::expr right = low_bits(source.operands[1], source.width);
    const z3::expr zero = context.bv_val(0, source.width);
    const auto as_bit = [&](const z3::expr& holds) {
      return z3::ite(holds, context.bv_val(1, 1), context.bv_val(0, 1));
    };
    switch (source.operation) {
      case Operation::bit_and: return left & right;
      case Operation::bit_or: return left | right;
      case Operation::bit_xor: return left ^ right;
      case Operation::add: return left + right;
      case Operation::subtract: return left - right;
      case Operation::multiply: return left * right;
      case Operation::divide_unsigned: return z3::ite(right == zero, zero, z3::udiv(left, right));
      case Operation::divide_signed: return z3::ite(right == zero, zero, left / right);
      case Operation::shift_left: return z3::shl(left, right);
      case Operation::shift_right: return z3::lshr(left, right);
      case Operation::shift_right_signed: return z3::ashr(left, right);
      case Operation::select:
        return z3::ite(truth(Condition::from_bit(source.operands[2])), left, right);
      case Operation::equal: return as_bit(left == right);
      case Operation::less_unsigned: return as_bit(z3::ult(left, right));
      case Operation::less_signed: return as_bit(left < right);
      default: throw ToolError("a source has no operation");
    }
  }

  const Graph& graph_;
  std::unordered_map<std::size_t, z3::expr> sources_;
};

// Each query goes to three solvers in turn, until one answers.
class Smt::Solvers {
 public:
  struct Outcome {
    z3::check_result result = z3::unknown;
    z3::solver solver;
    Core core;
  };

  Solvers(const Graph& graph, Use use) : translation_(graph, use) {}

  Translation& translation() { return translation_; }

  Outcome ask(std::span<const Condition> conditions, Seconds time) {
    // Most queries are tiny, and share nearly all their conditions with the last. Z3 keeps what it
    // has learned of those, until they are so many that they slow it down.
    constexpr std::size_t kMostKept = 300;
    if (!kept_ || kept_->flags.size() > kMostKept)
      kept_.emplace(z3::solver(context_, z3::solver::simple()), 100).solver.set("relevancy", 0U);
    if (Outcome answer = ask(*kept_, conditions); answer.result != z3::unknown) return answer;
    // What it has learned is then more of a burden than a help.
    kept_.reset();
    Flagged finite({context_, "QF_FD"}, 500);
    if (Outcome answer = ask(finite, conditions); answer.result != z3::unknown) return answer;
    // This is quicker than Z3's own strategy for QF_BV.
    z3::solver solver =
        (z3::tactic(context_, "simplify") & z3::tactic(context_, "propagate-values") &
         z3::tactic(context_, "bit-blast") & z3::tactic(context_, "sat"))
            .mk_solver();
    solver.set("timeout", static_cast<unsigned>(std::clamp(time.count() * 1000, 1.0, 1e9)));
    for (const Condition& each : conditions) solver.add(translation_.truth(each));
    return {solver.check(), solver, {conditions.begin(), conditions.end()}};
  }

 private:
  // A solver with a flag for each condition, so that it can tell which of them conflict.
  struct Flagged {
    Flagged(const z3::solver& plain, unsigned most_conflicts) : solver(plain) {
      solver.set("max_conflicts", most_conflicts);
    }
    z3::solver solver;
    std::unordered_map<Bit, z3::expr> flags;
  };

  z3::expr flag_for(Flagged& flagged, Condition condition) {
    const Bit literal = literal_of(condition);
    if (literal % 2 == 1) return !flag_for(flagged, !condition);
    if (const auto known = flagged.flags.find(literal); known != flagged.flags.end())
      return known->second;
    const z3::expr flag = context_.bool_const(std::format("flag {}", literal).c_str());
    flagged.solver.add(flag == translation_.truth(condition));
    return flagged.flags.emplace(literal, flag).first->second;
  }

  Outcome ask(Flagged& flagged, std::span<const Condition> conditions) {
    z3::expr_vector assumed(context_);
    for (const Condition& each : conditions) assumed.push_back(flag_for(flagged, each));
    Outcome answer{flagged.solver.check(assumed), flagged.solver};
    if (answer.result != z3::unsat) return answer;
    for (const z3::expr& flag : flagged.solver.unsat_core()) {
      int index = 0;
      while (!z3::eq(assumed[index], flag)) ++index;
      answer.core.push_back(conditions[index]);
    }
    return answer;
  }

  Translation translation_;
  z3::context& context_ = translation_.context;
  std::optional<Flagged> kept_;
};

Smt::Smt(const Graph& graph, Seconds time_limit, fs::path queries)
    : graph_(graph), time_limit_(time_limit), queries_(std::move(queries)) {}

// The Z3 for decisions may serve the next rule too, as no result depends on which models it gives.
Smt::~Smt() {
  if (auto& solvers = solvers_.at(static_cast<std::size_t>(Use::decisions)))
    spare_context(Use::decisions) = solvers->translation().owned;
}

void Smt::check_time() const {
  if (clock_.elapsed() >= time_limit_) throw OutOfTime();
}

Smt::Answer Smt::solve(std::span<const Condition> conditions, std::string_view purpose,
                       const Assignment& rest, Use use) {
  check_time();
  std::unique_ptr<Solvers>& solvers = solvers_.at(static_cast<std::size_t>(use));
  if (!solvers) solvers = std::make_unique<Solvers>(graph_, use);
  Translation& translation = solvers->translation();
  const auto [answer, solver, core] = solvers->ask(conditions, time_limit_ - clock_.elapsed());
  if (!queries_.empty()) {
    // A core also answers later queries, so it is the core that another solver should confirm.
    z3::solver printer(translation.context, "QF_FD");
    for (const Condition& each : answer == z3::unsat ? std::span(core) : conditions)
      printer.add(translation.truth(each));
    constexpr std::array kAnswers{"unsat", "sat", "unknown"};
    const std::string status = std::format(":status {})\n(set-logic QF_BV)", kAnswers[answer]);
    write_file(queries_ / std::format("{:05}.smt2", ++query_count_),
               std::format("; {}\n{}", purpose,
                           replace_all(printer.to_smt2(), ":status unknown)", status)));
  }
  if (answer == z3::unknown) throw OutOfTime();
  if (answer == z3::unsat) return core;

  const z3::model found = solver.get_model();
  Assignment assignment = rest;
  assignment.resize(graph_.variables().size());
  for (const Source* variable : variables_of(conditions, graph_))
    assignment[variable->variable] =
        found.eval(translation.variable(*variable), true).get_numeral_uint64();
  Model model(graph_, std::move(assignment));
  if (!std::ranges::all_of(conditions, [&](Condition each) { return model.holds(each); })) {
    throw ToolError("Z3's model does not satisfy its query");
  }
  return model;
}

}  // namespace jitcheck::solver
