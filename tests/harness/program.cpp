#include "tests/harness/program.hpp"

#include "kernel/source/locate.hpp"
#include "kernel/source/plant.hpp"
#include "support/cache.hpp"
#include "support/process.hpp"
#include "tests/harness/paths.hpp"

namespace jitcheck::tests {

Outcome Workspace::jitcheck(const std::string& arguments) const {
  const TemporaryDirectory scratch;
  const fs::path status = scratch.path() / "status";
  CommandResult result =
      run_command({{"sh", "-c", R"(JITCHECK_CACHE=$2 "$1" )" + arguments + R"(; echo $? >"$3")",
                    "sh", jitcheck_program(), cache.empty() ? cache_root() : cache, status},
                   path()});
  return {std::stoi(read_file(status)), std::move(result.output), std::move(result.errors)};
}

void Workspace::make_tree(const fs::path& name, const std::string& version,
                          const std::vector<fs::path>& plants) const {
  tree::Sources sources(tree::locate_tree(version));
  for (const fs::path& plant : plants) apply_plant(sources, plant);
  sources.make_view(path() / name);
}

void Workspace::start_without_proofs() {
  cache = path() / "cache";
  // A test that runs in parallel may remove a partial entry, so cp may report an error.
  run_command({{"sh", "-c",
                R"(mkdir -p "$2"; cd "$1" && ls | grep -Ev '^(proofs|proved-base|answers|guest)' |
                   xargs cp --archive --link --target-directory="$2")",
                "sh", cache_root() / "entries", cache / "entries"}});
}

}  // namespace jitcheck::tests
