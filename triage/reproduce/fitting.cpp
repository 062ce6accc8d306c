#include "triage/reproduce/fitting.hpp"

#include <algorithm>

#include "bpf/case/context.hpp"
#include "bpf/case/editing.hpp"
#include "bpf/case/liveness.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/loader/to_kernel.hpp"
#include "bpf/reference/interpreter.hpp"

namespace jitcheck::reproducers {
namespace {

using bpf::form_named;

void keep_result_in_memory(bpf::Case& test_case) {
  const std::uint32_t region = test_case.regions.size();
  test_case.regions.push_back({kResultRegion, bpf::Bytes(sizeof(std::uint32_t))});
  for_each_function(test_case, [&](bpf::Function& function, bpf::Location at) {
    if (at.function != 0 && !function.is_exception_callback) return;
    rewrite(function, {}, [&](std::uint32_t index, bpf::Code& code) {
      if (function.code[index].kind() == bpf::Kind::exit)
        code.insert(
            code.end(),
            {bpf::region_pointer(1, region), {&form_named("stxw"), 1, 0}, bpf::constant(0, 0)});
      code.push_back(function.code[index]);
    });
  });
}

}  // namespace

bool has_instruction(const bpf::Case& test_case,
                     const std::function<bool(const bpf::Instruction&)>& test) {
  return std::ranges::any_of(test_case.programs,
                             [&](const bpf::Program& each) { return each.has(test); });
}

void require_each(const bpf::Case& test_case, const std::function<bool(const bpf::Form&)>& allows,
                  std::string_view why_not) {
  for_each_instruction(test_case, [&](const bpf::Instruction& each, bpf::Location at) {
    if (!allows(*each.form)) throw Inexpressible("{} ({})", why_not, describe(test_case, at));
  });
}

void require_valid(const bpf::Case& test_case, const bpf::TreeFeatures& features,
                   std::string_view why_not) try {
  interpret(test_case, features);
} catch (const bpf::InvalidCase& invalid) {
  throw Inexpressible("{}: {}", why_not, invalid.what());
}

bpf::Case fit_kernel(bpf::Case test_case, const bpf::TreeFeatures& features) {
  require_each(
      test_case, [](const bpf::Form& form) { return form.kind != bpf::Kind::register_call; },
      "Linux has no callx");
  if (traces_function(test_case.machine.program_type)) keep_result_in_memory(test_case);
  test_case = loader::to_kernel(std::move(test_case));
  require_valid(test_case, features, "there is no room to keep the context for a tail call");
  return test_case;
}

std::vector<bpf::Prototype> kfuncs_called_by(const bpf::Case& test_case) {
  std::vector<bpf::Prototype> prototypes;
  for_each_instruction(test_case, [&](const bpf::Instruction& each, bpf::Location) {
    const bpf::Prototype* prototype = test_case.prototype_of(each);
    if (prototype != nullptr && !std::ranges::contains(prototypes, *prototype))
      prototypes.push_back(*prototype);
  });
  return prototypes;
}

bool needs_module(const bpf::Case& test_case) {
  return test_case.attachments || traces_function(test_case.machine.program_type) ||
         !kfuncs_called_by(test_case).empty();
}

void merge_regions(bpf::Case& test_case) {
  bpf::Bytes merged;
  std::vector<std::int64_t> starts;
  for (const bpf::Region& region : test_case.regions) {
    merged.resize(round_up(merged.size(), 8));
    starts.push_back(std::ssize(merged));
    merged.append_range(region.bytes);
  }
  for_each_function(test_case, [&](bpf::Function& function, bpf::Location at) {
    if (!std::ranges::contains(function.code, bpf::Kind::load_region, &bpf::Instruction::kind))
      return;
    const auto base = bpf::last_of(bpf::kCalleeSaved & ~named_in(function));
    if (!base || at.program != 0 || at.function != 0)
      throw Inexpressible(
          "its only memory comes in r1, and no register is free to keep that for map[...]");
    rewrite(function, {bpf::copy_of(*base, 1), bpf::constant(2, test_case.regions[0].bytes.size())},
            [&](std::uint32_t index, bpf::Code& code) {
              const bpf::Instruction& each = function.code[index];
              if (each.kind() != bpf::Kind::load_region) return code.push_back(each);
              code.push_back(bpf::copy_of(each.dst, *base));
              code.push_back(
                  with_imm(form_named("add64_imm"), each.dst, starts[each.target] + each.imm));
            });
  });
  test_case.regions = {{"mem", std::move(merged)}};
}

}  // namespace jitcheck::reproducers
