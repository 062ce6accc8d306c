#include "check/trees.hpp"

#include "check/confinement.hpp"
#include "support/error.hpp"
#include "support/format.hpp"
#include "support/progress.hpp"

namespace jitcheck::check {

Trees build_trees(const Options& options, const Series& series, const Series::Step& step,
                  bool needs_all_options) {
  const std::span all(series.machines.options);
  const bpf::KernelOptions& plain = all[0];
  Trees trees{"",
              host::Build(step.sources, needs_all_options ? all : all.first(1)),
              std::nullopt,
              series.base,
              series.machines,
              series.config,
              series.base_name};
  trees.title = std::format("Linux {}{}{}", trees.tree.version(),
                            step.changes.empty() ? "" : " with ", join(step.changes, ", "));
  try {
    if (series.base) trees.base.emplace(*series.base, plain);
  } catch (const InputError& error) {
    // The change under test may be the very one that mends the build.
    if (!options.base.empty()) throw InputError("--base: {}", error.what());
    say(std::format("the base does not build, so only the baseline can make a finding known: {}",
                    error.what()));
  }
  return trees;
}

Trees prepare_trees(const Options& options) {
  const Series series = read_series_and_confine(options);
  return build_trees(options, series, series.steps.back());
}

}  // namespace jitcheck::check
