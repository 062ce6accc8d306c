#include <algorithm>

#include "check/input.hpp"
#include "cli/commands.hpp"
#include "kernel/hosted/ir/host_library.hpp"
#include "kernel/source/locate.hpp"
#include "probe/hosted/watch.hpp"

namespace jitcheck::cli {
namespace {

void check_probe_options(const check::Options& options) {
  const auto refuse_if = [](bool is_wrong, const char* why) {
    if (is_wrong) throw InputError("{}\nSee 'jitcheck probe --help'.", why);
  };
  const bool has_spot = !options.spot.empty(), has_binary = !options.binary.empty();
  const bool has_case = !options.file.empty(), has_format = !options.format.empty();
  refuse_if(std::ranges::count(
                std::array{options.lines_of.empty(), options.variables_at.empty(), !has_spot},
                false) != 1,
            "give one of --lines FUNC, --vars FUNC:LINE and FUNC:LINE EXPR...");
  refuse_if(has_binary && has_case, "--case runs the hosted JIT, so it does not go with --binary");
  refuse_if(has_binary && (!options.patches.empty() || !options.plants.empty()),
            "--patch and --plant change a tree, so they do not go with --binary");
  refuse_if(has_format && !has_binary, "--as needs --binary FILE: the kernel or program to trace");
  refuse_if(has_format && !has_spot, "--as needs FUNC:LINE EXPR..., not --lines or --vars");
  refuse_if(has_spot && !has_binary && !has_case,
            "give --case FILE to see values, or --binary FILE for a probe");
}

probe::Tracer tracer_named(const std::string& format) {
  if (format.empty()) return probe::Tracer::none;
  if (lower_case(format) == "bpftrace") return probe::Tracer::bpftrace;
  if (lower_case(format) == "kprobe") return probe::Tracer::kprobe;
  throw InputError("--as: {} is neither bpftrace nor kprobe", excerpt(format));
}

// The binary has its sources' paths on the machine that built it.
std::optional<std::string> read_moved_source(const fs::path& path, const check::Options& options) {
  std::vector<fs::path> roots;
  if (!options.source.empty()) roots.emplace_back(options.source);
  if (!options.kernel.empty()) roots.push_back(tree::locate_tree(options.kernel));
  if (roots.empty() && fs::is_regular_file(path)) return read_file(path);
  roots.insert(roots.end(), {".", fs::path(options.binary).parent_path()});
  for (const fs::path& root : roots) {
    for (std::string rest = path.relative_path(); !rest.empty();
         rest.erase(0, std::min(rest.find('/'), rest.size() - 1) + 1)) {
      if (fs::is_regular_file(root / rest)) return read_file(root / rest);
    }
  }
  return fs::is_regular_file(path) ? std::optional(read_file(path)) : std::nullopt;
}

probe::Answer answer_for(const check::Options& options) {
  check_probe_options(options);
  const probe::Tracer tracer = tracer_named(options.format);
  const probe::Spot spot =
      probe::parse_spot(options.lines_of + options.variables_at + options.spot);
  std::vector<probe::Expression> expressions(options.expressions.size());
  std::ranges::transform(options.expressions, expressions.begin(), probe::parse_expression);
  const auto list = [&](const probe::Target& target, const probe::SourceReader& read) {
    return options.lines_of.empty() ? list_variables(target, spot) : list_lines(target, spot, read);
  };
  if (!options.binary.empty()) {
    const probe::Target target{options.binary, options.binary};
    if (!options.spot.empty()) return define_probes(target, spot, expressions, tracer);
    return list(target, [&](const std::string& path) { return read_moved_source(path, options); });
  }
  if (spot.offset) throw InputError("SYMBOL+OFFSET needs --binary FILE");
  const auto input =
      options.file.empty() ? std::nullopt : std::optional<check::Input>({options.file, options});
  check::Run run(options, check::Journaling::off, oracle::Ways::direct_only);
  const check::Trees& trees = run.trees();
  const bpf::Case test_case = input ? input->case_for(run) : bpf::Case{};
  if (options.spot.empty()) {
    const host::Build probed = trees.tree.for_probing(test_case.machine.options);
    return list({probed.get_directory() / host::kLibraryFile, probe::title_for(trees.title), true},
                [&](const std::string& path) { return probed.sources().read(path); });
  }
  if (test_case.attachments)
    throw InputError("{}: a case with attachments cannot be probed", options.file);
  const oracle::CompiledCase compiled = run.oracle().prepare(test_case);
  if (compiled.lowered.empty())
    throw InputError("{}: it is skipped on {}: {}", options.file, trees.title,
                     compiled.reason_to_skip.value_or(""));
  return probe::watch({trees.tree, trees.title, test_case, compiled.lowered}, spot, expressions);
}

}  // namespace

Report probe_command(const check::Options& options) {
  const probe::Answer answer = answer_for(options);
  return {.printout = options.json ? as_json(answer) : as_text(answer)};
}

}  // namespace jitcheck::cli
