#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <span>

#include "bpf/case/case.hpp"
#include "check/baseline.hpp"
#include "check/cases.hpp"
#include "check/diff.hpp"
#include "check/suite.hpp"
#include "fuzz/shared_state.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

namespace jitcheck::cli {
namespace {

constexpr const char* kFooter = R"(Exit status:
  0  nothing new (run: no case fails; confirm: not reproduced; others: output written)
  1  a new finding (run: a case fails, known or not; confirm: reproduced)
  2  could not do the job: bad input, or the tree does not build
  3  nothing new, but something was not checked (run: every case was skipped;
     confirm: rejected by the verifier))";

// CLI11 would read -1 as a huge count, and 010 as octal.
template <class Value>
CLI::Option* add_number(CLI::App& app, const std::string& name, Value& value, Word least, Word most,
                        const std::string& help) {
  const auto read = [&value, name, least, most](const std::string& text) {
    const auto number = parse_number(text);
    if (!number || *number < least || *number > most) {
      throw InputError("{}: {} is not a whole number from {} to {}", name, excerpt(text), least,
                       most);
    }
    const Word checked = *number;
    value = checked;
  };
  return app.add_option_function<std::string>(name, read, help)->type_name("N");
}

void add_duration(CLI::App& app, const std::string& name, std::optional<Seconds>& value,
                  const std::string& help) {
  const auto read = [&value, name](const std::string& text) {
    value = parse_duration(text);
    if (!value) throw InputError("{}: {} is not a time like 30s, 5m or 2h", name, excerpt(text));
  };
  app.add_option_function<std::string>(name, read, help)->type_name("T");
}

CLI::Option* add_text(CLI::App& app, const char* name, auto& value, const char* type,
                      const char* help) {
  const CLI::Validator not_empty(
      [](const std::string& text) { return text.empty() ? "it is empty" : ""; }, "");
  return app.add_option(name, value, help)
      ->type_name(type)
      ->check(not_empty)
      ->allow_extra_args(false);
}

void add_shard(CLI::App& app, check::Options& options) {
  static constexpr Word kMostShards = 1'000'000;
  const auto read = [&options](const std::string& text) {
    const auto parts = split(text, '/');
    const auto number = parts.size() == 2 ? parse_number(trim(parts[0])) : std::nullopt;
    const Word count = number ? parse_number(trim(parts[1])).value_or(0) : 0;
    if (count == 0 || count > kMostShards || *number > count)
      throw InputError("--shard: {} is not K/N with K from 1 to N, and N at most {}", excerpt(text),
                       kMostShards);
    options.shard = {static_cast<unsigned>((*number + count - 1) % count),
                     static_cast<unsigned>(count)};
  };
  app.add_option_function<std::string>(
         "--shard", read, "Do part K of N, for merge to combine; K counts from 1, and 0 is N")
      ->type_name("K/N");
}

void add_directory_options(CLI::App& app, check::Options& options) {
  add_text(app, "--baseline", options.baseline, "DIR",
           "The known findings, in place of jitcheck's own and those\nthat 'baseline add' has put "
           "in the output directory");
  app.add_flag("--json", options.json, "Print one JSON document, and nothing else, on stdout");
}

void add_out(CLI::App& app, check::Options& options) {
  add_text(app, "--out", options.out, "DIR",
           "The directory for findings, corpus and journal. Default: jitcheck-out");
}

void add_report_options(CLI::App& app, check::Options& options) {
  add_directory_options(app, options);
  add_text(app, "--html", options.html, "FILE", "Also write one self-contained page");
  add_text(app, "--junit", options.junit, "FILE", "Also write JUnit XML");
  add_text(app, "--sarif", options.sarif, "FILE", "Also write SARIF 2.1.0");
}

void add_tree_options(CLI::App& app, check::Options& options) {
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return add_text(app, name, value, type, help);
  };
  add("--kernel", options.kernel, "K",
      "A source tree, a tarball, or a series such as 7.3 for Debian's package.\n"
      "Default: this directory if it is a kernel tree, else 6.12");
  add("--patch", options.patches, "FILE",
      "Apply a -p1 diff or an mbox to a private copy; may repeat");
  app.add_flag("--trust-patch", options.trusts_patches,
               "Run --patch even if this machine has no sandbox for it");
  add("--plant", options.plants, "NAME", "Likewise, a planted bug from corpus/plants; may repeat");
  add("--base", options.base, "REV_OR_TREE",
      "What fails here too is not new. Default: the tree without\n"
      "--patch and --plant; else the merge base with the branch's\n"
      "upstream, or HEAD if there are uncommitted changes");

  add("--config", options.config, "FILE",
      "Build the JIT with the options of this .config, in place of\ntrying each on and off");
  add_number(app, "--jobs", options.jobs, 1, fuzz::kMaxJobs,
             "Worker processes. Default: all cores");
  app.add_flag("--fail-fast", options.fail_fast, "Stop at the first new finding");
}

void add_import_options(CLI::App& app, check::Options& options) {
  add_text(app, "--program", options.program, "NAME", "The program to take from an ELF object");
  const auto read = [&options](const std::string& text) {
    for (const std::string_view part : split(text, ',')) {
      const Word depth = parse_number(trim(part)).value_or(~Word{0});
      if (depth > bpf::kMaxStackDepth)
        throw InputError("--stack-depth: {} is not a number from 0 to {}", excerpt(part),
                         bpf::kMaxStackDepth);
      options.stack_depths.push_back(depth);
    }
  };
  app.add_option_function<std::string>(
         "--stack-depth", read, "The frame of each function of an imported program, in bytes")
      ->type_name("N[,N...]");
  add_number(app, "--seed", options.seed, 0, ~Word{0},
             "For the inputs of an imported program. Default: 0");
  add_text(app, "--packet", options.packet, "FILE",
           "Run it on this packet: a pcap file, a hex dump or raw bytes");
  add_text(app, "--context", options.context, "FILE",
           "Likewise, with this in the struct that r1 points to");
}

void add_fuzz_options(CLI::App& app, check::Options& options) {
  add_text(app, "--seeds", options.seeds, "DIR",
           "Also fuzz variants of the cases and programs in this directory");
  app.add_flag("--coverage", options.coverage,
               "Report the lines and branches of the JIT that were not reached");
  add_duration(app, "--time", options.time, "Fuzz for this long, such as 30s, 5m or 2h");
  add_number(app, "--runs", options.runs, 0, ~Word{0}, "Fuzz this many programs, over all jobs");
  add_number(
      app, "--seed", options.seed, 0, ~Word{0},
      "With --jobs 1, --runs and an empty --out, a run repeats exactly.\nDefault: a random one");
}

void add_prove_options(CLI::App& app, check::Options& options) {
  app.add_option("--rule", options.rules,
                 "Prove only the rules that match; * crosses /; may repeat")
      ->type_name("GLOB")
      ->allow_extra_args(false);
  app.add_flag("--list", options.list, "Print the rules' names and stop");
  add_duration(app, "--timeout", options.timeout, "The limit for each rule. Default: 2m");
  app.add_flag("--no-reuse", options.no_reuse,
               "Prove a rule even if its code has been proved before");
  app.add_option("--smt2", options.smt2, "Write each query to DIR/RULE/, for another solver")
      ->type_name("DIR");
}

class CommandList {
 public:
  CommandList(CLI::App& app, Invocation& invocation) : app_(app), invocation_(invocation) {}

  void add_checks() {
    CLI::App& check = add_on_tree("check", check_command,
                                  "Self-test, regression cases, proofs and fuzzing (the default)");
    add_fuzz_options(check, options_);
    add_prove_options(check, options_);
    check.add_flag("--each", options_.each,
                   "Check each commit after --base, or each mail of --patch");
    add_text(check, "--expect-fixed", options_.expected_fixed, "CASE",
             "Pass only if it fails at the base and passes now; may repeat");
    CLI::App& prove = add_on_tree(
        "prove", prove_command,
        "Prove the JIT's encodings, rebasing and frames with Z3,\nor your own rules and programs");
    prove
        .add_option("FILE_OR_DIR", options_.files,
                    "A rule file, a case or a program, or a directory of them.\nDefault: the "
                    "built-in rules")
        ->type_name("");
    add_import_options(prove, options_);
    add_prove_options(prove, options_);
    CLI::App& fuzz = add_on_tree("fuzz", fuzz_command, "Fuzz; with no limit, until Ctrl-C");
    add_fuzz_options(fuzz, options_);
    for (CLI::App* command : {&check, &prove, &fuzz}) {
      add_shard(*command, options_);
      add_text(*command, "--waive", options_.waivers, "GLOB",
               "Accept that this function, file, option or feature is not\nchecked; may repeat");
    }
  }

  void add_case_commands() {
    constexpr const char* kCases =
        "A case or program, or a directory to search for .case, .data and .o files";
    CLI::App& run = add_on_tree("run", check::run_cases,
                                "Run cases on the interpreter and the JIT, and compare");
    run.add_option("FILE_OR_DIR", options_.files, kCases)->type_name("")->required();
    add_import_options(run, options_);
    run.add_flag("--bisect", options_.bisect,
                 "For git bisect run: exit with 1 for the failure that the case\nrecords, 0 for a "
                 "pass and 125 for anything else");
    add_text(add_on_tree("suite", check::run_suite,
                         "Run the tree's own lib/test_bpf.c on the interpreter and the JIT"),
             "--test", options_.tests, "GLOB", "Run only the tests that match; may repeat");
    add_text(add_on_file("minimize", minimize_command,
                         "Make the smallest case that fails in the same way"),
             "-o,--output", options_.output, "FILE", "Where it goes; Ctrl-C leaves the best so far")
        ->required();
    add_on_file("explain", explain_command,
                "Show BPF beside arm64, the first divergence and the line to blame")
        .add_flag("--locals", options_.locals,
                  "Also show the JIT's variables at each line to blame");
    CLI::App& diff =
        add_on_tree("diff", check::diff_trees,
                    "Show how emitted code changes from the base; by default, for the corpus");
    diff.add_option("FILE_OR_DIR", options_.files, kCases)->type_name("");
    add_import_options(diff, options_);
    CLI::App& exporting =
        add_on_file("export", export_command, "Write a test that needs no jitcheck");
    add_text(exporting, "--as", options_.format, "FORMAT", "test_bpf, selftest, c or conformance")
        ->required();
    add_text(exporting, "-o,--output", options_.output, "FILE", "Default: standard output");
    add_on_file("confirm", confirm_command, "Run a case on a real kernel from the tree, in QEMU");
    CLI::App& draft = add_on_file("draft", draft_command,
                                  "Write a mail that reports a failing case; nothing is sent");
    add_text(draft, "--also", options_.also, "K",
             "Say whether this tree has the bug too; may repeat.\nDefault: each of Debian's that "
             "is installed");
    draft.add_flag("--no-confirm", options_.no_confirm, "Do not build and boot a kernel");
    add_text(draft, "-o,--output", options_.output, "FILE", "Default: standard output");
    add_on_tree("fixes", fixes_command, "List the fixes of known bugs that the tree lacks");
    add_on_tree("info", info_command,
                "What the tree supports, what was learned from it, what is not covered");
  }

  void add_probe() {
    CLI::App& probe =
        add_on_tree("probe", probe_command,
                    "Show a function's lines and variables, their values, or a probe for a tracer");
    probe
        .add_option("SPOT", options_.spot,
                    "FUNC:LINE, where LINE counts from the function's start; also\nFUNC, "
                    "FUNC@FILE:LINE, FILE:LINE, or SYMBOL+OFFSET with --binary")
        ->type_name("");
    probe
        .add_option("EXPR", options_.expressions,
                    "Such as off, ctx->idx, a.b, a[2], *insn or name:string")
        ->type_name("");
    add_text(probe, "--lines", options_.lines_of, "FUNC",
             "List its source, and mark the lines that can be probed");
    add_text(probe, "--vars", options_.variables_at, "SPOT", "List the variables there");
    add_text(probe, "--case", options_.file, "FILE",
             "Compile this, and print each EXPR whenever SPOT is reached");
    add_text(probe, "--binary", options_.binary, "FILE",
             "A vmlinux, a module or a program, in place of the hosted JIT");
    add_text(probe, "--source", options_.source, "DIR",
             "Where the binary's sources are now, for --lines");
    add_text(probe, "--as", options_.format, "FORMAT",
             "Print a probe for the binary: bpftrace or kprobe");
    add_import_options(probe, options_);
  }

  void add_directory_commands() {
    CLI::App& report =
        add(app_, "report", report_command, "Say what the runs on an output directory have found");
    report.add_option("DIR", options_.file, "The output directory")->type_name("");
    add_out(report, options_);
    add_report_options(report, options_);
    CLI::App& merge =
        add(app_, "merge", merge_command, "Combine output directories, and report on the result");
    merge.add_option("DIR", options_.files, "Output directories")->type_name("")->required();
    add_text(merge, "-o,--output,--out", options_.output, "DIR", "The directory to add them to")
        ->required();
    add_report_options(merge, options_);
    CLI::App& baseline = *app_.add_subcommand("baseline", "Accept findings")->require_subcommand(1);
    CLI::App& accept =
        add(baseline, "add", check::accept_finding, "Make a finding of the output directory known");
    accept.add_option("ID", options_.id, "The finding")->type_name("")->required();
    accept.add_option("--note", options_.note, "Why; reports show it")->type_name("TEXT");
    add_out(accept, options_);
    add_directory_options(accept, options_);
    // It needs no tree, but a script may give every command the same options.
    for (CLI::App* command : {&report, &merge, &accept}) {
      const std::size_t shown = command->get_options().size();
      add_tree_options(*command, options_);
      const auto all = command->get_options();
      for (CLI::Option* option : std::span(all).subspan(shown)) option->group("");
    }
  }

 private:
  CLI::App& add(CLI::App& parent, const char* name, Command command, const char* help) {
    return *parent.add_subcommand(name, help)->callback([&invocation = invocation_, command] {
      invocation.command = command;
    });
  }

  CLI::App& add_on_tree(const char* name, Command command, const char* help) {
    CLI::App& added = add(app_, name, command, help);
    add_tree_options(added, options_);
    add_out(added, options_);
    add_directory_options(added, options_);
    return added;
  }

  CLI::App& add_on_file(const char* name, Command command, const char* help) {
    CLI::App& added = add_on_tree(name, command, help);
    added
        .add_option("FILE", options_.file,
                    "A case, a program, or a crash or corpus file of the fuzzer")
        ->type_name("")
        ->required();
    add_import_options(added, options_);
    return added;
  }

  CLI::App& app_;
  Invocation& invocation_;
  check::Options& options_ = invocation_.options;
};

}  // namespace

std::optional<Invocation> parse_arguments(std::vector<std::string> arguments) {
  Invocation invocation{
      .options = {.jobs = std::min(core_count(), fuzz::kMaxJobs), .command_line = "jitcheck"}};
  for (const std::string& argument : arguments)
    invocation.options.command_line += " " + shell_word(argument);
  CLI::App app("Checks the arm64 BPF JIT of a Linux source tree, on this machine.", "jitcheck");
  app.set_version_flag("--version", "jitcheck " JITCHECK_VERSION);
  app.footer(kFooter);
  app.require_subcommand(0, 1);
  CommandList commands(app, invocation);
  commands.add_checks();
  commands.add_case_commands();
  commands.add_probe();
  commands.add_directory_commands();

  if (arguments.empty()) arguments.emplace_back("check");
  const std::string first = arguments.front();
  try {
    std::ranges::reverse(arguments);  // as CLI11 takes them
    app.parse(arguments);
  } catch (const CLI::Success& help) {
    app.exit(help);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    if (!app.get_subcommands().empty() && app.get_subcommands()[0]->get_name() == first) {
      throw InputError("{}\nSee 'jitcheck {} --help'.", error.what(), first);
    }
    invocation.command = nullptr;
  }
  if (invocation.command == nullptr) {
    throw InputError("{} is not a command; options follow the command.\nSee 'jitcheck --help'.",
                     excerpt(first));
  }
  const auto is_any_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::contains(names, first);
  };
  invocation.options.writes_output_directory =
      is_any_of({"check", "prove", "fuzz", "run", "suite"});
  invocation.options.needs_default_base =
      !invocation.options.bisect &&
      !is_any_of({"info", "fixes", "probe", "export", "confirm", "suite"});
  invocation.options.output_is_stdout = is_standard_output(invocation.options.output);
  invocation.options.reads_history = is_any_of({"draft"});
  invocation.options.builds_guest = is_any_of({"draft", "confirm"});
  return invocation;
}

}  // namespace jitcheck::cli
