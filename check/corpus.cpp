#include "check/corpus.hpp"

#include "support/error.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace jitcheck::check {

// Beside the program in a build directory or a fuzzer's bundle, and else where it was installed.
fs::path get_corpus_directory(const char* name) {
  const fs::path home = program_path().parent_path();
  for (const fs::path& directory : {home / "jitcheck-data", home / JITCHECK_DATA_FROM_PROGRAM}) {
    if (fs::exists(directory / name)) return fs::canonical(directory / name);
  }
  throw InputError("{} is missing: install jitcheck again",
                   (home / JITCHECK_DATA_FROM_PROGRAM / name).lexically_normal().string());
}

fs::path plant_file(const std::string& name) {
  if (name.ends_with(".plant")) return name;
  std::vector<std::string> names;
  for (const fs::path& file : files_below(get_corpus_directory("plants"), {".plant"})) {
    if (names.emplace_back(file.stem()) == name) return file;
  }
  throw InputError("--plant: there is no planted bug named {}. There are:\n  {}", excerpt(name),
                   join(names, "\n  "));
}

std::vector<fs::path> case_files_below(const fs::path& directory) {
  return files_below(directory, {".case", ".data", ".o"});
}

std::vector<fs::path> find_cases(const std::vector<std::string>& names, const char* further) {
  std::vector<fs::path> files;
  for (const std::string& name : names) {
    if (!fs::exists(name)) throw InputError("{}: no such file or directory", name);
    auto found = fs::is_directory(name) ? case_files_below(name) : std::vector<fs::path>{name};
    if (further != nullptr && fs::is_directory(name))
      found.append_range(files_below(name, {further}));
    if (found.empty())
      throw InputError("{}: there is no {}.case, .data or .o file in this directory", name,
                       further != nullptr ? further + std::string(", ") : "");
    files.append_range(found);
  }
  return files;
}

std::vector<fs::path> stored_cases() {
  return find_cases({get_corpus_directory("known"), get_corpus_directory("regressions")});
}

}  // namespace jitcheck::check
