#include "solver/rules/fusion_cases.hpp"

#include "bpf/isa/semantics.hpp"

namespace jitcheck::solver {
namespace {

// Sets r11 so that the landing's jump is taken, and then makes it.
std::vector<bpf::Instruction> taken_jump(const bpf::Form& form,
                                         const std::map<unsigned, Word>& values) {
  const bpf::Instruction jump{.form = &form,
                              .dst = form.has_dst ? bpf::kAuxiliary : bpf::Register{0},
                              .imm = form.has_imm ? 1 : 0};
  if (form.kind == bpf::Kind::jump) return {jump};
  if (form.kind == bpf::Kind::indirect_jump)
    return {{.form = &bpf::form_named("lddw_label"), .dst = bpf::kAuxiliary}, jump};
  for (const auto& [reg, value] : values) {
    const Word other = form.has_src ? value : 1;
    for (const Word tested : {other, other + 1, other - 1}) {
      if (reg == bpf::kAuxiliary || !bpf::is_taken(form, tested, other)) continue;
      std::vector code{bpf::constant(bpf::kAuxiliary, tested), jump};
      if (form.has_src) code.back().src = reg;
      return code;
    }
  }
  return {jump};
}

class FusionWriter {
 public:
  FusionWriter(const FusionScenario& scenario, const Model& model)
      : scenario_(scenario), model_(model) {}

  std::vector<bpf::Instruction> write() && {
    jump_to(kStart);
    place(0);
    leave_with(0x200);
    pad();
    place(kStart);
    if (scenario_.landing && scenario_.is_landing_taken) {
      scenario_.landing->is_backward ? jump_to(kBackward) : land();
    } else if (scenario_.landing && !scenario_.landing->is_backward) {
      jump_to(scenario_.body.front().slot);
      land();
    }
    for (const Statement& each : scenario_.body) {
      place(each.slot);
      put(each.in(model_), each.target);
    }
    place(scenario_.body.back().end());
    leave_with(0x100);
    place(kBackward);
    if (scenario_.landing && scenario_.landing->is_backward) land();
    pad();
    place(kAhead);
    code_.push_back(with_imm(bpf::form_named("xor64_imm"), 0, 0x400));
    place(kEnd);
    for (bpf::Instruction& each : code_) {
      if (each.form->names_instruction())
        each.target =
            places_.at(places_.contains(each.target) ? each.target : std::to_underlying(kAhead));
    }
    return std::move(code_);
  }

 private:
  // Until the end, a jump names one of these or a slot of the short program.
  enum Label : std::uint16_t { kStart = 1000, kBackward, kAhead, kEnd };

  void place(std::size_t label) { places_[label] = code_.size(); }
  void put(bpf::Instruction instruction, std::size_t label) {
    if (instruction.form->names_instruction()) instruction.target = label;
    code_.push_back(instruction);
  }
  void jump_to(std::size_t label) { put({.form = &bpf::form_named("ja")}, label); }
  void leave_with(std::int32_t mark) {
    code_.push_back(with_imm(bpf::form_named("xor64_imm"), 0, mark));
    jump_to(kEnd);
  }
  void land() {
    const Landing landing = scenario_.landing.value_or(Landing{});
    for (const bpf::Instruction& each : taken_jump(*landing.form, scenario_.values))
      put(each, landing.slot);
  }
  void pad() {
    code_.insert(code_.end(), scenario_.gap, with_imm(bpf::form_named("add64_imm"), 0, 1));
  }

  const FusionScenario& scenario_;
  const Model& model_;
  std::vector<bpf::Instruction> code_;
  std::map<std::size_t, std::uint32_t> places_;
};

}  // namespace

std::vector<bpf::Instruction> fusion_code(const FusionScenario& scenario, const Model& model) {
  return FusionWriter(scenario, model).write();
}

}  // namespace jitcheck::solver
