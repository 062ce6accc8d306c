// A fixture for tests that run jitcheck's commands.
#pragma once

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "support/cache.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "support/toolchain.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/paths.hpp"
#include "tests/harness/program.hpp"

namespace jitcheck::tests {

using Json = nlohmann::json;

constexpr const char* kFrameBottomBug = " --kernel 6.1 --plant fpb-before-tail-entry";

constexpr const char* kComparisonBug = " --plant jsgt-includes-equal";
// It fails with that plant.
constexpr const char* kEqualCase = "-- program main\nr0 = 0\nif r0 s> 0 goto exit\nr0 = 1\nexit\n";

class Command : public testing::Test, protected Workspace {
 protected:
  // Parsing fails unless stdout is one document and nothing else.
  Json report(const std::string& arguments, int status) {
    const Outcome outcome = jitcheck(arguments + " --json");
    EXPECT_EQ(outcome.status, status) << arguments << "\n" << outcome.output << outcome.errors;
    return Json::parse(outcome.output);
  }
  std::string error(const std::string& arguments) { return report(arguments, 2).at("error"); }

  // In it, `jitcheck` and LLVM's programs are on PATH, and `await COMMAND` waits until that
  // succeeds.
  CommandResult shell(const std::string& script) {
    return run_command(
        {{"bash", "-ec", R"(export PATH=$1:$3:$PATH JITCHECK_CACHE=$2 GIT_CONFIG_GLOBAL=/dev/null
          trap 'kill -9 $(jobs -p) 2>/dev/null || true' EXIT
          await() { for _ in $(seq 6000); do ! eval "$1" >/dev/null 2>&1 || return 0; sleep 0.1; done; return 1; }
          )" + script,
          "bash", jitcheck_program().parent_path(), cache_root(), get_default_llvm_directory()},
         path()});
  }
  // What a script prints, which must succeed.
  std::string output_of(const std::string& script) {
    const CommandResult result = shell(script);
    EXPECT_TRUE(result.ok) << script << "\n" << result.output << result.errors;
    return result.output;
  }

  // The option for a plant that replaces this in the JIT.
  std::string edit(const std::string& from, const std::string& to) {
    write("edit.plant",
          std::format("An edit.\n-- in arch/arm64/net/bpf_jit_comp.c\n{}\n-- put\n{}\n", from, to));
    return " --plant edit.plant";
  }

  void expect_each_to_pass_a_check(const char* directory, std::size_t min_plant_count) {
    const auto plants = files_below(project_path(directory), {".plant"});
    EXPECT_GE(plants.size(), min_plant_count);
    for (const fs::path& plant : plants)
      report(std::format("check --seed 1 --jobs 1 --runs 20000 --kernel 7.3 --out {} --plant {}",
                         plant.stem().string(), shell_word(plant.string())),
             0);
  }

  static std::string in_project(const fs::path& relative) {
    return shell_word(project_path(relative).string());
  }
  static std::string known(const std::string& name) {
    return in_project("corpus/known/" + name + ".case");
  }

  static std::string kind_of_case(const std::string& name) {
    return in_project("tests/triage/cases/" + name + ".case");
  }

  static std::vector<Json> findings_of(const Json& report, bool is_new) {
    std::vector<Json> found;
    for (const Json& finding : report.at("findings")) {
      if (finding.at("new") == is_new) found.push_back(finding);
    }
    return found;
  }

  // As the fuzzer finds it, from an empty corpus.
  Json frame_bottom_finding() {
    const auto found = findings_of(
        report(std::string("fuzz --jobs 1 --seed 1 --runs 3000") + kFrameBottomBug, 1), true);
    EXPECT_EQ(found.size(), 1U);
    return found.at(0);
  }
};

}  // namespace jitcheck::tests
