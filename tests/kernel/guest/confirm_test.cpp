// confirm, and what export writes, on real kernels in QEMU.
#include "kernel/guest/kernel_image.hpp"
#include "kernel/guest/qemu.hpp"
#include "kernel/source/locate.hpp"
#include "kernel/source/plant.hpp"
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

class SlowGuest : public Command {
 protected:
  static tree::Sources linux61(bool with_bug) {
    tree::Sources sources(tree::locate_tree("6.1"));
    if (with_bug) apply_plant(sources, project_path("corpus/plants/fpb-before-tail-entry.plant"));
    return sources;
  }

  std::string export_frame_bottom_bug(const std::string& format) {
    const std::string file = frame_bottom_finding().at("case");
    return report(std::format("export {} --as {}{}", file, format, kFrameBottomBug), 0).at("text");
  }
};

TEST_F(SlowGuest, TheFrameBottomBugIsReproducedOnlyWithItsPlant) {
  const std::string confirm = "confirm " + frame_bottom_finding().at("case").get<std::string>();
  EXPECT_EQ(report(confirm + kFrameBottomBug, 1).at("status"), "reproduced");
  EXPECT_EQ(report(confirm + " --kernel 6.1", 0).at("status"), "not-reproduced");
}

TEST_F(SlowGuest, KnownBugsAreReproducedWhereTheyAre) {
  const std::string counts = "confirm " + known("tail-call-count-lost-on-return");
  EXPECT_EQ(report(counts + " --kernel 6.1", 1).at("status"), "reproduced");
  EXPECT_EQ(report(counts + " --kernel 6.12", 0).at("status"), "not-reproduced");
  EXPECT_EQ(report("confirm --kernel 6.1 " + known("precision-lost-in-subprogram"), 1).at("status"),
            "reproduced");
  for (const char* name : {"arena-store-overwrites-address", "arena-atomic-fault-keeps-register",
                           "trampoline-calls-freed-program", "trampoline-halves-wide-integer",
                           "backward-branch-refused-far-into-image"})
    EXPECT_EQ(report("confirm " + known(name), 1).at("status"), "reproduced") << name;
}

TEST_F(SlowGuest, EachKindOfCaseRunsRightlyOnTheNewestTree) {
  for (const fs::path& file : files_below(project_path("tests/triage/cases"), {".case"}))
    EXPECT_EQ(report("confirm --kernel 7.3 " + shell_word(file.string()), 0).at("status"),
              "not-reproduced");
}

TEST_F(SlowGuest, TheBugsOfTheNewestTreeAreReproduced) {
  const std::map<std::string, const char*> signs{
      {"backward-branch-refused-far-into-image", "fails to compile"},
      {"far-freplace-skips-function", "a call runs the caller; not"},
      {"offsets-leak-when-load-fails", "kmemleak"},
      {"probed-load-from-tagged-user-address", "returns 0xa5"},
      {"tail-call-guard-compares-64-bits", "returns"},
      {"throw-in-loop-warns", "WARNING"},
      {"trampoline-misplaces-wide-integer", "of the arguments"},
      {"trampoline-outgrows-page", "refuses"}};
  for (const auto& [name, sign] : signs)
    EXPECT_TRUE(mentions(
        report("confirm --kernel 7.3 " + known(name), 1).at("reason").get<std::string>(), sign));
}

TEST_F(SlowGuest, ARejectionComesWithTheVerifiersLog) {
  const Json answer = report("confirm " + known("ll-sc-overwrites-address"), 3);
  EXPECT_EQ(answer.at("status"), "rejected");
  EXPECT_TRUE(mentions(answer.at("log").get<std::string>(), "atomic64_fetch_add"));
}

TEST_F(SlowGuest, ExportedTestBpfEntriesFailOnlyWithTheBug) {
  const std::string tail_calls = export_frame_bottom_bug("test_bpf");
  write("memory.case",
        "-- program main\nr0 = *(u16 *)(r1 +2)\nr3 = map[more][0]+1\nr2 = *(u8 *)(r3 +0)\nr0 /= "
        "r2\nexit\n-- mem\n01 02 03 04\n-- region more\n05 06\n");
  const std::string plain = report("export memory.case --as test_bpf --kernel 6.1", 0).at("text");
  for (const bool with_bug : {true, false}) {
    tree::Sources sources = linux61(with_bug);
    std::string file = sources.read("lib/test_bpf.c").value();
    for (const auto& [table, entries] :
         {std::pair{" tail_call_tests[] = {\n", tail_calls}, {" tests[] = {\n", plain}})
      file = replace_all(file, table, std::string(table).append(entries));
    sources.change("lib/test_bpf.c", file);
    const fs::path kernel = guest::build_kernel(sources, {.has_test_module = true});
    const std::string module = read_file(kernel / guest::kTestModuleFile);
    for (const std::string suite : {"test_bpf", "test_tail_calls"}) {
      guest::Script script;
      const auto load = script.add(
          guest::kInitModule,
          {script.place(module), module.size(), script.place("test_id=0 test_suite=" + suite)});
      const auto end = script.add(JITCHECK_PRINT, {}, JITCHECK_ALSO_AFTER_FAILURE);
      const guest::Transcript transcript = run_script({kernel}, script);
      EXPECT_TRUE(transcript.printed(end)) << transcript.messages_after(0);
      EXPECT_EQ(transcript.error_of(load), with_bug && suite != "test_bpf" ? EINVAL : 0)
          << suite << transcript.messages_after(0);
    }
  }
}

TEST_F(SlowGuest, ExportedCProgramsFailOnlyWithTheBug) {
  const auto output_on = [&](const tree::Sources& sources, const std::string& program) {
    write("program.c", program);
    const auto built =
        shell("clang --target=aarch64-linux-gnu -fuse-ld=lld -static program.c -o program");
    EXPECT_TRUE(built.ok) << built.errors;
    guest::Script script;
    const Word name = script.place("/program");
    script.add(guest::kExecve, {name, script.place_all(std::vector<Word>{name, 0})});
    return run_script({.kernel = guest::build_kernel(sources, {}),
                       .programs = {{"program", read_file(path() / "program")}}},
                      script)
        .messages_after(0);
  };
  const std::string frame_bottom = export_frame_bottom_bug("c");
  EXPECT_TRUE(mentions(output_on(linux61(true), frame_bottom), "FAIL"));
  EXPECT_TRUE(mentions(output_on(linux61(false), frame_bottom), "PASS"));
  const tree::Sources linux612(tree::locate_tree("6.12"));
  const std::string counts =
      report("export --as c --kernel 6.1 " + known("tail-call-count-lost-on-return"), 0).at("text");
  EXPECT_TRUE(mentions(output_on(linux61(false), counts), "FAIL"));
  EXPECT_TRUE(mentions(output_on(linux612, counts), "PASS"));
  EXPECT_TRUE(mentions(
      output_on(linux612,
                report("export --as c " + known("arena-store-overwrites-address"), 0).at("text")),
      "FAIL"));
}

}  // namespace
}  // namespace jitcheck::tests
