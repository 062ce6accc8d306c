// The cases with attachments that every check runs, and what they show of a change.
#pragma once

#include "check/run.hpp"

namespace jitcheck::check {

// Adds a gap if the tree takes no plain attachment, or less than its base does.
void sweep_attachments(Run& run, const fuzz::Plan::GoesOn& goes_on);

// Adds a gap for each function of changed assembly that this process has not run to its last word.
void review_assembly(Run& run);

}  // namespace jitcheck::check
