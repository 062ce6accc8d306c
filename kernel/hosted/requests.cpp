#include "kernel/hosted/requests.hpp"

#include "bpf/case/environment.hpp"

namespace jitcheck::host {

jitcheck_machine request_for(const bpf::Machine& machine) {
  return {.lse = machine.lse,
          .sb = machine.sb,
          .vhe = machine.vhe,
          .least_alignment = machine.least_alignment,
          .blinding = machine.blinding,
          .unprivileged = machine.unprivileged,
          .has_clearbhb = machine.mitigation == bpf::Mitigation::clearbhb,
          .bhb_loop_turns = machine.mitigation == bpf::Mitigation::loop ? bpf::kMitigationTurns : 0,
          .bhb_by_hvc = machine.mitigation == bpf::Mitigation::hvc,
          .bhb_by_smc = machine.mitigation == bpf::Mitigation::smc,
          .failing_allocation = machine.failing_allocation,
          .kernel_arena = machine.kernel_arena,
          .user_arena = machine.user_arena,
          .this_cpu_offset = bpf::kThisCpuOffset,
          .lrcpc = machine.rcpc >= bpf::Rcpc::lrcpc,
          .lrcpc2 = machine.rcpc >= bpf::Rcpc::lrcpc2,
          .other_capabilities = machine.other_capabilities,
          .heap_top = bpf::kHeapTops[static_cast<std::size_t>(machine.heap)]};
}

jitcheck_function request_for(const bpf::Traits& traits) {
  return {.classic = traits.classic,
          .has_arena = traits.has_arena,
          .has_private_stack = traits.private_stack,
          .exception_boundary = traits.exception_boundary,
          .exception_callback = traits.exception_callback,
          .faulting_accesses = traits.faulting_accesses};
}

jitcheck_kfunc request_for(std::int32_t imm, const bpf::Prototype& prototype) {
  static_assert(std::extent_v<decltype(jitcheck_kfunc::arguments)> == bpf::kMaxArguments);
  const auto describe = [](const bpf::CType& type) {
    return jitcheck_type{static_cast<unsigned char>(type.size), type.is_signed, type.is_arena,
                         type.is_nullable};
  };
  jitcheck_kfunc kfunc{imm, static_cast<unsigned>(prototype.arguments.size()),
                       describe(prototype.result)};
  std::ranges::transform(prototype.arguments, kfunc.arguments, describe);
  return kfunc;
}

}  // namespace jitcheck::host
