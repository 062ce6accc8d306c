// Fills in the kernel's lists of BTF ids, as its resolve_btfids would.
#pragma once

#include "bpf/loader/btf.hpp"

namespace jitcheck::host {

// Changes the library in place. Unlike the tree's tool, it drops from each set the functions that
// are not hosted, any one of which would make the kernel reject the whole set.
void resolve_btf_ids(const fs::path& library, const loader::KernelBtf& btf);

}  // namespace jitcheck::host
