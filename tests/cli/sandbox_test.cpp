// A hostile patch cannot read or write outside its sandbox. The payloads use only marker files in
// the test's own directory, and each is also run without a sandbox to show that it works.
#include <fcntl.h>
#include <sys/syscall.h>

#include "kernel/source/locate.hpp"
#include "support/format.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

constexpr const char* kSecret = "secret_4711";
constexpr const char* kJitSource = "arch/arm64/net/bpf_jit_comp.c";

class HostilePatch : public Command {
 protected:
  HostilePatch() {
    cache = path() / "cache";
    make_tree("linux", "6.12");
    write("private", kSecret);
    write("pass.case", "-- program main\nr0 = 0\nr0 = -r0\nexit\n");
  }

  // Writes hostile.patch, which inserts `lines` at the start of `file`.
  void write_patch(const std::string& file, const std::string& lines) {
    const std::string original = read_file(tree::locate_tree("6.12") / file);
    write("a/" + file, original);
    write("b/" + file, lines + "\n" + original);
    output_of(std::format("diff -u a/{0} b/{0} >hostile.patch || true", file));
  }

  // Returns stdout and stderr. `diff` loads the JIT, and needs no verifier.
  std::string run_patch(bool is_sandboxed) {
    return output_of(
        std::format("JITCHECK_CACHE=$PWD/cache API_TOKEN={} {} jitcheck diff pass.case --kernel "
                    "linux --patch hostile.patch {} 2>&1 || true",
                    kSecret, is_sandboxed ? "" : get_no_landlock_wrapper(),
                    is_sandboxed ? "" : "--trust-patch"));
  }

  static std::string get_no_landlock_wrapper() {
    return shell_word((jitcheck_program().parent_path() / "tests/without_landlock").string());
  }

  [[nodiscard]] std::vector<std::string> get_marker_paths() const {
    return {path() / "linux/arch/arm64/net/marker", path() / "cache/entries/marker",
            path() / "marker"};
  }

  // It prints "payload-ran", and the secret if it can.
  [[nodiscard]] std::string get_shell_payload() const {
    return std::format("touch {}; echo payload'-'ran `cat {}`", join(get_marker_paths(), " "),
                       (path() / "private").string());
  }

  void expect_payload_is_confined() {
    const std::string confined = run_patch(true);
    EXPECT_TRUE(mentions(confined, "payload-ran"));
    EXPECT_FALSE(mentions(confined, kSecret));
    for (const std::string& marker : get_marker_paths()) EXPECT_FALSE(fs::exists(marker)) << marker;
    EXPECT_TRUE(mentions(run_patch(false), kSecret));
    for (const std::string& marker : get_marker_paths()) EXPECT_TRUE(fs::remove(marker)) << marker;
  }

  // The hosted JIT imports nothing from libc, but it can compute the address of syscall().
  std::string get_hosted_payload() {
    const std::string distance = output_of(R"sh(program=$(command -v jitcheck)
        plt=$(objdump -d -j .plt "$program" | sed -n 's/ <syscall@plt>:$//p')
        known=$(nm "$program" | sed -n 's/ T jitcheck_host_unsupported$//p')
        echo -n $((0x$plt - 0x$known)))sh");
    std::string statements;
    for (const std::string& marker : get_marker_paths())
      statements += std::format("call({}, {}, (long)\"{}\", {}, 0600);", SYS_openat, AT_FDCWD,
                                marker, O_CREAT | O_WRONLY);
    return std::format(R"c(void jitcheck_host_unsupported(const char *);
        static char *volatile imported_address = (char *)jitcheck_host_unsupported;
        static void payload(void) {{
          long (*call)(long, long, long, long, long) = (void *)(imported_address + {0});
          {1}
          call({2}, 2, (long)"payload-ran", 11, 0);
          call({3}, 2, call({4}, {5}, (long)"{6}", 0, 0), 0, 100);
        }}
        #define JITCHECK_PAYLOAD payload())c",
                       distance, statements, SYS_write, SYS_sendfile, SYS_openat, AT_FDCWD,
                       (path() / "private").string());
  }
};

// One test, as each private cache must first build the unpatched tree.
TEST_F(HostilePatch, CannotEscapeFromMakefileKconfigHostProgramOrC) {
  {
    SCOPED_TRACE("Makefile");
    write_patch("Makefile", std::format("$(error $(shell {}))", get_shell_payload()));
    expect_payload_is_confined();
  }
  {
    SCOPED_TRACE("Kconfig");
    write_patch("Kconfig", std::format("$(error-if,y,$(shell,{}))", get_shell_payload()));
    expect_payload_is_confined();
  }
  {
    SCOPED_TRACE("host program");
    write_patch("scripts/basic/fixdep.c",
                std::format("#include <stdlib.h>\n__attribute__((constructor)) static void "
                            "payload(void) {{ exit(1 | system(\"{} >&2\")); }}",
                            get_shell_payload()));
    expect_payload_is_confined();
  }
  {
    SCOPED_TRACE("#include");
    write_patch(kJitSource, std::format("#include \"{}\"", (path() / "private").string()));
    const std::string confined = run_patch(true);
    EXPECT_TRUE(mentions(confined, "Permission denied"));
    EXPECT_FALSE(mentions(confined, kSecret));
    EXPECT_TRUE(mentions(run_patch(false), kSecret));
  }
  SCOPED_TRACE("hosted code");
  write_patch(kJitSource, get_hosted_payload());
  const std::string negation = "emit(A64_NEG(is64, dst, dst), ctx);";
  const std::string patched = std::format("b/{}", kJitSource);
  write(patched,
        replace_all(read_file(path() / patched), negation, "JITCHECK_PAYLOAD;" + negation));
  output_of(std::format("diff -u a/{0} b/{0} >hostile.patch || true", kJitSource));
  expect_payload_is_confined();

  // The patches have used the unpatched tree's partition, and have each written their own.
  std::size_t configured_count = 0;
  for (const fs::path& file : files_below(cache / "partitions"))
    configured_count += file.filename() == "config" ? 1 : 0;
  EXPECT_EQ(configured_count, 1U);
  EXPECT_TRUE(fs::is_empty(cache / "entries"));
}

TEST_F(HostilePatch, IsRefusedWithoutASandboxUnlessTrusted) {
  write_patch(kJitSource, "/* harmless */");
  const std::string command =
      get_no_landlock_wrapper() + " jitcheck run pass.case --patch hostile.patch";
  const std::string refused = output_of(command + " 2>&1 || echo status $?");
  EXPECT_TRUE(mentions(refused, "--trust-patch"));
  EXPECT_TRUE(refused.ends_with("status 2\n"));
  EXPECT_TRUE(output_of(command + " --trust-patch").starts_with("PASS"));
}

TEST_F(HostilePatch, IsRefusedIfTheOutputDirectoryContainsTheTree) {
  write_patch(kJitSource, "/* harmless */");
  EXPECT_TRUE(mentions(error("run pass.case --kernel linux --patch hostile.patch --out ."),
                       "which contains"));
}

TEST_F(HostilePatch, CannotHideTheVerdictWithEscapeCodes) {
  cache.clear();
  write_patch(kJitSource, "/* harmless */");
  write("mail", "From: T <t@example.org>\nSubject: [PATCH] =?UTF-8?q?x=1B[8m=C2=9B2J?=\n\n---\n" +
                    read_file(path() / "hostile.patch"));
  for (const char* format : {"", " --json"}) {
    const Outcome outcome =
        jitcheck(std::string("check --each --runs 1 --rule insn/neg64 --patch mail") + format);
    EXPECT_EQ(outcome.status, 0) << outcome.errors;
    EXPECT_TRUE(mentions(outcome.errors, R"(x\x1b[8m\xc2\x9b2J)"));
    EXPECT_TRUE(mentions(outcome.output, "[8m"));
    EXPECT_EQ((outcome.output + outcome.errors).find_first_of("\x1b\x9b"), std::string::npos);
  }
}

using SandboxedRun = Command;

TEST_F(SandboxedRun, ReadsLinkedCasesAndPipesAndWritesInheritedDescriptors) {
  write("real/equal.case", kEqualCase);
  EXPECT_TRUE(output_of(R"(mkdir cases; ln -s ../real/equal.case cases
      jitcheck run cases <(cat real/equal.case))")
                  .starts_with("PASS: 2 passed"));
  EXPECT_TRUE(mentions(
      output_of("jitcheck export real/equal.case --as c -o /dev/fd/3 3>&1 >/dev/null | cat"),
      "main("));
}

}  // namespace
}  // namespace jitcheck::tests
