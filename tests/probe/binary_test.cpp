// probe --binary, on programs that gcc and clang have just made.
#include <regex>

#include "tests/probe/sample.hpp"
#include "tests/probe/tracer.hpp"

namespace jitcheck::tests {
namespace {

class ProbingAProgram : public ProbedSample, public testing::WithParamInterface<std::string> {};

TEST_P(ProbingAProgram, FindsTheValuesThatItPrints) {
  build(GetParam());
  std::vector<std::string> definitions;
  std::vector<std::pair<Show, Json>> sites;
  for (const Show& show : shows()) {
    // One at a time, as an optimizer may lose some.
    for (std::size_t index = 0; index < show.expressions.size(); ++index) {
      const Show one{show.line, {show.expressions[index]}};
      const Json answer = Json::parse(
          jitcheck("probe --binary sample --as kprobe --json " + one.arguments()).output);
      for (const Json& site : answer.value("sites", Json::array())) {
        if (site.at("variables").empty()) continue;
        definitions.push_back(site.at("definition"));
        sites.emplace_back(
            show, Json{{"column", index + 1},
                       {"variable", site.at("variables")[0]},
                       {"is_early", answer["notes"].dump().contains("may not have finished")}});
      }
    }
  }
  std::map<std::pair<unsigned, std::size_t>, std::multiset<std::int64_t>> printed;
  std::size_t total = 0;
  const std::string output = output_of("./sample");
  for (const std::string_view line : split_lines(output)) {
    const auto words = split_words(line);
    for (std::size_t column = 1; column < words.size(); ++column, ++total)
      printed[{*parse_number(words[0]), column}].insert(std::stoll(std::string(words[column])));
  }
  std::size_t right = 0;
  for (const auto& [index, values] : trace(path() / "sample", definitions)) {
    const auto& [show, site] = sites[index];
    std::int64_t value = values.at(0);
    std::smatch field;
    if (std::regex_search(definitions[index], field, std::regex(":b(\\d+)@")) &&
        site["variable"]["signed"])
      value = as_signed(sign_extend(value, std::stoi(field[1])));
    auto& left = printed[{show.line, site.at("column")}];
    EXPECT_TRUE(left.contains(value) || site["is_early"])
        << value << " from " << definitions[index];
    if (!left.contains(value)) continue;
    left.erase(left.find(value));
    ++right;
  }
  EXPECT_GE(right, GetParam().contains("-O0") ? total : total * 3 / 4) << "of " << total;
}

INSTANTIATE_TEST_SUITE_P(Each, ProbingAProgram,
                         testing::Values("gcc -O0 -g", "gcc -O2 -gdwarf-4 -no-pie",
                                         "gcc -O2 -gdwarf-5 -gz", "gcc -O2 -g -flto",
                                         "clang -O0 -g", "clang -O2 -gdwarf-4",
                                         "clang -O2 -gdwarf-5 -fuse-ld=lld"),
                         [](const auto& each) {
                           return std::regex_replace(each.param, std::regex("\\W+"), "_");
                         });

using ProbingABinary = ProbedSample;

TEST_F(ProbingABinary, ListsLinesAndVariables) {
  build("clang -O2 -g");
  const Json lines =
      report("probe --binary sample --lines on_the_stack", 0)["functions"][0]["lines"];
  EXPECT_TRUE(mentions(lines.front().at("source").get<std::string>(), "on_the_stack"));
  EXPECT_EQ(lines.back().at("source"), "}");
  EXPECT_EQ(lines.at(4).at("can_probe"), true);
  EXPECT_EQ(lines.at(2).at("can_probe"), false);
  output_of("mkdir moved; mv sample.c moved");
  EXPECT_TRUE(mentions(jitcheck("probe --binary sample --lines scale").output, "--source"));
  EXPECT_TRUE(
      mentions(jitcheck("probe --binary sample --lines scale --source moved").output, "factor"));

  std::map<std::string, std::string> types;
  const Json site = report("probe --binary sample --vars on_the_stack:8", 0)["sites"][0];
  for (const Json& each : site.at("variables"))
    EXPECT_TRUE(types.emplace(each["name"], each["type"]).second);
  EXPECT_EQ(types["local"], "struct node");
  EXPECT_EQ(types["limit"], "const int");
  EXPECT_EQ(report("probe --binary sample --vars" + at("SHOW(step"), 0)["sites"][0], site);
}

TEST_F(ProbingABinary, GivesOneProbeForEachPlaceWhereAFunctionIsInlined) {
  build("gcc -O2 -g");
  const Json sites = report("probe --binary sample scale:2 factor --as kprobe", 0).at("sites");
  ASSERT_EQ(sites.size(), 2U);
  EXPECT_EQ(sites[1].at("inlined_in"), Json::array({"sizes"}));
  EXPECT_TRUE(mentions(sites[0].dump(), R"(factor=\\3:s32)"));
  EXPECT_TRUE(mentions(sites[1].dump(), R"(factor=\\-7:s32)"));
}

TEST_F(ProbingABinary, FindsSeparateDebugInfoAndSaysWhereToGetNone) {
  build("gcc -O2 -g");
  const std::string query = "probe --binary sample members:2 node-\\>small --as kprobe";
  const Json whole = report(query, 0);
  output_of("objcopy --only-keep-debug sample apart.debug; strip sample");
  EXPECT_TRUE(mentions(error(query), "linux-image-*-dbg"));
  output_of("objcopy --add-gnu-debuglink=apart.debug sample");
  EXPECT_EQ(report(query, 0), whole);
  EXPECT_TRUE(mentions(error("probe --binary apart.debug members --as kprobe"), "only debug info"));
}

// Its sections have no addresses yet, and its unwind table is not relocated.
TEST_F(ProbingABinary, AModuleHasTheLocationsOfTheLinkedProgram) {
  build("gcc -O2 -g -c", "my-driver.ko");
  output_of("gcc -x none -o sample my-driver.ko");
  const std::string query = " on_the_stack:8 local.small count --as kprobe";
  const Json site = report("probe --binary my-driver.ko" + query, 0)["sites"][0];
  EXPECT_EQ(site.at("variables"),
            report("probe --binary sample" + query, 0)["sites"][0]["variables"]);
  EXPECT_TRUE(mentions(site.at("definition").get<std::string>(), " my_driver:on_the_stack+"));
}

TEST_F(ProbingABinary, Arm64RegistersHaveEachTracersNames) {
  write("entry.c",
        "struct s { long a; short b; }; int entry(int x, struct s *p) { return x + p->b; }");
  output_of("clang --target=aarch64-linux-gnu -O2 -g -c entry.c");
  const std::string query = "probe --binary entry.o entry x 'p->b' --as ";
  EXPECT_EQ(jitcheck(query + "kprobe").output,
            "p:jitcheck/entry_L0 entry+0 x=%x0:s32 p_b=+8(%x1):s16\n");
  const std::string text = jitcheck(query + "bpftrace").output;
  EXPECT_TRUE(mentions(text, R"((int32)(reg("r0")), *(int16 *)(reg("r1") + 8))"));
  EXPECT_TRUE(mentions(text, "\nBPFTRACE_VMLINUX=/nonexistent bpftrace -e 'kprobe:entry+0 {"));
}

TEST_F(ProbingABinary, LeavesOutWhatTheKernelWouldRefuse) {
  write("locks.c", R"(int take(int *lock, int count) {
    count += 2;
    count += __atomic_load_n(lock, __ATOMIC_ACQUIRE);
    lock[1] = count;
    __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
    if (count == 0)
      __builtin_trap();
    return count;
  })");
  output_of("clang --target=aarch64-linux-gnu -g -c -o arm64.o locks.c");
  output_of("clang --target=x86_64-linux-gnu -g -c -o x86.o locks.c");
  const std::string message = error("probe --binary arm64.o take:3 count --as kprobe");
  EXPECT_TRUE(mentions(message, "follows an exclusive or acquiring load at take+"));
  EXPECT_TRUE(mentions(message, "take:2 (line 3), take:5 (line 6)"));
  const Json lines = report("probe --binary arm64.o --lines take", 0)["functions"][0]["lines"];
  EXPECT_EQ(lines.at(3).at("can_probe"), false);
  EXPECT_EQ(lines.at(5).at("can_probe"), true);
  EXPECT_EQ(report("probe --binary x86.o take:3 count --as kprobe", 0).at("sites").size(), 1U);
  for (const std::string file : {"arm64.o", "x86.o"})
    EXPECT_TRUE(mentions(error("probe --binary " + file + " take:6 --as bpftrace"), "a trap"));
}

TEST_F(ProbingABinary, LeavesOutArm64InstructionsThatCannotBeStepped) {
  write("state.c", R"c(void change(void) {
    asm volatile("msr daifset, #2");
    asm volatile("msr tpidr_el0, xzr");
    asm volatile("mrs x9, daif");
    asm volatile("mrs x9, tpidr_el0");
    asm volatile("stxr w9, x10, [x11]");
  })c");
  output_of("clang --target=aarch64-linux-gnu -g -c state.c");
  const std::string probe = "probe --as kprobe --binary state.o change:";
  for (const char* line : {"1", "2", "3"})
    EXPECT_TRUE(mentions(error(probe + line), "it uses the processor's state"));
  EXPECT_EQ(report(probe + "4", 0).at("sites").size(), 1U);
  EXPECT_TRUE(mentions(error(probe + "5"), "it is an exclusive access"));
}

TEST_F(ProbingABinary, SaysWhatIsWrong) {
  build("gcc -O2 -g");
  output_of("head -c 3000 sample > short; clang --target=riscv64 -g -c -x c /dev/null -o other");
  const std::string probe = "probe --binary sample ";
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {probe + at("is gone") + "early", "early is optimized away"},
           {probe + at("is gone") + "early", "available are short_lived:2"},
           {probe + "--lines scael", "closest names are scale,"},
           {probe + "members:2 nod", "closest name is node"},
           {probe + "members:2 'node->smal'", "closest name is small"},
           {probe + "members:2 node.small", "use ->"},
           {probe + "members:2 'node->grid[2]'", "no element 2"},
           {probe + "members:2 'node->'", "column 7: expected a name"},
           {probe + "members:2 " + std::string(300, 'a'), "longer than 256"},
           {probe + "members:200", "the nearest with code"},
           {probe + "members:x", "no line number"},
           {probe + "members+1", "no instruction"},
           {probe + "absent.c:3", "no code from line 3 of a file"},
           {probe + "members --as dtrace", "neither"},
           {"probe members --as kprobe", "needs --binary"},
           {"probe --binary absent --lines main", "absent: No such file"},
           {"probe --binary sample.c --lines main", "ELF"},
           {"probe --binary short --lines main", "short: "},
           {"probe --binary other --lines main", "neither for"}})
    EXPECT_TRUE(mentions(error(arguments), message));
}

}  // namespace
}  // namespace jitcheck::tests
