// Runs a fuzzing campaign, and turns what its workers post into findings.
#pragma once

#include "fuzz/plan.hpp"
#include "triage/finding_store.hpp"

namespace jitcheck::fuzz {

// Replays the corpus, and then fuzzes in worker processes until a limit is reached, the store is
// closed, or SIGINT or SIGTERM arrives. Progress, coverage and gaps go to the store's journal.
void run_campaign(const Plan& plan, triage::FindingStore& store);

}  // namespace jitcheck::fuzz
