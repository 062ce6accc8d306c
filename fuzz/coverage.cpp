#include "fuzz/coverage.hpp"

#include "kernel/source/locate.hpp"
#include "reports/model/coverage.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::fuzz {

namespace {

// The rewrites are a small part of long files, and the journal keeps this text.
std::string lines_with_points(const CoverageRecord::File& file) {
  const auto lines = split_lines(file.source);
  std::vector<std::string_view> kept(lines.size());
  for (const CoverageRecord::Point& point : file.points) {
    if (point.line - 1 < lines.size()) kept[point.line - 1] = lines[point.line - 1];
  }
  return join(kept, "\n");
}

}  // namespace

CoverageRecord measure_coverage(const host::Build& build,
                                std::span<const host::Library* const> libraries) {
  CoverageRecord all;
  for (const host::Library* library : libraries) {
    for (const host::CoveragePoint& point : library->coverage()) {
      const bool is_rewrite = library->btf && point.file.starts_with("kernel/bpf/");
      if (point.is_dead || !(is_rewrite || point.file.starts_with(tree::kJitDirectory))) continue;
      auto file = std::ranges::find(all.files, point.file, &CoverageRecord::File::path);
      if (file == all.files.end())
        file = all.files.insert(file, {point.file, build.sources().read(point.file).value_or("")});
      file->points.push_back({point.line, point.function, point.way, point.is_reached});
    }
  }
  for (CoverageRecord::File& file : all.files) {
    if (file.is_of_verifier()) file.source = lines_with_points(file);
  }
  return unite({.functions_not_run = build.functions_not_run()}, all);
}

std::vector<const host::Library*> load_libraries(host::HostedJit& jit,
                                                 const generators::Machines& machines) {
  auto libraries = jit.load(machines.options);
  libraries.append_range(jit.load(machines.verified_options(), host::Entry::system_call));
  return libraries;
}

}  // namespace jitcheck::fuzz
