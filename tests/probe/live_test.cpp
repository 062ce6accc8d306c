// The probes that are printed, attached in a guest.
#include "kernel/guest/kernel_image.hpp"
#include "kernel/guest/qemu.hpp"
#include "kernel/source/locate.hpp"
#include "tests/probe/sample.hpp"

namespace jitcheck::tests {
namespace {

class SlowTracing : public ProbedSample {
 protected:
  // What a shell script prints, in a guest that has these files of the workspace at their paths.
  std::string in_guest(const std::string& commands, const std::vector<std::string>& files) {
    const fs::path tools = cache_root() / "arm64-tracer";
    output_of(in_project("tests/probe/fetch-tracer.sh") + " " + shell_word(tools.string()));
    guest::Boot boot{.kernel = kernel_, .timeout = Seconds(1500)};
    for (const fs::path& file : files_below(tools / "root"))
      boot.programs[file.lexically_relative(tools / "root")] = read_file(file);
    for (const std::string& file : files)
      boot.programs[(path() / file).relative_path()] = read_file(path() / file);
    // Without BTF, bpftrace includes this whenever a script has a cast.
    boot.programs["usr/include/linux/types.h"] = "\n";
    boot.programs["run"] = std::format(R"(
        /busybox mkdir -p /bin /sys /dev; /busybox --install -s /bin; export PATH=/bin:/
        mount -t proc x /proc; mount -t sysfs x /sys; mount -t devtmpfs x /dev
        mount -t debugfs x /sys/kernel/debug; T=/sys/kernel/debug/tracing
        cd {}
        {}
        sleep 1; poweroff -f)",
                                       path().string(), commands);
    guest::Script script;
    const Word name = script.place("/busybox");
    script.add(guest::kExecve, {name, script.place_all(std::vector<Word>{
                                          name, script.place("sh"), script.place("/run"), 0})});
    return run_script(boot, script).messages_after(0);
  }

  std::string printed(const std::string& arguments) {
    return report("probe " + arguments, 0).at("text");
  }

  // Debian's bpftrace goes into the middle of a program's function only if it finds no symbol
  // there.
  std::string by_file_offset(const Json& site) {
    const std::string place =
        std::format("{}+{}", site.at("symbol").get<std::string>(), site.at("offset").dump());
    const std::string event = printed("--binary sample --as kprobe " + place);
    return replace_all(site.at("definition").get<std::string>(), ":" + place + " ",
                       std::string(trim(event.substr(event.find(":0x")))) + " ");
  }

  const fs::path tree_ = tree::locate_tree("6.12");
  const fs::path kernel_ = guest::build_kernel(tree::Sources(tree_), {.has_tracing = true});
};

TEST_F(SlowTracing, KprobesReadALocalOfTheJitAndOfDoTruncate) {
  output_of("clang --target=aarch64-linux-gnu -fuse-ld=lld -static -o trigger " +
            in_project("tests/samples/probe/trigger.c"));
  const auto spot = [&](const char* file, const char* after, const char* text) {
    return std::format("--binary {} {}:{} ", shell_word((kernel_ / guest::kDebugInfoFile).string()),
                       file, line_with(read_file(tree_ / file), text, after));
  };
  std::string events, scripts;
  for (const std::string& query :
       {spot("arch/arm64/net/bpf_jit_comp.c", "Load imm to a register then store it",
             "emit_a64_mov_i(") +
            "off_adj imm 'insn->off' 'insn->dst_reg' 'ctx->stack_size'",
        spot("fs/open.c", "int do_truncate(", "notify_change(") +
            "newattrs.ia_valid newattrs.ia_size 'dentry->d_name.name:string'"}) {
    events += printed(query + " --as kprobe");
    scripts += std::format("{} -c ./trigger\n", trim(printed(query + " --as bpftrace")));
  }
  write("events", events);
  const std::string output = in_guest(
      "cat events > $T/kprobe_events || cat events $T/error_log\n"
      "echo 1 > $T/events/jitcheck/enable\n"
      "./trigger; cat $T/trace; echo 0 > $T/events/jitcheck/enable\n" +
          scripts,
      {"trigger", "events"});
  // The frame is 32 bytes.
  EXPECT_TRUE(
      mentions(output, "off_adj=8 imm=-123456 insn_off=-24 insn_dst_reg=10 ctx_stack_size=32"));
  EXPECT_TRUE(
      mentions(output, "off_adj=8 imm=-123456 insn->off=-24 insn->dst_reg=10 ctx->stack_size=32"));
  // truncate() sets ATTR_SIZE alone. O_TRUNC adds ATTR_MTIME, ATTR_CTIME, ATTR_FILE and ATTR_OPEN.
  for (const auto& [valid, size] : {std::pair(0x8, 4321), std::pair(0xa068, 0)}) {
    EXPECT_TRUE(mentions(
        output, std::format(R"(newattrs_ia_valid={} newattrs_ia_size={} dentry_d_name_name="file")",
                            valid, size)));
    EXPECT_TRUE(mentions(
        output, std::format("newattrs.ia_valid={} newattrs.ia_size={} dentry->d_name.name=file",
                            valid, size)));
  }
}

TEST_F(SlowTracing, BpftraceFindsTheValuesThatAnArm64ProgramPrints) {
  for (const char* compiler :
       {"aarch64-linux-gnu-gcc", "clang --target=aarch64-linux-gnu -fuse-ld=lld"}) {
    build(std::string(compiler) + " -O2 -g");
    std::string clauses;
    for (const Show& show : shows()) {
      const Json answer = Json::parse(
          jitcheck("probe --binary sample --as bpftrace --json " + show.arguments()).output);
      for (const Json& site : answer.value("sites", Json::array()))
        clauses += by_file_offset(site) + "\n";
    }
    write("probes", clauses);
    output_of("llvm-strip sample");
    const std::string output =
        in_guest("bpftrace --unsafe probes -c ./sample > log 2>&1; cat log", {"sample", "probes"});
    std::size_t found = 0;
    for (const Show& show : shows()) {
      for (const std::string_view line : split_lines(output)) {
        const auto words = split_words(line);
        if (words.empty() || parse_number(words[0]) != show.line) continue;
        for (std::size_t column = 1; column < words.size(); ++column) {
          const std::string name = replace_all(show.expressions[column - 1], "(*node).", "node->");
          if (!clauses.contains(" " + name + "=")) continue;
          EXPECT_TRUE(
              mentions(replace_all(output, "\n", " "), std::format(" {}={} ", name, words[column])))
              << compiler;
          ++found;
        }
      }
    }
    EXPECT_GT(found, 35U) << output;
  }
}

}  // namespace
}  // namespace jitcheck::tests
