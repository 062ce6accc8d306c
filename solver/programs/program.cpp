#include "solver/programs/program.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "bpf/case/printer.hpp"
#include "solver/programs/inputs.hpp"
#include "solver/programs/rewrites.hpp"
#include "solver/prover.hpp"
#include "solver/rules/frames.hpp"
#include "support/format.hpp"

namespace jitcheck::solver {
namespace {

constexpr std::size_t kLongestPiece = 4;  // in instructions
constexpr std::size_t kMostFaults = 8;
// Of one form and claim. Another program may lead to a case where the first does not.
constexpr unsigned kMostTriesForACase = 24;

struct Fault {
  Search::Counterexample found;
  bpf::Location first, last;
  std::string form;  // empty for a fault of the frame
  Operands operands;
};

class ProgramProver {
 public:
  ProgramProver(const ProofContext& context, const ProofLimits& limits, RuleResult& result)
      : context_(context),
        oracle_(context.oracle),
        search_(limits, result.record.paths),
        result_(result) {}

  void prove_whole(const bpf::Case& given) {
    bpf::Case test_case = given;
    // With the first there would be no code, and the second calls firmware.
    test_case.machine.failing_allocation = 0;
    test_case.machine.mitigation = bpf::Mitigation::none;
    const oracle::CompiledCase compiled = oracle_.prepare(test_case);
    if (compiled.reason_to_skip) throw NotUnderstood("{}", *compiled.reason_to_skip);
    if (compiled.code) {
      const auto functions = functions_of(compiled, oracle_.jit(), context_.conventions.features);
      for (const JittedFunction& function : functions) {
        prove_frame(function, test_case);
        prove_pieces(function);
      }
      if (faults_.empty())
        result_.record.remark = account_for_rewrites(compiled, functions, context_.conventions);
    }
    // A run also checks what no proof does, such as landing pads and the verifier's rewrites.
    std::vector runs{&given};
    if (test_case.machine != given.machine) runs.push_back(&test_case);
    for (const bpf::Case* each : runs) {
      if (faults_.empty() && result_.refutations.empty() && case_fails(*each, oracle_))
        result_.refutations.push_back(
            {Claim::runs_correct, "it fails on one of its own inputs", *each});
    }
    if (!compiled.code && result_.refutations.empty())
      throw NotUnderstood("the JIT has made no code");
    report_faults(test_case);
    for (Refutation& each : result_.refutations) {
      if (!each.test_case && !each.form.empty()) each.test_case = case_from_rules(each);
    }
  }

  void prove_only_pieces(const bpf::Case& test_case) {
    has_many_cases_ = true;
    const oracle::CompiledCase compiled = oracle_.prepare(test_case);
    if (!compiled.code) return;
    for (const JittedFunction& function :
         functions_of(compiled, oracle_.jit(), context_.conventions.features)) {
      if (!prove_pieces(function)) prove_frame(function, test_case);
    }
    report_faults(test_case);
  }

 private:
  void add(Fault fault) {
    const std::string kind = fault.form + fault.found.claim.key;
    const auto is_alike = [&](const Fault& each) {
      return each.form + each.found.claim.key == kind;
    };
    if (std::ranges::any_of(faults_, is_alike) ||
        (!tries_.contains(kind) && tries_.size() == kMostFaults))
      return;
    if (tries_[kind]++ < kMostTriesForACase) faults_.push_back(std::move(fault));
  }

  static std::vector<Entry> entries_of(const JittedFunction& function, const bpf::Case& test_case) {
    if (function.outline.is_exception_callback) return {Entry::exception_callback};
    if (function.outline.is_subprogram) return {Entry::subprogram};
    const bool is_in_array =
        std::ranges::any_of(test_case.arrays, [&](const bpf::ProgramArray& array) {
          return std::ranges::contains(std::views::values(array.programs), function.at.program);
        });
    bool is_called_from_subprogram = false;
    for_each_instruction(test_case, [&](const bpf::Instruction& each, bpf::Location at) {
      is_called_from_subprogram |= each.kind() == bpf::Kind::tail_call && at.function != 0;
    });
    if (!is_in_array) return {Entry::program};
    if (!is_called_from_subprogram) return {Entry::program, Entry::tail_callee};
    return {Entry::program, Entry::tail_callee, Entry::subprogram_tail_callee};
  }

  void prove_frame(const JittedFunction& function, const bpf::Case& test_case) {
    const std::size_t epilogue = function.code.starts.size() - 1;
    std::vector<std::pair<Stage, std::size_t>> stages{{Stage::prologue, 0}};
    std::set<std::vector<Word>> codes;
    for (const Statement& each : function.statements) {
      const bool is_exit = each.form->kind == bpf::Kind::exit;
      const std::size_t slot =
          is_exit && !function.code.returns_in(each.slot) ? epilogue : each.slot;
      if ((is_exit || each.form->kind == bpf::Kind::tail_call) &&
          codes.insert(slot == epilogue ? std::vector<Word>{} : words_in({&function, {&each, 1}}))
              .second)
        stages.emplace_back(is_exit ? Stage::epilogue : Stage::tail_call, slot);
    }
    for (const Entry entry : entries_of(function, test_case)) {
      GivenFunction given = static_cast<const GivenFunction&>(function);
      given.shares_count = given.shares_count || is_by_tail_call(entry);
      const auto prove = [&](Stage stage, std::size_t slot) {
        auto found = search_.refute([&](Path& path) {
          function.assume_machine(path);
          return frame_proof(context_, path, entry, stage, given, slot);
        });
        const bpf::Location at = function.origin_of(std::min(slot, epilogue - 1));
        if (found) add({std::move(*found), at, at});
      };
      for (const auto& [stage, slot] : stages) {
        prove(stage, slot);
        if (stage == Stage::epilogue && is_below_subprogram(entry) &&
            given.outline.reaches_tail_call)
          prove(Stage::count_on_return, slot);
      }
    }
  }

  // Nothing if the prologue is wrong, which the proof of the frame reports.
  std::optional<FrameRegisters> frame_of(const JittedFunction& function) {
    arm64::RegisterSet relied_on = context_.conventions.frame_registers;
    if (function.outline.takes_arguments || function.outline.shape.outgoing != 0)
      relied_on |= arm64::just(arm64::kFrameRegister) | arm64::just(arm64::kStackPointer);
    std::optional<FrameRegisters> frame;
    try {
      search_.explore([&](Path& path) {
        function.assume_machine(path);
        const FrameRegisters found =
            run_prologue(path, context_.conventions, function.code, relied_on);
        if (frame.value_or(found) != found)
          throw NotUnderstood("the prologue sets up more than one frame");
        frame = found;
      });
    } catch (const ClaimViolation&) {
      return std::nullopt;
    }
    const auto sets_r10 = [&](const auto& each) {
      return each.first == context_.conventions.holder(bpf::kFramePointer);
    };
    const bool lacks_r10 = frame && function.outline.shape.uses_frame().is_surely(true) &&
                           std::ranges::none_of(*frame, sets_r10);
    return lacks_r10 ? std::nullopt : frame;
  }

  static std::vector<Word> words_in(const Piece& piece) {
    std::vector<Word> words;
    for (const Term& word :
         std::span(piece.function->code.words).subspan(piece.words().start, piece.words().size))
      words.push_back(word.constant());
    return words;
  }

  // All that the proof of one instruction depends on. Empty if it must be proved where it stands.
  static std::string key_for(const Piece& piece, const FrameRegisters& frame) {
    const JittedFunction& function = *piece.function;
    const Statement& only = piece.statements[0];
    const std::vector<Word> words = words_in(piece);
    const auto reads_pc = [](Word word) {
      return (word & 0x1f00'0000) == 0x1000'0000;
    };  // ADR and ADRP
    const bool needs_its_machine = only.form->ordered || only.form->kind == bpf::Kind::barrier ||
                                   only.form->kind == bpf::Kind::cast;
    if (only.form->space != bpf::Space::plain || only.form->calls() || needs_its_machine ||
        std::ranges::any_of(words, reads_pc))
      return "";
    const std::size_t target =
        only.form->jumps()
            ? only.target
            : (only.form->kind == bpf::Kind::exit ? function.code.starts.size() - 1 : only.end());
    std::string key =
        std::format("{} {} {} {} {} {} {} {} {} {}", only.form->name, only.dst.constant(),
                    only.src.constant(), only.off.constant(), only.imm.constant(),
                    function.code.starts.at(target) - piece.words().start, function.machine.lse,
                    bpf::includes(function.live.at(target), bpf::kAuxiliary),
                    bpf::includes(function.live[only.end()], bpf::kAuxiliary),

                    join(words, " "));
    // The value of a frame register matters only to a piece that uses it.
    arm64::RegisterSet used =
        only.names(bpf::kFramePointer).is_surely(true) || only.form->moves_argument() ? ~Word{0}
                                                                                      : 0;
    for (const Word word : words)
      used |= arm64::effects_of(word).reads | arm64::effects_of(word).writes;
    for (const auto& [number, value] : frame) {
      if ((used & arm64::just(number.constant())) != 0)
        key += std::format(" {}={}{}", number.constant(), value.constant(),
                           static_cast<const void*>(value.node()));
    }
    return key;
  }

  std::optional<Search::Counterexample> refute(const Piece& piece, const FrameRegisters& frame,
                                               Operands& operands) {
    return search_.refute(
        [&](Path& path) { return piece_proof(context_, path, piece, frame, operands); });
  }

  bool holds(const Piece& piece, const FrameRegisters& frame) {
    const std::string key = piece.spares_dead_registers ? "" : key_for(piece, frame);
    if (proved_.contains(key)) return true;
    Operands unused;
    try {
      search_.explore([&](Path& path) {
        try {
          piece_proof(context_, path, piece, frame, unused)->check();
        } catch (const PathCovered&) {
          return;
        }
      });
    } catch (const ClaimViolation&) {
      return false;
    }
    if (!key.empty()) proved_.insert(key);
    return true;
  }

  static bool belongs_to_frame(const Statement& statement, const Code& code) {
    const bpf::Kind kind = statement.form->kind;
    return kind == bpf::Kind::tail_call ||
           (kind == bpf::Kind::exit && code.returns_in(statement.slot));
  }

  // Instructions that the JIT has fused are right only together. `starts` has the statements from
  // which control can only come here, latest first. Returns where the piece ends.
  std::optional<std::size_t> find_longer_piece(const JittedFunction& function,
                                               const std::vector<std::size_t>& starts,
                                               const FrameRegisters& frame) {
    for (std::size_t length = 1; length <= kLongestPiece; ++length) {
      for (const std::size_t start : starts) {
        if (start + length <= starts[0] || start + length > function.statements.size()) continue;
        const auto statements = std::span(function.statements).subspan(start, length);
        const bool can_join =
            length == 1 || std::ranges::all_of(statements, [](const Statement& each) {
              return is_plain(*each.form);
            });
        if (can_join && holds({&function, statements, true}, frame)) return start + length;
      }
    }
    return std::nullopt;
  }

  // Its piece takes in the instructions after it that have no code. Returns where that ends.
  std::size_t add_fault(const JittedFunction& function, std::size_t index,
                        const FrameRegisters& frame) {
    const std::span all(function.statements);
    std::size_t end = index + 1;
    while (end < all.size() && end - index < kLongestPiece && is_plain(*all[index].form) &&
           is_plain(*all[end].form) && Piece{&function, all.subspan(end, 1)}.words().size == 0)
      ++end;
    Fault fault{.first = function.origin_of(all[index].slot),
                .last = function.origin_of(all[end - 1].slot),
                .form = all[index].form->name};
    try {
      auto found =
          refute({&function, all.subspan(index, end - index), true}, frame, fault.operands);
      if (!found) throw ToolError("a piece that was refuted holds");
      fault.found = std::move(*found);
    } catch (const NotUnderstood& doubt) {
      // One piece in doubt must not keep all later cases from being proved.
      if (!has_many_cases_) throw;
      fault.found = {Claim::proof_decided, {.values = doubt.what()}};
    }
    add(std::move(fault));
    return end;
  }

  // False if the prologue is wrong, so that there is no frame to prove them in.
  bool prove_pieces(const JittedFunction& function) {
    const std::optional<FrameRegisters> frame = frame_of(function);
    if (!frame) return false;
    const std::span all(function.statements);
    std::multimap<std::size_t, std::size_t> starts_by_end;
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (index != 0 && !function.landings.contains(all[index].slot) &&
          !starts_by_end.contains(index))
        continue;
      std::optional<std::size_t> end = index + 1;
      if (!belongs_to_frame(all[index], function.code) &&
          !holds({&function, all.subspan(index, 1)}, *frame)) {
        std::vector starts{index};
        while (starts.size() < kLongestPiece && starts_by_end.count(starts.back()) == 1 &&
               !function.landings.contains(all[starts.back()].slot))
          starts.push_back(starts_by_end.find(starts.back())->second);
        end = find_longer_piece(function, starts, *frame);
      }
      starts_by_end.emplace(end ? *end : add_fault(function, index, *frame), index);
    }
    return true;
  }

  // Where a built-in rule for that form fails in the same way, its case tells a known bug from a
  // new one.
  std::optional<bpf::Case> case_from_rules(const Refutation& refutation) const {
    for (const Rule& rule : rules_for(context_.conventions.features)) {
      if (!is_about(rule.name, refutation.form)) continue;
      for (Refutation& each : prove_rule(rule, context_, {}).refutations) {
        if (each.claim == refutation.claim && each.test_case) return std::move(each.test_case);
      }
    }
    return std::nullopt;
  }

  // The search for a failing run compiles other cases, and so must wait until all is proved.
  void report_faults(const bpf::Case& test_case) {
    for (const Fault& fault : std::exchange(faults_, {})) {
      const Witness& witness = fault.found.witness;
      Refutation refutation{fault.found.claim, "",        std::nullopt, witness.expected,
                            witness.actual,    fault.form};
      if (!fault.form.empty())
        refutation.test_case =
            with_operands_set(test_case, fault.first, fault.last, fault.operands, oracle_);
      // An input takes long to find, and is worth that only in a user's own program.
      const auto with_input =
          has_many_cases_ && refutation.test_case
              ? std::nullopt
              : with_failing_input(test_case, fault.first, fault.operands, oracle_);
      const bool has_input = with_input.has_value();
      if (has_input) refutation.test_case = result_.examples.emplace_back(*with_input);
      for (const bpf::Case& each : witness.cases) {
        if (!refutation.test_case && case_fails(each, oracle_)) refutation.test_case = each;
      }
      refutation.values = std::format("at {}, it is not always so that {}",
                                      describe(test_case, fault.first), refutation.claim);
      if (!witness.values.empty()) refutation.values += "\n" + witness.values;
      if (!witness.expected.empty())
        refutation.values +=
            std::format("\nexpected: {}\nactual:   {}", witness.expected, witness.actual);
      if (!has_input) refutation.values += "\nno input was found that leads to this state";
      if (refutation.test_case) tries_[fault.form + refutation.claim.key] = kMostTriesForACase;
      std::erase_if(result_.refutations, [&](const Refutation& each) {
        return each.form == refutation.form && each.claim == refutation.claim;
      });
      result_.refutations.push_back(std::move(refutation));
    }
  }

  const ProofContext& context_;
  oracle::Oracle& oracle_;
  Search search_;
  RuleResult& result_;
  std::unordered_set<std::string> proved_;
  std::map<std::string, unsigned> tries_;
  bool has_many_cases_ = false;
  std::vector<Fault> faults_;
};

}  // namespace

Rule rule_for(const std::string& name, bpf::Case test_case) {
  return {.name = name,
          .prove = [name, test_case = std::move(test_case)](const ProofContext& context,
                                                            const ProofLimits& limits) {
            return conclude(name, [&](RuleResult& result) {
              ProgramProver(context, limits, result).prove_whole(test_case);
            });
          }};
}

Rule rule_for_pieces(const std::string& name, std::vector<bpf::Case> cases) {
  return {.name = name,
          .prove = [name, cases = std::move(cases)](const ProofContext& context,
                                                    const ProofLimits& limits) {
            return conclude(name, [&](RuleResult& result) {
              ProgramProver prover(context, limits, result);
              for (const bpf::Case& each : cases) prover.prove_only_pieces(each);
            });
          }};
}

}  // namespace jitcheck::solver
