// probe --binary beside `perf probe --definition`, which only prints, on one of kbuild's programs.
#include <print>
#include <regex>

#include "kernel/source/locate.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

class SlowPerf : public Command {
 protected:
  void compare_function(const std::string& function) {
    const Json listing = ask("--lines " + function).at("functions").at(0);
    for (const Json& line : listing.at("lines")) {
      if (line.at("can_probe") == false) continue;
      const std::string spot = std::format("{}:{}", function, line.at("relative_line").dump());
      const Json site = ask("--vars " + spot).at("sites").at(0);
      // perf is slow, so a line gets only a few of its variables.
      for (const auto& [kind, most] :
           {std::pair("variables", 2UL), std::pair("unavailable", 1UL)}) {
        const Json& all = site.at(kind);
        for (std::size_t count = std::min(most, all.size()); count > 0; --count) {
          const Json& variable = all.at(turn_++ % all.size());
          if (variable.at("size") <= 8 && !variable.at("type").get<std::string>().contains("["))
            ++counts_[compare(spot + " " + variable.at("name").get<std::string>())];
        }
      }
    }
  }

  std::map<std::string, unsigned> counts_;

 private:
  Json ask(const std::string& arguments) {
    return Json::parse(jitcheck("probe --json --binary program " + arguments).output);
  }

  // "0x1e0f i=%r12:u32". perf writes x for u, and may leave out :x64.
  static std::string normalized(std::string_view definition) {
    const std::string rest(definition.substr(definition.find(":0x") + 1));
    return std::regex_replace(std::regex_replace(rest, std::regex(":[xu]64$"), ""),
                              std::regex(":x"), ":u");
  }

  std::string compare(const std::string& query) {
    const CommandResult perf =
        shell(std::format("perf probe -x $PWD/program --definition '{}'", query));
    std::set<std::string> theirs;
    for (const std::string_view line : split_lines(perf.output)) {
      if (line.starts_with("p:")) theirs.insert(normalized(line));
    }
    const Json answer = ask(query + " --as kprobe");
    std::set<std::string> ours;
    for (const Json& site : answer.value("sites", Json::array())) {
      if (!site.at("variables").empty())
        ours.insert(normalized(site.at("definition").get<std::string>()));
    }
    const std::string said = answer.dump();
    if (ours.empty() && theirs.empty()) return "neither has a location";
    // perf also probes each later piece of a line.
    if (!ours.empty() && std::ranges::includes(theirs, ours)) return "agree";
    if (perf.errors.contains("sharing the address"))
      return "perf refuses a line that shares its address";
    if (perf.errors.contains("Skipping prologue"))
      return "perf takes the code for unoptimized, and moves the probe";
    if (theirs.empty() && said.contains("=\\\\")) return "perf cannot read a constant";
    if (theirs.empty() && said.contains("sites"))
      return "perf gives up on all sites if one lacks it";
    // It reads only the first operation, so it takes "rbx + 1" for a load.
    if (said.contains("arithmetic") || said.contains("computation") ||
        std::regex_search(said, std::regex(R"(\([-+]\d+\()")))
      return "perf misreads a computed location";
    ADD_FAILURE() << query << "\n" << said << "\n" << perf.output << perf.errors;
    return "unexplained";
  }

  std::size_t turn_ = 0;
};

TEST_F(SlowPerf, LocationsAgreeOrTheDifferenceIsOfAKnownKind) {
  const fs::path scripts = tree::locate_tree("6.1") / "scripts";
  for (const char* compiler :
       {"gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5"}) {
    // perf can crash on clang's DWARF 5 unless the source's path is absolute.
    output_of(std::format("{} -O2 {} -o program", compiler,
                          shell_word((scripts / "kallsyms.c").string())));
    for (const char* function : {"read_symbol", "write_src", "expand_symbol", "compress_symbols",
                                 "learn_symbol", "optimize_result"})
      compare_function(function);
  }
  for (const auto& [outcome, count] : counts_) std::print("{:5} {}\n", count, outcome);
  EXPECT_GE(counts_["agree"], 200U);
}

}  // namespace
}  // namespace jitcheck::tests
