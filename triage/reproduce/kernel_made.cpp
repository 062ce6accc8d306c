#include "triage/reproduce/kernel_made.hpp"

#include "bpf/case/environment.hpp"
#include "bpf/case/liveness.hpp"
#include "bpf/case/parser.hpp"
#include "bpf/isa/builtins.hpp"
#include "bpf/loader/to_kernel.hpp"
#include "bpf/reference/verifier/forecast.hpp"
#include "triage/reproduce/concretize.hpp"

namespace jitcheck::reproducers {
namespace {

// The verifier inlines this lookup, and ends it with a per-CPU address.
constexpr const char* kPerCpuLookup = R"(-- machine
program-type: sched_cls
per-cpu-regions: on
-- program main
*(u32 *)(r10 -4) = 0
r2 = r10
r2 += -4
r1 = map[values][0]+0
call bpf_map_lookup_elem
if r0 == 0 goto exit
r0 = *(u32 *)(r0 +0)
exit
-- region values
11 22 33 44 55 66 77 88
-- map values array 4 8 1
)";

bool names_auxiliary(const bpf::Instruction& each) {
  return each.dst == bpf::kAuxiliary || each.src == bpf::kAuxiliary;
}

void rename_auxiliary(bpf::Function& function) {
  const auto free = bpf::last_of(bpf::kCalleeSaved & ~named_in(function));
  for (bpf::Instruction& each : function.code) {
    if (!names_auxiliary(each)) continue;
    if (!free) throw Inexpressible("no register is free to take the place of r11");
    for (bpf::Register* reg : {&each.dst, &each.src}) *reg = *reg == bpf::kAuxiliary ? *free : *reg;
  }
}

// Replaces the probed loads and barriers of one function. It keeps what they must not overwrite
// below the function's frame.
class SourceWriter {
 public:
  SourceWriter(const bpf::Case& test_case, bpf::Location at, unsigned depth,
               const bpf::TreeFeatures& features, bool avoids_user_space)
      : case_(test_case),
        at_(at),
        depth_(round_up(depth, 8)),
        features_(features),
        avoids_user_space_(avoids_user_space) {}

  void run(bpf::Function& function, const FirstSteps& steps) {
    rewrite(function, {}, [&](std::uint32_t index, bpf::Code& code) {
      const bpf::Instruction& each = function.code[at_.index = index];
      if (each.kind() == bpf::Kind::barrier) return write_barrier(code);
      // A case with a type of program already has its casts.
      if (each.form->space != bpf::Space::probed ||
          case_.machine.program_type != bpf::ProgramType::none)
        return code.push_back(each);
      const auto step = steps.find(at_);
      write_probed_load(each, step != steps.end() ? step->second.before[each.src].bits : 0, code);
    });
    for (const std::uint32_t branch : skips_) function.code[branch].target = branch + 2;
  }

 private:
  [[nodiscard]] std::int16_t slot(unsigned number) const {
    return static_cast<std::int16_t>(-as_signed(depth_ + (8 * (number + 1))));
  }
  [[nodiscard]] bpf::Instruction fetch(bpf::Register reg, unsigned number) const {
    return {&bpf::form_named("ldxdw"), reg, bpf::kFramePointer, slot(number)};
  }

  void write_probed_load(bpf::Instruction load, Word base, bpf::Code& code) const {
    const bpf::Registers live = liveness_.after(at_.function, at_.index) & ~bpf::only(load.dst) &
                                (bpf::kCallerSaved | bpf::only(load.src));
    std::vector<bpf::Register> kept;
    for (bpf::Register reg = 0; reg < bpf::kFramePointer; ++reg) {
      if (!bpf::includes(live, reg)) continue;
      code.push_back({&bpf::form_named("stxdw"), bpf::kFramePointer, reg, slot(kept.size())});
      kept.push_back(reg);
    }
    // A region lies elsewhere in a real kernel, however the case has come by its address.
    const auto pointer = pointer_to(base + as_word(load.off), 1, case_);
    const bool is_moved = avoids_user_space_ && bpf::is_user_address(base + as_word(load.off));
    code.push_back(pointer.value_or(is_moved ? bpf::constant(1, bpf::kHoles[1].start + 0x10000)
                                             : bpf::copy_of(1, load.src)));
    const int added = pointer ? -std::max<int>(load.off, 0) : std::min<int>(load.off, 0);
    if (added != 0) code.push_back(with_imm(bpf::form_named("add64_imm"), 1, added));
    load.off = std::max<std::int16_t>(load.off, 0);  // a cast pointer may have no negative offset
    code.insert(code.end(), {call_of(bpf::Builtin::rdonly_cast), bpf::copy_of(load.src, 0), load});
    for (unsigned number = 0; number < kept.size(); ++number)
      code.push_back(fetch(kept[number], number));
  }

  // For an unprivileged loader, a barrier follows the first store to a slot. Newer trees also put
  // one before an instruction that is unsafe only if a branch was mispredicted.
  void write_barrier(bpf::Code& code) {
    code.push_back({&bpf::form_named("stdw"), bpf::kFramePointer, 0, slot(0)});
    const auto spare = bpf::last_of((bpf::only(bpf::kFramePointer) - 1) &
                                    ~liveness_.before(at_.function, at_.index));
    if (!spare || !features_.has(bpf::kSpectreV1Barrier)) return;
    // A branch on a plain constant may be removed before any path is followed.
    code.push_back(fetch(*spare, 0));
    skips_.push_back(code.size());
    code.insert(code.end(), {with_imm(bpf::form_named("jeq64_imm"), *spare, 0),
                             bpf::copy_of(*spare, bpf::kFramePointer),
                             with_imm(bpf::form_named("mul64_imm"), *spare, 3)});
  }

  std::vector<std::uint32_t> skips_;  // the new branches, which skip one instruction
  const bpf::Case& case_;
  bpf::Location at_;
  Word depth_;
  const bpf::TreeFeatures& features_;
  bool avoids_user_space_;
  bpf::Liveness liveness_{case_, case_.programs[at_.program]};
};

// Only a program that traces gets private stacks, and only for frames of some size.
bool ask_for_private_stacks(bpf::Case& test_case, const bpf::TreeFeatures& features) {
  bool has_any = false;
  for_each_function(test_case, [&](bpf::Function& function, bpf::Location) {
    if (!std::exchange(function.private_stack, false)) return;
    function.min_stack_depth = std::max(function.min_stack_depth, features.least_private_stack);
    has_any = true;
  });
  return has_any;
}

}  // namespace

std::vector<bpf::Case> verifier_sources_of(bpf::Case test_case, const bpf::TreeFeatures& features) {
  std::vector<bpf::Case> sources;
  if (has_instruction(test_case,
                      [](const auto& each) { return each.form->op == bpf::Op::to_this_cpu; })) {
    sources.push_back(bpf::parse_case(kPerCpuLookup));
    sources[0].machine.options = test_case.machine.options;
    sources[0].machine.vhe = test_case.machine.vhe;
    return sources;
  }
  const bool had_auxiliary = has_instruction(test_case, names_auxiliary);
  for (bpf::Program& program : test_case.programs) {
    program.lowered = program.classic = false;
    std::ranges::for_each(program.functions, rename_auxiliary);
  }
  const bool probes = has_instruction(
      test_case, [](const auto& each) { return each.form->space == bpf::Space::probed; });
  const bool traces = ask_for_private_stacks(test_case, features);
  const bool needs_type =
      (probes || traces) && test_case.machine.program_type == bpf::ProgramType::none;
  const bpf::Case before = test_case;
  const FirstSteps steps = first_steps_of(before, features);
  const bpf::StackDepths depths = forecast_verifier(before).stack_depths;
  // The verifier keeps a probed load from user space, so only one from the kernel's can fault.
  for (const bool avoids_user_space : {false, true}) {
    if (avoids_user_space && !probes) break;
    bpf::Case source = before;
    for_each_function(source, [&](bpf::Function& function, bpf::Location at) {
      SourceWriter(before, at, depths[at.program][at.function], features, avoids_user_space)
          .run(function, steps);
    });
    if (has_instruction(before, [](const auto& each) { return each.kind() == bpf::Kind::barrier; }))
      source.machine.unprivileged = source.machine.has_cap_bpf = true;
    if (needs_type) {
      source = loader::with_real_context(std::move(source));
      source.machine.program_type = traces ? bpf::ProgramType::fentry : bpf::ProgramType::sched_cls;
    }
    require_valid(source, features, "it is not valid as a program that the verifier takes");
    source.machine.way = bpf::Way::verifier;
    sources.push_back(source);
    // Blinding moves each constant through r11.
    source.machine.blinding = true;
    if (had_auxiliary) sources.push_back(std::move(source));
  }
  return sources;
}

}  // namespace jitcheck::reproducers
