#include "check/known_bugs.hpp"
#include "cli/commands.hpp"
#include "reports/render/json.hpp"
#include "reports/render/known_bugs.hpp"

namespace jitcheck::cli {

Report fixes_command(const check::Options& options) {
  const KnownBugs known = check::look_for_known_bugs(options);
  return {.conclusion = "",
          .printout = options.json ? reports::as_json(known) : reports::as_text(known)};
}

}  // namespace jitcheck::cli
