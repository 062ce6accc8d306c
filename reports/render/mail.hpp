// Renders a draft as a plain-text mail, which `git send-email` takes.
#pragma once

#include "reports/model/presence.hpp"

namespace jitcheck::reports {

constexpr const char* kSecurityNotice =
    "This may be a security bug. Before you post it anywhere, read "
    "Documentation/process/security-bugs.rst in the kernel's tree: it says which bugs go to "
    "security@kernel.org first, in private. The draft has no recipient until you decide.";

std::string as_mail(const Draft& draft);

}  // namespace jitcheck::reports
