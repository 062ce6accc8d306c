// Renders the answer of `fixes` as text.
#pragma once

#include "reports/model/presence.hpp"

namespace jitcheck::reports {

std::string as_text(const KnownBugs& known);

// As the kernel's messages name a commit, if the subject is known.
std::string cite_fix(const std::string& fixed_by, const std::string& subject);

}  // namespace jitcheck::reports
