#include "kernel/source/makefile.hpp"

#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace jitcheck::tree {

std::vector<std::string> targets_of(const std::string& makefile,
                                    const std::map<std::string, std::string>& configuration) {
  std::string script;
  for (const auto& [name, value] : configuration)
    script += value == "y" ? std::format("CONFIG_{} := y\n", name) : "";
  script += makefile +
            "\njitcheck: ; @echo $(obj-y) $(lib-y) $(foreach o,$(obj-y),$($(o:.o=-y)) "
            "$($(o:.o=-objs)))\n";
  const std::string objects =
      run_sandboxed({{"make", "--silent", "--file=-", "jitcheck"}, {}, script}).output;
  const auto words = split_words(objects);
  return {words.begin(), words.end()};
}

}  // namespace jitcheck::tree
