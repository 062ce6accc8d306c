// mutants DIR jit|anywhere KERNEL...: writes mutants of those trees as patches, numbered in a
// seeded random order. `jit` takes the lines of the whole JIT, and of the encoders that it uses.
// `anywhere` takes every line of the JIT, the encoders, the BPF core and their headers, and draws
// from each file in turn.

#include <algorithm>
#include <map>
#include <print>

#include "bench/mutants/mutation.hpp"
#include "kernel/hosted/compiler.hpp"
#include "kernel/hosted/hosted_jit.hpp"
#include "kernel/source/locate.hpp"
#include "support/format.hpp"
#include "support/random.hpp"
#include "support/text.hpp"

namespace jitcheck::mutants {
namespace {

// The JIT's own, and those of the encoders that it can reach.
std::set<std::pair<std::string, unsigned>> lines_to_mutate(const host::Build& build) {
  host::HostedJit jit(build);
  std::set<std::pair<std::string, unsigned>> lines;
  const std::array<bpf::KernelOptions, 2> options{
      bpf::kDefaultOptions, bpf::kPointerAuthentication | bpf::kKcfi | bpf::kShadowCallStack};
  for (const host::Library* library : jit.load(options)) {
    for (const host::CoveragePoint& point : library->coverage()) {
      if ((!point.is_dead || point.file.starts_with(tree::kJitDirectory)) && point.line != 0 &&
          point.file.starts_with("arch/arm64/") && point.file.ends_with(".c"))
        lines.emplace(point.file, point.line);
    }
  }
  return lines;
}

std::string hunk_for(std::span<const std::string_view> lines, std::size_t index,
                     const std::string& replacement) {
  constexpr std::size_t kContext = 3;
  const std::size_t first = index - std::min(index, kContext);
  const std::size_t end = std::min(index + kContext + 1, lines.size() - 1);
  std::string hunk = std::format("@@ -{0},{1} +{0},{1} @@\n", first + 1, end - first);
  for (std::size_t at = first; at < end; ++at) {
    hunk += at == index ? std::format("-{}\n+{}\n", lines[at], replacement)
                        : std::format(" {}\n", lines[at]);
  }
  return hunk;
}

using Patches = std::vector<std::string>;

void add_patches(const std::string& tree, const std::string& file,
                 std::span<const std::string_view> lines, unsigned line,
                 const std::vector<Mutation>& mutations, Patches& patches) {
  for (const Mutation& mutation : mutations) {
    patches.push_back(std::format("{0}\t{1}\t{2}:{3}\n--- a/{2}\n+++ b/{2}\n{4}", tree,
                                  mutation.kind, file, line,
                                  hunk_for(lines, line - 1, mutation.line)));
  }
}

std::vector<Mutation> with_deletion(std::string_view line) {
  auto mutations = mutations_of(line);
  if (line.starts_with('\t') && line.ends_with(';')) mutations.push_back({"deletion", "\t;"});
  return mutations;
}

void add_jit(const std::string& tree, Patches& patches) {
  const host::Build build(tree::Sources(tree::locate_tree(tree)));
  for (const auto& [file, line] : lines_to_mutate(build)) {
    const std::string content = build.sources().read(file).value_or("");
    const auto lines = split_lines(content);
    add_patches(tree, file, lines, line, with_deletion(lines.at(line - 1)), patches);
  }
}

void add_anywhere(const std::string& tree, std::map<std::string, Patches>& by_file) {
  const tree::Sources sources(tree::locate_tree(tree));
  std::set<std::string> files = host::jit_files(sources);
  files.insert("include/linux/filter.h");
  std::erase_if(files, [](const std::string& file) {
    return !file.ends_with(".c") && !file.ends_with(".h");
  });
  for (const std::string& file : files) {
    const std::string content = sources.read(file).value_or("");
    const auto lines = split_lines(content);
    for (const auto& [number, line] : filled_lines(content)) {
      if (trim(line).starts_with("* ") || trim(line).starts_with("/*") || number == lines.size())
        continue;
      add_patches(tree, file, lines, number, with_deletion(line), by_file[file]);
    }
  }
}

void write_in_turn(std::map<std::string, Patches> by_file, const std::string& directory) {
  Random random(1);
  std::size_t count = 0;
  for (std::size_t index = 0; !by_file.empty(); ++index) {
    std::erase_if(by_file, [&](const auto& each) { return index == each.second.size(); });
    for (auto& [file, patches] : by_file) {
      std::swap(patches[index], patches[random.between(index, patches.size() - 1)]);
      write_file(std::format("{}/{:05}.patch", directory, ++count), patches[index]);
    }
  }
  std::print("{} mutants\n", count);
}

}  // namespace
}  // namespace jitcheck::mutants

int main(int count, char** arguments) try {
  using namespace jitcheck::mutants;
  const std::string_view scope = count < 4 ? "" : arguments[2];
  if (scope != "jit" && scope != "anywhere")
    throw std::invalid_argument("usage: mutants DIR jit|anywhere KERNEL...");
  std::map<std::string, Patches> by_file;
  for (const char* tree : std::span(arguments, count).subspan(3)) {
    if (scope == "jit") add_jit(tree, by_file[""]);
    if (scope == "anywhere") add_anywhere(tree, by_file);
  }
  write_in_turn(std::move(by_file), arguments[1]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "mutants: %s\n", error.what());
  return 2;
}
