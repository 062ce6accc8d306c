// Picks the patches to apply from the mails of a thread.
#pragma once

#include <vector>

#include "kernel/source/mailbox.hpp"

namespace jitcheck::tree {

struct SeriesPatch {
  Mail mail;
  // Without tags such as [PATCH v2]. Set only in an unnumbered series, where titles may repeat.
  std::optional<std::string> title;
};

// The patches of the latest version of the series, in their order, without replies and cover
// letters. Throws InputError, which names `file`, if there are none or the choice is not clear.
std::vector<SeriesPatch> latest_series(const std::vector<Mail>& mails, const fs::path& file);

}  // namespace jitcheck::tree
