#include "solver/programs/rewrites.hpp"

#include "bpf/case/printer.hpp"
#include "solver/pieces/sequence.hpp"
#include "solver/prover.hpp"

namespace jitcheck::solver {
namespace {

constexpr Seconds kTimeForARewrite{5};

// Giving a reference its address, or a call its target, is not a rewrite.
bool is_kept(const bpf::Instruction& written, std::span<const Statement> got) {
  if (got.size() != 1) return false;
  const Statement& only = got[0];
  if (written.form->is_wide()) return only.form->is_wide();
  if (written.form->calls()) return only.form->calls();
  const Statement same = statement_for(written);
  return only.form == same.form && only.dst == same.dst && only.src == same.src &&
         only.imm == same.imm && only.off == same.off;
}

bool does_the_same(const bpf::Instruction& written, std::span<const Statement> got,
                   const Conventions& conventions) {
  if (written.kind() != bpf::Kind::alu || got.empty() ||
      !std::ranges::all_of(got, [](const Statement& each) { return is_plain(*each.form); }))
    return false;
  const std::array source{statement_for(written, got.back().end() - 1)};
  try {
    std::size_t paths = 0;
    Search({kTimeForARewrite}, paths).explore([&](Path& path) {
      Relation relation(path, conventions);
      Sequence(path, relation, source, source[0].slot, Sequence::Against::statements)
          .require_of_statements(got, {0, false});
    });
  } catch (const ClaimViolation&) {
    return false;  // It may rest on what the verifier knows of the values.
  } catch (const OutOfTime&) {
    return false;
  }
  return true;
}

}  // namespace

std::string account_for_rewrites(const oracle::CompiledCase& compiled,
                                 const std::deque<JittedFunction>& functions,
                                 const Conventions& conventions) {
  const bpf::Case& test_case = *compiled.test_case;
  std::map<std::string, bool> answers;  // by the instruction and its replacement
  std::size_t proved = 0;
  std::vector<std::string> others;
  for (const JittedFunction& function : functions) {
    const auto from = [&](std::size_t slot) {
      return std::ranges::lower_bound(function.statements, slot, {}, &Statement::slot);
    };
    for (bpf::Location at = function.at; at.index + 1 < function.starts.size(); ++at.index) {
      const std::span got(from(function.starts[at.index]), from(function.starts[at.index + 1]));
      if (is_kept(instruction_at(test_case, at), got)) continue;
      std::string key = print_instruction(test_case, at);
      for (const Statement& each : got)
        key += std::format(" {} {} {} {} {}", each.form->name, each.dst.constant(),
                           each.src.constant(), each.imm.constant(),
                           each.form->jumps() ? each.target - each.slot : each.off.constant());
      if (!answers.contains(key))
        answers[key] = does_the_same(instruction_at(test_case, at), got, conventions);
      if (answers[key]) {
        ++proved;
      } else {
        constexpr std::size_t kMostNamed = 3;
        others.push_back(others.size() < kMostNamed ? describe(test_case, at) : "");
      }
    }
  }
  if (proved + others.size() == 0) return "";
  std::string text =
      std::format("{} has rewritten {}, and the proof is of what the JIT got. ",
                  compiled.rewritten ? "the tree's verifier" : "jitcheck, in the verifier's place,",
                  counted(proved + others.size(), "instruction"));
  if (others.empty()) return text + "Each rewrite is proved too";
  return text + std::format("Of the rewrites, {} proved too; {} only run, on {}: {}", proved,
                            others.size(), counted(test_case.inputs.size(), "input"),
                            listed(others, 3));
}

}  // namespace jitcheck::solver
