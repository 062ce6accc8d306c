// Edits a failing case so that the verifier would accept it.
#pragma once

#include <functional>
#include <optional>

#include "bpf/case/tree_features.hpp"

namespace jitcheck::bpf {

// A case like this one that the verifier would not reject, and that uses no address as a number.
// It may behave in another way. Nothing if no small edit helps.
std::optional<Case> mend(Case test_case, const TreeFeatures& features);

// The first such case that passes the test. mend() replaces an address where it is used as a
// number, which may be after the fault that the case shows. So earlier places are tried too.
std::optional<Case> mend_keeping(const Case& test_case, const TreeFeatures& features,
                                 const std::function<bool(const Case&)>& test);

}  // namespace jitcheck::bpf
