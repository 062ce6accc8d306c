// The hosted verifier must decide and rewrite as the same tree's does in a booted kernel.
#include <gtest/gtest.h>

#include <print>

#include "bpf/case/printer.hpp"
#include "bpf/loader/to_kernel.hpp"
#include "generators/build.hpp"
#include "generators/generate.hpp"
#include "kernel/guest/kernel_image.hpp"
#include "kernel/guest/loader.hpp"
#include "kernel/source/locate.hpp"
#include "oracle/compare/oracle.hpp"
#include "support/format.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

constexpr std::size_t kVerifiedCases = 1000;

// Without what depends on addresses, or on how bpf(2) shows the kernel's own instructions.
std::vector<std::string> without_addresses(std::vector<bpf::Slot> slots,
                                           const bpf::Numbering& numbering) {
  const std::uint8_t call = bpf::form_named("call_helper").opcode,
                     wide = bpf::form_named("lddw").opcode;
  std::vector<std::string> lines;
  for (bpf::Slot& slot : slots) {
    for (const bpf::Form& form : bpf::all_forms()) {
      if (form.space != bpf::Space::plain && numbering.slot_for(form).opcode == slot.opcode)
        slot.opcode = plain_form_of(form).opcode;
    }
    if (slot.opcode == call ||
        slot.opcode == numbering.slot_for(bpf::form_named("tail_call")).opcode)
      slot = {call};
    // bpf_rdonly_cast becomes this copy, after the id of a struct in the kernel's BTF.
    if (&slot != &slots.back() &&
        (&slot)[1] == bpf::Slot{bpf::form_named("mov64_reg").opcode, 0, 1} && slot.dst == 2)
      slot.imm = 0;
    if (slot.opcode == wide || slot.opcode == 0) slot = {slot.opcode, slot.dst};
    lines.push_back(std::format("{:#04x} r{} r{} {} {}", slot.opcode, +slot.dst, +slot.src,
                                slot.off, slot.imm));
  }
  return lines;
}

// All for one machine, and with nothing that is random or that only the host can arrange.
std::vector<bpf::Case> cases_for_both(const bpf::TreeFeatures& features) {
  const generators::InstructionSet instructions(features, {.options = {bpf::kDefaultOptions}});
  std::vector<bpf::Case> cases;
  for (Random random(1); cases.size() < kVerifiedCases;) {
    generators::Recipe recipe = generators::generate(random);
    if (!recipe.settings.has_type || recipe.settings.may_be_large) continue;
    recipe.settings.without_lse = recipe.settings.moves_arena = 0;
    bpf::Machine& machine = cases.emplace_back(build_case(recipe, instructions)).machine;
    machine = {.unprivileged = machine.unprivileged,
               .program_type = machine.program_type,
               .has_cap_bpf = machine.has_cap_bpf,
               .per_cpu_regions = machine.per_cpu_regions,
               .sparse_line_info = machine.sparse_line_info};
  }
  return cases;
}

using SlowVerifiers = testing::TestWithParam<std::string>;

TEST_P(SlowVerifiers, HostedAndBootedAcceptAndRewriteAlike) {
  const tree::Sources sources(tree::locate_tree(GetParam()));
  oracle::Oracle oracle{host::Build(sources)};
  const bpf::TreeFeatures& features = oracle.layout().features;
  const std::vector<bpf::Case> cases = cases_for_both(features);
  std::vector<loader::Loadable> loadables;
  loadables.reserve(cases.size());
  for (const bpf::Case& each : cases)
    loadables.emplace_back(loader::link(loader::to_kernel(each))).is_run = false;
  const auto runs =
      guest::run_cases({guest::build_kernel(sources, {.has_btf = true}), {}, Seconds(1800)},
                       loadables, {.code = true});
  ASSERT_EQ(runs.size(), cases.size());

  std::size_t loaded = 0;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const auto hosted = oracle.rewrite(cases[index]);
    const guest::GuestResult& run = runs[index];
    ASSERT_EQ(hosted.has_value(), run.end == guest::GuestResult::End::finished)
        << run.log << print_case(cases[index]);
    if (!hosted) continue;
    ++loaded;
    for (std::size_t program = 0; program < hosted->size(); ++program) {
      EXPECT_EQ(join(without_addresses((*hosted)[program], features.numbering), "\n"),
                join(without_addresses(run.programs.at(program).slots, features.numbering), "\n"))
          << print_case(cases[index]);
    }
  }
  std::print("both load {} of {} cases\n", loaded, cases.size());
  EXPECT_GE(loaded, kVerifiedCases * 95 / 100);
}

INSTANTIATE_TEST_SUITE_P(Each, SlowVerifiers, testing::Values("6.12", "7.3"), test_name);

}  // namespace
}  // namespace jitcheck::tests
