// Builds the tree under test and its base.
#pragma once

#include "check/series.hpp"
#include "kernel/hosted/build.hpp"

namespace jitcheck::check {

// The tree under test and its base, built.
struct Trees {
  std::string title;
  host::Build tree;
  std::optional<host::Build> base;
  std::optional<tree::Sources> base_sources;  // even if they do not build
  generators::Machines machines;
  std::optional<change::Switches> config;
  std::string base_name;
};

// Each set of options but the first is built only when it is needed, unless `needs_all_options`.
Trees build_trees(const Options& options, const Series& series, const Series::Step& step,
                  bool needs_all_options = false);
Trees prepare_trees(const Options& options);

}  // namespace jitcheck::check
