#include "bpf/import/helper_ids.hpp"

#include <linux/bpf.h>

#include <array>

namespace jitcheck::importers {
namespace {

#define JITCHECK_HELPER_NAME(name, ...) #name
constexpr std::array kHelperNames{__BPF_FUNC_MAPPER(JITCHECK_HELPER_NAME)};

struct Filler {
  std::uint32_t id;
  bpf::Register buffer;  // its size is the next argument
};

constexpr auto kFillers = std::to_array<Filler>({
    {BPF_FUNC_probe_read, 1},
    {BPF_FUNC_probe_read_str, 1},
    {BPF_FUNC_probe_read_user, 1},
    {BPF_FUNC_probe_read_user_str, 1},
    {BPF_FUNC_probe_read_kernel, 1},
    {BPF_FUNC_probe_read_kernel_str, 1},
    {BPF_FUNC_copy_from_user, 1},
    {BPF_FUNC_copy_from_user_task, 1},
    {BPF_FUNC_get_current_comm, 1},
    {BPF_FUNC_snprintf, 1},
    {BPF_FUNC_snprintf_btf, 1},
    {BPF_FUNC_dynptr_read, 1},
    {BPF_FUNC_get_branch_snapshot, 1},
    {BPF_FUNC_get_stack, 2},
    {BPF_FUNC_get_task_stack, 2},
    {BPF_FUNC_d_path, 2},
    {BPF_FUNC_read_branch_records, 2},
    {BPF_FUNC_perf_prog_read_value, 2},
    {BPF_FUNC_skb_get_tunnel_key, 2},
    {BPF_FUNC_skb_get_tunnel_opt, 2},
    {BPF_FUNC_sysctl_get_name, 2},
    {BPF_FUNC_sysctl_get_current_value, 2},
    {BPF_FUNC_sysctl_get_new_value, 2},
    {BPF_FUNC_skb_load_bytes, 3},
    {BPF_FUNC_skb_load_bytes_relative, 3},
    {BPF_FUNC_xdp_load_bytes, 3},
    {BPF_FUNC_perf_event_read_value, 3},
    {BPF_FUNC_get_ns_current_pid_tgid, 3},
    {BPF_FUNC_getsockopt, 4},
});

}  // namespace

std::optional<std::uint32_t> helper_named(std::string_view name) {
  for (const std::string_view prefix : {"bpf_func_", "bpf_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  const auto* found = std::ranges::find(kHelperNames, name);
  return found != kHelperNames.end() ? std::optional<std::uint32_t>(found - kHelperNames.begin())
                                     : std::nullopt;
}

bpf::Helper behaviour_of(std::uint32_t id) {
  using Returns = bpf::Helper::Returns;
  if (id == BPF_FUNC_map_lookup_elem || id == BPF_FUNC_map_lookup_percpu_elem)
    return {Returns::lookup};
  if (id == BPF_FUNC_map_update_elem) return {Returns::update};
  if (id == BPF_FUNC_map_delete_elem) return {Returns::remove};
  const auto* filler = std::ranges::find(kFillers, id, &Filler::id);
  if (filler == kFillers.end()) return {Returns::stream};
  return {.returns = Returns::stream,
          .buffer = filler->buffer,
          .size = static_cast<bpf::Register>(filler->buffer + 1)};
}

}  // namespace jitcheck::importers
