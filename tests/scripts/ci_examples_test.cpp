// The example GitHub Actions workflow and the ClusterFuzzLite build files. The shell steps run
// against local git repositories and stub programs.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

class CiExample : public Command {
 protected:
  // Writes an executable script. `body` is bash source.
  void write_stub(const fs::path& name, const std::string& body) const {
    write(name, "#!/bin/bash\n" + body + "\n");
    fs::permissions(path() / name, fs::perms::owner_exec, fs::perm_options::add);
  }

  // Returns a project file without its comment lines and empty lines.
  static std::string read_without_comments(const fs::path& relative_path) {
    const std::string text = read_file(project_path(relative_path));
    std::string result;
    for (const std::string_view line : split_lines(text)) {
      if (!trim(line).empty() && !trim(line).starts_with('#')) result += std::format("{}\n", line);
    }
    return result;
  }
};

class GitHubWorkflow : public CiExample {
 protected:
  // Returns the YAML of the step with this name.
  [[nodiscard]] std::string get_step(const std::string& name) const {
    const std::size_t begin = workflow_.find("      - name: " + name + "\n");
    if (begin == std::string::npos) throw std::invalid_argument("no workflow step named " + name);
    return workflow_.substr(begin, workflow_.find("      - name: ", begin + 1) - begin);
  }

  // Runs the `run` block of a step as `shell: bash` does, and returns its exit status. `variables`
  // holds NAME=VALUE words. The step's log and outputs go to the files `log` and `outputs`.
  int run_step(const std::string& name, const std::string& variables = "") {
    const std::string step = get_step(name);
    const std::string_view marker = "run: |\n";
    write("step.sh", step.substr(step.find(marker)).substr(marker.size()));
    write("outputs", "");
    return std::stoi(output_of(
        "env -u GIT_CONFIG_GLOBAL HOME=$PWD PATH=$PWD/bin:$PATH GITHUB_OUTPUT=$PWD/outputs "
        "SOURCE_DIRECTORY=clone OUTPUT_DIRECTORY=out " +
        variables + " bash -eo pipefail step.sh >log 2>&1 && echo 0 || echo $?"));
  }

  // Runs `script` in the repository at `directory`, which is created if necessary, and commits.
  void commit_change(const std::string& directory, const std::string& script) {
    output_of(std::format(
        "git init -q {0}; cd {0}; {1}; git add -A; "
        "git -c user.name=test -c user.email=test@localhost commit -q --allow-empty -m change",
        directory, script));
  }

  const std::string workflow_ = read_without_comments("examples/github-actions.yml");
};

TEST_F(GitHubWorkflow, UsesNoVariablesOrSecrets) {
  EXPECT_FALSE(workflow_.contains("vars."));
  EXPECT_FALSE(workflow_.contains("secrets."));
}

TEST_F(GitHubWorkflow, RejectsThePlaceholderUrl) {
  EXPECT_TRUE(mentions(workflow_, "\n  JITCHECK_URL: REPLACE_WITH_CLONE_URL\n"));
  for (const std::string url : {"REPLACE_WITH_CLONE_URL", ""}) {
    EXPECT_EQ(run_step("Validate JITCHECK_URL", "JITCHECK_URL=" + url), 1);
    EXPECT_TRUE(mentions(read_file(path() / "log"), "::error::JITCHECK_URL is '" + url + "'"));
  }
  EXPECT_EQ(run_step("Validate JITCHECK_URL", "JITCHECK_URL=file:///jitcheck.git"), 0);
}

TEST_F(GitHubWorkflow, RequestsExactlyThePermissionsForUploadSarif) {
  EXPECT_EQ(output_of("sed -n '/^permissions:/,/^$/ { s/ *#.*//; p }' " +
                      in_project("examples/github-actions.yml")),
            "permissions:\n  actions: read\n  contents: read\n  security-events: write\n\n");
}

TEST_F(GitHubWorkflow, UsesCurrentActionVersions) {
  EXPECT_EQ(output_of("sed -n 's/^ *uses: //p' " + in_project("examples/github-actions.yml")),
            "actions/checkout@v7\nactions/checkout@v7\nmamba-org/setup-micromamba@v3\n"
            "actions/cache@v6\nactions/upload-artifact@v7\ngithub/codeql-action/upload-sarif@v4\n");
}

TEST_F(GitHubWorkflow, TriggersWithoutFilters) {
  EXPECT_TRUE(mentions(workflow_, "\non:\n  pull_request:\n  merge_group:\npermissions:\n"));
}

TEST_F(GitHubWorkflow, FetchesTheBaseAndPersistsNoCredentials) {
  for (const char* name : {"Fetch the tree objects", "Check out the kernel"}) {
    EXPECT_TRUE(mentions(get_step(name), "fetch-depth: 2\n"));
    EXPECT_TRUE(mentions(get_step(name), "persist-credentials: false\n"));
  }
}

TEST_F(GitHubWorkflow, MarksTheWorkspaceAsASafeDirectory) {
  write_stub("bin/apt-get", "true");
  EXPECT_EQ(run_step("Install git", "GITHUB_WORKSPACE=/workspace"), 0);
  EXPECT_EQ(output_of("git config --file .gitconfig safe.directory"), "/workspace\n");
}

TEST_F(GitHubWorkflow, SelectsOnlyPathsThatCanAffectTheJit) {
  commit_change("sparse-checkout", "true");
  const auto get_outputs = [&](const std::string& script) {
    commit_change("sparse-checkout", script);
    EXPECT_EQ(run_step("Filter the changed paths"), 0) << script;
    return read_file(path() / "outputs");
  };
  for (const std::string file :
       {"arch/arm64/net/bpf_jit_comp.c", "include/linux/filter.h", "kernel/bpf/core.c",
        "lib/sort.c", "mm/vmalloc.c", "net/core/filter.c", "scripts/Makefile.lib", "Makefile",
        "Kbuild", "Kconfig", "drivers/net/Kconfig", ".github/workflows/jitcheck.yml"})
    EXPECT_EQ(get_outputs("install -D /dev/null " + file), "affects_jit=true\n") << file;
  for (const std::string file : {"drivers/net/tun.c", "drivers/net/Makefile", "MAINTAINERS",
                                 "arch/arm64/boot/dts/board.dts", "arch/x86/net/bpf_jit_comp.c"})
    EXPECT_EQ(get_outputs("install -D /dev/null " + file), "") << file;
  EXPECT_EQ(get_outputs("git mv kernel/bpf/core.c drivers/"), "affects_jit=true\n");
}

TEST_F(GitHubWorkflow, FailsIfTheBaseCommitIsMissing) {
  commit_change("sparse-checkout", "true");
  EXPECT_EQ(run_step("Filter the changed paths"), 128);
}

TEST_F(GitHubWorkflow, SkipsExpensiveStepsForUnrelatedChanges) {
  for (const char* name :
       {"Check out the kernel", "Install micromamba", "Restore the cache", "Check the change"})
    EXPECT_TRUE(mentions(get_step(name), "if: steps.filter.outputs.affects_jit == 'true'\n"));
}

TEST_F(GitHubWorkflow, PropagatesTheExitStatusOfCheck) {
  write_stub("origin/scripts/run", R"(echo "$*" >arguments; exit "$STUB_STATUS")");
  commit_change("origin", "true");
  for (const int status : {0, 1, 2, 3}) {
    fs::remove_all(path() / "clone");
    EXPECT_EQ(run_step("Check the change",
                       std::format("JITCHECK_URL=file://$PWD/origin STUB_STATUS={}", status)),
              status);
  }
  EXPECT_EQ(read_file(path() / "arguments"), "check --kernel . --base HEAD^ --time 5m --out out\n");
  EXPECT_FALSE(get_step("Check the change").contains("continue-on-error"));
}

TEST_F(GitHubWorkflow, WritesReportsOnlyIfAJournalExists) {
  EXPECT_TRUE(mentions(get_step("Write the reports"), "if: ${{ !cancelled() && "));
  write_stub("clone/scripts/run", R"(echo "$*" >arguments)");
  EXPECT_EQ(run_step("Write the reports"), 0);
  EXPECT_FALSE(fs::exists(path() / "arguments"));
  EXPECT_EQ(read_file(path() / "outputs"), "");

  write("out/journal", "");
  EXPECT_EQ(run_step("Write the reports"), 0);
  EXPECT_EQ(read_file(path() / "arguments"),
            "report out --html out/report.html --sarif out/report.sarif\n");
  EXPECT_EQ(read_file(path() / "outputs"), "has_reports=true\n");
}

TEST_F(GitHubWorkflow, UploadsReportsAfterAFailedCheck) {
  for (const char* name : {"Upload the reports", "Upload to code scanning"})
    EXPECT_TRUE(mentions(
        get_step(name), "if: ${{ !cancelled() && steps.report.outputs.has_reports == 'true' }}\n"));
  EXPECT_TRUE(mentions(get_step("Upload to code scanning"), "continue-on-error: true\n"));
}

class ClusterFuzzLite : public CiExample {
 protected:
  const std::string dockerfile_ = read_without_comments(".clusterfuzzlite/Dockerfile");
};

TEST_F(ClusterFuzzLite, UsesTheBaseBuilderThatMatchesProjectYaml) {
  EXPECT_TRUE(dockerfile_.substr(dockerfile_.rfind("FROM "))
                  .starts_with("FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04\n"));
  EXPECT_EQ(read_without_comments(".clusterfuzzlite/project.yaml"),
            "language: c++\nbase_os_version: ubuntu-24-04\n");
}

TEST_F(ClusterFuzzLite, CopiesTheSourcesAndTheBuildScriptToSrc) {
  EXPECT_TRUE(mentions(dockerfile_, "\nCOPY . $SRC/jitcheck\n"));
  EXPECT_TRUE(mentions(dockerfile_, "\nCOPY .clusterfuzzlite/build-in-chroot.sh $SRC/build.sh\n"));
  EXPECT_TRUE(mentions(dockerfile_, "\nWORKDIR $SRC/jitcheck\n"));
  output_of("test -x " + in_project(".clusterfuzzlite/build.sh"));
}

TEST_F(ClusterFuzzLite, InstallsTheKernelThatBuildShPacks) {
  EXPECT_TRUE(dockerfile_.starts_with("ARG KERNEL_SERIES=6.12\n"));
  EXPECT_TRUE(mentions(dockerfile_, R"(; install_packages "linux-source-$KERNEL_SERIES")"));
  EXPECT_TRUE(mentions(dockerfile_, "\nENV JITCHECK_KERNEL=$KERNEL_SERIES\n"));
  EXPECT_EQ(output_of("source " + in_project("scripts/setup.sh") + "; type -t install_packages"),
            "function\n");
}

TEST_F(ClusterFuzzLite, RunsBuildShInTheDebianRoot) {
  write_stub("bin/mount", R"(test -d "$3" && echo "mount $*")");
  write_stub("bin/cp", "true");
  write_stub("bin/chroot", R"(echo "chroot $* CC=$CC CXX=$CXX CXXFLAGS=$CXXFLAGS")");
  EXPECT_EQ(
      output_of("PATH=$PWD/bin:$PATH DEBIAN_ROOT=debian SRC=/src WORK=/scratch OUT=/build/out "
                "CC=clang CXX=clang++ CXXFLAGS=-fsanitize=address bash -eux " +
                in_project(".clusterfuzzlite/build-in-chroot.sh")),
      "mount --rbind /dev debian/dev\n"
      "mount --rbind /proc debian/proc\n"
      "mount --rbind /src debian/src\n"
      "mount --rbind /scratch debian/scratch\n"
      "mount --rbind /build/out debian/build/out\n"
      "chroot debian /src/jitcheck/.clusterfuzzlite/build.sh CC= CXX= "
      "CXXFLAGS=-fsanitize=address\n");
}

}  // namespace
}  // namespace jitcheck::tests
