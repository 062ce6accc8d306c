// Applies the diffs and mails that --patch names.
#pragma once

#include <functional>

#include "kernel/source/sources.hpp"

namespace jitcheck::tree {

// A -p1 diff, the output of git format-patch, or an mbox.
void apply_patch(Sources& sources, const fs::path& file);

struct AppliedPatch {
  std::string name;         // the subject of the mail, or the file name of a plain diff
  bool needs_fuzz = false;  // some context lines differ, so a hunk may be misplaced
};

// Calls `after_each` when each patch of `file` has been applied.
void apply_series(Sources& sources, const fs::path& file,
                  const std::function<void(const AppliedPatch&)>& after_each);

}  // namespace jitcheck::tree
