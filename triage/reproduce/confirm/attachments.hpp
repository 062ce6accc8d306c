// Takes the steps of a case with attachments on a real kernel.
#pragma once

#include "bpf/case/tree_features.hpp"
#include "kernel/guest/qemu.hpp"
#include "oracle/violations/failure.hpp"
#include "reports/model/report.hpp"

namespace jitcheck::guest {

// The case is from reproducers::with_real_steps(), and `failure` is the hosted kernel's. The kernel
// must have BTF. An answer of "not reproduced" comes with no reason. Throws bpf::Inexpressible.
ConfirmRecord take_steps(Boot boot, const bpf::Case& test_case,
                         const std::optional<oracle::Failure>& failure,
                         const bpf::TreeFeatures& features);

}  // namespace jitcheck::guest
