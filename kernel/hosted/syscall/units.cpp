#include "kernel/hosted/syscall/units.hpp"

#include <algorithm>

#include "kernel/source/configure.hpp"
#include "kernel/source/makefile.hpp"
#include "support/text.hpp"

namespace jitcheck::host {
namespace {

// All else that kernel/bpf/ builds is taken, so that a tree may split the verifier as it likes.
// These serve maps, attachments and kfuncs that no case has. The core is compiled with the JIT.
constexpr std::string_view kLeftOut =
    "core inode token map_iter task_iter prog_iter link_iter kmem_cache_iter dmabuf_iter "
    "cgroup_iter "
    "hashtab percpu_freelist bpf_lru_list lpm_trie bloom_filter queue_stack_maps ringbuf "
    "map_in_map "
    "local_storage bpf_local_storage bpf_task_storage stackmap reuseport_array devmap cpumap "
    "offload "
    "net_namespace tcx mprog dispatcher memalloc rqspinlock stream range_tree cpumask crypto "
    "relo_core btf_relocate sysfs_btf";

// The first converts the accesses to contexts.
constexpr std::array kOtherFiles{
    "net/core/filter.c", "lib/sort.c",   "lib/bsearch.c",  "lib/list_sort.c", "lib/string.c",
    "lib/ctype.c",       "lib/bitmap.c", "lib/find_bit.c", "lib/seq_buf.c",   "lib/rbtree.c"};

}  // namespace

std::vector<Unit> verifier_units(const tree::Sources& sources, const fs::path& configured) {
  std::vector<std::string> paths(kOtherFiles.begin(), kOtherFiles.end());
  const auto left_out = split_words(kLeftOut);
  for (const fs::path object : tree::targets_of(sources.read("kernel/bpf/Makefile").value_or(""),
                                                tree::configuration_in(configured))) {
    if (!std::ranges::contains(left_out, object.stem().string()))
      paths.push_back("kernel/bpf/" + object.stem().string() + ".c");
  }
  std::multimap<std::size_t, Unit, std::greater<>> by_size;
  for (const std::string& path : paths) {
    const auto text = sources.read(path);
    if (!text) continue;
    const bool is_verifier =
        path.starts_with("kernel/") && std::string_view(*text).contains("struct bpf_verifier_env");
    // Optimizing is worth its time only where a load spends its own.
    const bool is_hot = is_verifier ? !path.ends_with("/btf.c")
                                    : path.starts_with("lib/") || path.ends_with("num.c");
    Unit unit{path, is_verifier ? Unit::Role::verifier : Unit::Role::service, is_hot};
    if (!is_verifier && std::string_view(*text).contains("arch_prepare_bpf_trampoline("))
      unit.role = Unit::Role::attacher;
    by_size.emplace(text->size(), std::move(unit));
  }
  std::vector<Unit> units;
  for (auto& [size, unit] : by_size) units.push_back(std::move(unit));
  return units;
}

}  // namespace jitcheck::host
