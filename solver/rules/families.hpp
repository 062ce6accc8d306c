// The families of rules.
#pragma once

#include "solver/rule.hpp"

namespace jitcheck::solver {

// Each is in a file of its own.
void add_value_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features);
void add_access_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features);
void add_jump_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features);
void add_call_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features);
void add_kfunc_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features);
void add_stack_argument_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features);
void add_frame_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features);
void add_trampoline_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features);
void add_poke_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features);
void add_encoder_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features);
void add_field_rules(std::vector<Rule>& rules, const bpf::TreeFeatures& features);

}  // namespace jitcheck::solver
