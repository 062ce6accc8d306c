#include "solver/rule.hpp"

#include <algorithm>

#include "kernel/hosted/ir/host_library.hpp"
#include "solver/rules/families.hpp"

namespace jitcheck::solver {

ProofContext context_for(const host::Build& build, oracle::Oracle& oracle) {
  return {ir::read_program(build.get_directory() / host::kLinkedIrFile), learn_conventions(oracle),
          oracle, build.targets()};
}

void ProofContext::start_rule() const {
  std::ranges::fill(jit.uses, ir::Use::none);
  jit.pure_calls = {};
  landings.clear();
  if (base) base->start_rule();
  start_exploration();
}

void ProofContext::start_exploration() const {
  model_code.clear();
  first_paths.clear();
  if (base) base->start_exploration();
}

void Proof::prefer_small(Term term) {
  if (path_.prefer(equal(term, 0))) return;
  for (const unsigned bits : {1, 4, 8, 12, 16, 19, 22, 26, 32, 48}) {
    if (path_.prefer(between(0, term, mask_of(bits))) ||
        path_.prefer(between(~mask_of(bits), term, 0)))
      return;
  }
}

bool is_about(const std::string& rule, const std::string& form) {
  return std::ranges::contains(split(rule, '/'), form);
}

std::vector<Rule> rules_for(const bpf::TreeFeatures& features) {
  std::vector<Rule> rules;
  for (const auto add :
       {add_value_rules, add_access_rules, add_jump_rules, add_call_rules, add_kfunc_rules,
        add_stack_argument_rules, add_frame_rules, add_encoder_rules, add_field_rules,
        add_trampoline_rules, add_poke_rules}) {
    add(rules, features);
  }
  std::ranges::sort(rules, {}, &Rule::name);
  return rules;
}

}  // namespace jitcheck::solver
