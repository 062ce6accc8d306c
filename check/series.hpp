// Works out the sources that --kernel, --patch, --plant and --base name.
#pragma once

#include <optional>

#include "check/change/change.hpp"
#include "check/options.hpp"
#include "generators/instruction_set.hpp"
#include "kernel/source/sources.hpp"
#include "reports/model/campaign.hpp"

namespace jitcheck::check {

// The sources that the options name, before anything is built.
struct Series {
  // The tree once a commit, a mail or a plant is applied.
  struct Step {
    std::string name;
    std::vector<std::string> changes;  // for the title
    tree::Sources sources;
  };

  std::string name;  // for --kernel
  fs::path root;
  std::optional<change::Switches> config;
  generators::Machines machines;
  std::vector<std::string> applied;  // the subject of each mail, or the name of each plain diff
  std::vector<RunRecord::Patch> patch_digests;  // of each --patch and --plant
  std::vector<std::string> caveats;             // for the verdict
  std::string commit;                           // HEAD, with "-dirty"; empty outside git
  std::string base_name;                        // as --base takes it; empty for the unpatched tree
  std::optional<tree::Sources> base;
  std::vector<Step> steps;  // without --each, only the last: the tree under test
};

// The value of --kernel, or its default.
std::string get_kernel_name(const Options& options);

Series read_series(const Options& options);

}  // namespace jitcheck::check
