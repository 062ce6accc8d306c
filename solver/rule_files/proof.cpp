#include "solver/rule_files/proof.hpp"

#include "bpf/case/printer.hpp"
#include "solver/pieces/replay.hpp"
#include "solver/prover.hpp"
#include "solver/rule_files/hook.hpp"
#include "solver/rules/short_program.hpp"
#include "support/format.hpp"

namespace jitcheck::solver {
namespace {

using Patterns = std::span<const RuleFile::Pattern>;

std::size_t slots_in(Patterns patterns) {
  std::size_t count = 0;
  for (const RuleFile::Pattern& each : patterns) count += each.instruction.slots();
  return count;
}

// Only the code for statements that can use r10 depends on the frame.
Shape frame_for(const RuleFile& file, Path& path, const bpf::TreeFeatures& features) {
  Shape shape = Shape::full();
  shape.depth = features.most_stack();
  const bool may_use_frame =
      std::ranges::any_of(file.statements, [](const RuleFile::Pattern& each) {
        return each.instruction.form->accesses_memory() || !each.src.empty() ||
               each.instruction.src == bpf::kFramePointer;
      });
  if (!file.emit || !may_use_frame) return shape;
  shape = Shape::with_any_frame(path, features);
  shape.pass_any_arguments(path, features);
  return shape;
}

class RuleFileProof : public SequenceProof {
 public:
  RuleFileProof(const ProofContext& context, Path& path, const RuleFile& file, std::size_t number)
      : SequenceProof(context, path, frame_for(file, path, context.conventions.features),
                      std::max(slots_in(file.statements), slots_in(file.replacement))),
        file_(file),
        number_(number) {
    frame_registers_ |= arm64::just(arm64::kStackPointer);
  }

  // False where the statements are not valid, or the condition does not hold.
  bool applies() {
    for (const auto& [name, type] : file_.names) values_[name] = any_value(name, type);
    aim_exits();
    // An operand's C may be defined only where the condition holds, and that only for valid
    // operands.
    for (const Statement& each : statements_for(file_.statements, nullptr)) {
      if (!path_.decide(each.is_valid())) return false;
    }
    ir::Executor executor(context_.jit, path_);
    Hook hook(executor, number_, file_, values_);
    if (!path_.decide(hook.when())) return false;
    source_ = statements_for(file_.statements, &hook);
    replacement_ = statements_for(file_.replacement, &hook);
    return std::ranges::all_of(source_,
                               [&](const Statement& each) { return path_.decide(is_valid(each)); });
  }

  bool check() override {
    if (!applies()) return false;
    if (std::ranges::any_of(
            source_, [](const Statement& each) { return each.form->op == bpf::Op::to_user; }))
      arena_.emplace();
    if (!file_.emit) return check_replacement();
    body_ = source_;
    const ir::Stretch far = goes_far() ? stretch() : ir::Stretch{};
    const auto prepare = [&](ir::Executor& executor) {
      Hook(executor, number_, file_, values_)
          .take_over({first_slot_ + kBodyStart, body_end_ - kBodyStart});
    };
    if (!enter_or_excuse(compile_here({function(far)}, far, prepare))) return false;
    check_from(kBodyStart);
    return true;
  }

  Witness witness(const ClaimViolation& violation) override {
    body_ = source_;
    prefer_replayable();
    for (const Term& term : {shape_.depth, shape_.outgoing}) prefer_small(term);
    for (const RegisterFile::Cell& cell : registers_.cells()) prefer_small(cell.initial);
    const Model model = path_.model();
    Witness found{.values = describe(model)};
    const Leeway free = leeway();
    if (!sequence_ || (!file_.emit && !compile_replacement(model))) return found;
    found.values += "\nthe code is:" + list_words(code_[0], body_words(), model);
    const auto difference = replay_words(*sequence_, model, code_[0], body_words(),
                                         address_of_slot(sequence_->source().exit), free);
    if (!difference && violation.runs_show_it)
      throw NotUnderstood("a counterexample to '{}' does not fail in Unicorn ({})", violation.claim,
                          found.values);
    if (difference)
      std::tie(found.expected, found.actual) = std::tie(difference->expected, difference->actual);
    return found;
  }

 private:
  Term any_value(const std::string& name, RuleFile::Type type) {
    constexpr std::array kBits{64U, 32U, 16U, 16U, 4U};
    const unsigned bits = kBits[static_cast<std::size_t>(type)];
    const Term value = path_.variable("rule_" + name, bits);
    if (type != RuleFile::Type::reg) return sign_extend(value, bits);
    path_.assume(between(0, value, bpf::kFramePointer));
    // The other registers are taken first, as they make the plainer counterexample.
    path_.decide(!equal(value, bpf::kFramePointer));
    return value;
  }

  // A replacement only has to tell its exits apart, but emitted code must reach any place.
  void aim_exits() {
    std::size_t slot = kBodyStart;
    for (const RuleFile::Pattern& each : file_.statements) {
      Statement jump{.form = each.instruction.form, .slot = slot};
      slot = jump.end();
      if (each.exit.empty() || exits_.contains(each.exit)) continue;
      jump.target = exits_.empty() ? forward_target() : 0;
      if (file_.emit) {
        aim(jump, body_end_);
        values_[each.exit] = jump.off;
      }
      exits_[each.exit] = jump;
    }
  }

  // They end where the body does. Without a hook, an operand that is C is taken for 1.
  std::vector<Statement> statements_for(Patterns patterns, Hook* hook) {
    const auto value_of = [&](const std::string& text, Term written) {
      if (text.empty()) return written;
      if (values_.contains(text)) return values_[text];
      return hook != nullptr ? hook->term(text) : 1;
    };
    const std::size_t first = body_end_ - slots_in(patterns);
    std::vector<Statement> made;
    for (const RuleFile::Pattern& each : patterns) {
      const Statement written =
          statement_for(each.instruction, made.empty() ? first : made.back().end());
      Statement& next = made.emplace_back(
          Statement{written.form, value_of(each.dst, written.dst), value_of(each.src, written.src),
                    sign_extend(value_of(each.off, written.off), 16),
                    sign_extend(value_of(each.imm, written.imm), written.form->is_wide() ? 64 : 32),
                    written.slot});
      if (!next.form->jumps()) continue;
      const Statement* exit = each.exit.empty() ? nullptr : &exits_.at(each.exit);
      next.target = exit != nullptr ? exit->target : first + slots_in(patterns.first(each.target));
      next.off = exit != nullptr && file_.emit ? exit->off + (exit->slot - next.slot)
                                               : next.target - next.end();
    }
    return made;
  }

  bool check_replacement() {
    // An empty function gives the frame, for a counterexample to be replayed in.
    enter_or_excuse(compile_here({function({})}, {}));
    body_ = source_;
    for (const Statement& each : replacement_)
      path_.require(each.is_valid(), Claim::replacement_valid, false);
    sequence_
        .emplace(path_, relation_, source_, source_.front().slot, Sequence::Against::statements,
                 arena_.value_or(Arena{}))
        .require_of_statements(replacement_, leeway());
    return true;
  }

  // With the tree's JIT. False if there is nothing to compile, or if the tree cannot.
  bool compile_replacement(const Model& model) {
    body_ = replacement_;
    for (Statement& each : body_) {
      if (!conventions_.features.has(*each.form)) return false;
      for (Term* operand : {&each.dst, &each.src, &each.off, &each.imm}) *operand = model(*operand);
    }
    entry_ = body_.empty() ? body_end_ : body_.front().slot;
    return enter(compile_here({function({})}, {}));
  }

  [[nodiscard]] std::string describe(const Model& model) const {
    std::vector<std::string> parts;
    parts.reserve(file_.names.size());
    for (const auto& [name, type] : file_.names) {
      parts.push_back(std::format("{} = {}{}", name, type == RuleFile::Type::reg ? "r" : "",
                                  as_signed(model(values_.at(name)))));
    }
    if (goes_far() && file_.emit)
      parts.push_back(std::format("{} more words to jump over", model(gap_)));
    if (!shape_.depth.is_constant())
      parts.push_back(std::format("a stack depth of {}", model(shape_.depth)));
    if (!shape_.outgoing.is_constant())
      parts.push_back(counted(model(shape_.outgoing), "stack argument") + " to pass");
    std::string text = parts.empty() ? "" : std::format("with {}\n", join(parts, ", "));
    text += code_.empty()
                ? "no code comes of it, as when an encoder finds that a value does not fit"
                : "from " + describe_state(relation_, model);
    if (!replacement_.empty()) text += "\nthe replacement is:";
    for (const Statement& each : replacement_)
      text += "\n  " + bpf::spell(each.in(model), each.form->spellings[0],
                                  each.target - kBodyStart <= body_end_ - kBodyStart
                                      ? std::format("{:+}", as_signed(model(each.off)))
                                      : "its target");
    return text;
  }

  const RuleFile& file_;
  std::size_t number_;
  std::map<std::string, Term> values_;
  std::map<std::string, Statement> exits_;  // the first jump to each
  std::vector<Statement> source_, replacement_;
};

void require_condition_can_hold(const RuleFile& file, std::size_t number,
                                const ProofContext& context, const ProofLimits& limits) {
  const unsigned line = file.when ? file.when->line : file.names_line;
  bool can_hold = false;
  try {
    std::size_t paths = 0;
    Search({limits.time}, paths).explore([&](Path& path) {
      can_hold = RuleFileProof(context, path, file, number).applies() || can_hold;
    });
  } catch (const ClaimViolation& violation) {
    throw InputError("{}:{}: it is not always so that {}", file.path, line, violation.claim);
  } catch (const OutOfTime&) {
    return;  // The proof will say so.
  } catch (const NotUnderstood&) {
    return;
  }
  if (!can_hold)
    throw InputError("{}:{}: {}", file.path, line,
                     file.when ? "this condition holds for no valid instructions"
                               : "these instructions are never valid");
}

}  // namespace

Rule rule_for(const RuleFile& file, std::size_t number, const ProofContext& context,
              const ProofLimits& limits) {
  require_condition_can_hold(file, number, context, limits);
  return {.name = file.path,
          .prove = [&file, number](const ProofContext& on, const ProofLimits& within) {
            return conclude(file.path, [&](RuleResult& result) {
              Search search(within, result.record.paths);
              const auto found = search.refute([&](Path& path) {
                return std::make_unique<RuleFileProof>(on, path, file, number);
              });
              if (found)
                result.refutations.push_back({found->claim, found->witness.values, std::nullopt,
                                              found->witness.expected, found->witness.actual});
            });
          }};
}

}  // namespace jitcheck::solver
