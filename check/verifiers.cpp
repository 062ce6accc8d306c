#include "check/verifiers.hpp"

#include <algorithm>
#include <map>

#include "bpf/case/printer.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "support/digest.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace jitcheck::check {

namespace {

constexpr std::size_t kAcceptanceSample = 400, kComparedCases = 2000;
constexpr const char* kRejectedDirectory = "rejected";

// Small cases with a type of program, for which every allocation succeeds.
void for_each_typed_case(oracle::Oracle& oracle, Run& run, std::size_t count,
                         const std::function<void(const bpf::Case&)>& use) {
  const generators::InstructionSet instructions(oracle.layout().features, run.trees().machines);
  Random random(run.journal().now().run.seed);
  while (count != 0) {
    generators::Recipe recipe = generators::generate(random);
    if (!recipe.settings.has_type || recipe.settings.may_be_large) continue;
    recipe.settings.failing_allocation = recipe.settings.blinding = 0;
    use(build_case(recipe, instructions));
    --count;
  }
}

// The opcodes that the JIT gets. Nothing if the case is not loaded.
std::optional<std::vector<std::uint8_t>> rewritten_opcodes(oracle::Oracle& oracle,
                                                           const bpf::Case& test_case) {
  const auto programs = oracle.rewrite(test_case);
  if (!programs) return std::nullopt;
  std::vector<std::uint8_t> opcodes;
  for (const std::vector<bpf::Slot>& slots : *programs)
    std::ranges::transform(slots, std::back_inserter(opcodes), &bpf::Slot::opcode);
  return opcodes;
}

// By opcode: how many more instructions an unprivileged loader gets than root does.
std::optional<std::map<std::uint8_t, int>> guards_for(oracle::Oracle& oracle, bpf::Case test_case) {
  const auto guarded = rewritten_opcodes(oracle, test_case);
  test_case.machine.unprivileged = test_case.machine.has_cap_bpf = false;
  const auto plain = rewritten_opcodes(oracle, test_case);
  if (!guarded || !plain) return std::nullopt;
  std::map<std::uint8_t, int> guards;
  for (const std::uint8_t opcode : *guarded) ++guards[opcode];
  for (const std::uint8_t opcode : *plain) --guards[opcode];
  // Only root's dead code is removed, so what else differs depends on every other rewrite.
  const std::array masking{
      oracle.jit().features().numbering.slot_for(bpf::form_named("nospec")).opcode,
      bpf::form_named("arsh64_imm").opcode};
  std::erase_if(guards, [&](const auto& each) {
    return each.second == 0 || !std::ranges::contains(masking, each.first);
  });
  return guards;
}

// Calls and wide loads hold the addresses of images, which move when the JIT's code grows.
auto rewrite_without_addresses(oracle::Oracle& oracle, const bpf::Case& test_case) {
  const std::array with_address{bpf::form_named("call_helper").opcode,
                                bpf::form_named("lddw").opcode, std::uint8_t{0}};
  auto programs = oracle.rewrite(test_case);
  if (!programs) return programs;
  for (std::vector<bpf::Slot>& slots : *programs) {
    for (bpf::Slot& slot : slots) {
      if (std::ranges::contains(with_address, slot.opcode)) slot.imm = 0;
    }
  }
  return programs;
}

bool guards_differ(oracle::Oracle& base, oracle::Oracle& tree, bpf::Case test_case) {
  test_case.machine.random_upper_halves = false;
  const auto before = rewrite_without_addresses(base, test_case),
             after = rewrite_without_addresses(tree, test_case);
  if (!before || !after || before == after) return false;
  if (guards_for(base, test_case) != guards_for(tree, test_case)) return true;
  test_case.machine.unprivileged = test_case.machine.has_cap_bpf = false;
  return rewrite_without_addresses(base, test_case) == rewrite_without_addresses(tree, test_case);
}

std::string without_digits(std::string text) {
  std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
  return text;
}

}  // namespace

void require_acceptance(Run& run) {
  struct Tally {
    std::size_t accepted = 0, others = 0;
    bpf::Case other;
  };
  std::map<std::pair<bpf::ProgramType, bool>, Tally> tallies;
  for_each_typed_case(run.oracle(), run, kAcceptanceSample, [&](const bpf::Case& test_case) {
    Tally& tally = tallies[{test_case.machine.program_type, test_case.machine.unprivileged}];
    if (run.oracle().ask_verifier(test_case, false).accepts == true) {
      ++tally.accepted;
    } else {
      ++tally.others;
      tally.other = test_case;
    }
  });
  for (const auto& [loader, tally] : tallies) {
    if (tally.others > 2 * tally.accepted + 2)
      run.add_gaps(get_text(Gap::low_acceptance_rate),
                   {{"", {run.oracle().ask_verifier(tally.other).remark}}});
  }
}

std::vector<std::string> compare_verifiers(Run& run) {
  struct Rejected {
    std::size_t count = 0;
    std::string reason;
    bpf::Case shortest;
  };
  oracle::Oracle &base = *run.base_oracle(), &tree = run.oracle();
  std::map<std::string, Rejected> by_reason;
  bool is_guarded_alike = true;
  const std::size_t count = run.change().is_of_verifier ? kComparedCases : kAcceptanceSample;
  for_each_typed_case(base, run, count, [&](const bpf::Case& test_case) {
    if (test_case.machine.unprivileged && is_guarded_alike)
      is_guarded_alike = !guards_differ(base, tree, test_case);
    if (tree.ask_verifier(test_case, false).accepts != false ||
        base.ask_verifier(test_case, false).accepts != true)
      return;
    const std::string reason = tree.ask_verifier(test_case).remark;
    Rejected& rejected = by_reason[without_digits(reason)];
    if (rejected.count++ == 0 || test_case.slot_count() < rejected.shortest.slot_count())
      rejected = {rejected.count, reason, test_case};
  });
  if (!is_guarded_alike)
    run.add_gaps(get_text(Gap::verifier_change_not_observable),
                 {{"", {"guards against speculation"}}});

  std::vector<std::string> lines;
  fs::remove_all(run.out() / kRejectedDirectory);
  for (const auto& [key, rejected] : by_reason) {
    const fs::path file = run.out() / kRejectedDirectory / std::format("{:.8}.case", digest(key));
    write_file(file, print_case(rejected.shortest));
    lines.push_back(std::format("{} of {} programs, such as {}: {}", rejected.count, count,
                                file.string(), rejected.reason));
  }
  return lines;
}

}  // namespace jitcheck::check
