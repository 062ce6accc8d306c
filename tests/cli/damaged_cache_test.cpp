// A damaged cache entry is rebuilt, and never changes a verdict.
#include "tests/harness/command.hpp"

namespace jitcheck::tests {
namespace {

enum class Damage : std::uint8_t { truncate, empty, remove };

// The file is replaced and never modified, as it may be a hard link into the user's cache.
void damage_file(const fs::path& file, Damage damage) {
  const std::string content = read_file(file);
  fs::remove(file);
  if (damage != Damage::remove)
    write_file(file, content.substr(0, damage == Damage::truncate ? content.size() / 2 : 0));
}

class DamagedCache : public Command {
 protected:
  // The plant changes only a header, so only the manifest of an entry can tell it from the base's.
  DamagedCache() {
    cache = path() / "cache";
    write("equal.case", kEqualCase);
    write("header.plant",
          "-- in arch/arm64/net/bpf_jit.h\nAARCH64_INSN_COND_GT\n-- put\nAARCH64_INSN_COND_GE\n");
  }

  void expect_correct_verdicts() {
    const std::string run = "run equal.case --kernel 6.1";
    report(run, 0);
    report(run + " --plant header.plant", 1);
    const std::string prove =
        "prove --kernel 6.1 --rule insn/jsgt64_reg --rule insn/neg64 --out proofs";
    report(prove, 0);
    report(prove + " --plant header.plant", 1);
  }

  // The smallest non-empty file of each kind: the step of its bucket, and its name or extension.
  [[nodiscard]] std::map<std::string, fs::path> find_file_of_each_kind() const {
    std::map<std::string, fs::path> files;
    for (const auto& bucket : fs::directory_iterator(cache / "entries")) {
      const std::string name = bucket.path().filename();
      const std::string step = name.substr(0, name.rfind('-'));
      // A rebuilt input can change a key, which leaves the damaged entry unused.
      const fs::path only_entry = bucket.path() / "entry";
      if (step == "tree" || (fs::exists(only_entry) && !is_directory_intact(only_entry))) continue;
      for (const fs::path& file : files_below(bucket)) {
        const bool is_numerous =
            step == "proofs" || file.extension() == ".h" || file.extension() == ".c";
        const std::string kind =
            step + "/" + (is_numerous ? file.extension() : file.filename()).string();
        if (fs::file_size(file) != 0 &&
            (!files.contains(kind) || fs::file_size(file) < fs::file_size(files[kind])))
          files[kind] = file;
      }
    }
    return files;
  }

  [[nodiscard]] std::vector<fs::path> find_files_by_name(const std::string& name) const {
    auto files = files_below(cache);
    std::erase_if(files, [&](const fs::path& file) { return file.filename() != name; });
    return files;
  }
};

using SlowDamagedCache = DamagedCache;

TEST_F(SlowDamagedCache, VerdictsSurviveDamageToEachKindOfFile) {
  expect_correct_verdicts();
  const auto kinds = find_file_of_each_kind();
  for (const char* kind :
       {"configure/inputs", "configure/.h", "compile/inputs", "compile/unit.bc", "host/jit.so",
        "host-syscall/jit.so", "host-object/checksums", "proofs/.json", "answers/answers.json"})
    EXPECT_TRUE(kinds.contains(kind)) << kind;

  for (const Damage damage : {Damage::truncate, Damage::empty, Damage::remove}) {
    SCOPED_TRACE(static_cast<int>(damage));
    // Each file by itself is detected. Rebuilding after each would take too long.
    for (const auto& [kind, file] : find_file_of_each_kind()) {
      const fs::path relative = file.lexically_relative(cache / "entries");
      const fs::path entry = cache / "entries" / *relative.begin() / *std::next(relative.begin());
      const auto is_intact = [&] {
        return file.extension() == ".json" ? read_checksummed_file(file).has_value()
                                           : is_directory_intact(entry);
      };
      const std::string content = read_file(file);
      EXPECT_TRUE(is_intact()) << kind;
      damage_file(file, damage);
      EXPECT_FALSE(is_intact()) << kind;
      write_file(file, content);
    }
    for (const auto& [kind, file] : find_file_of_each_kind()) damage_file(file, damage);
    expect_correct_verdicts();
  }

  // An empty manifest lists no input that could differ, and so would match any tree.
  fs::remove_all(cache / "partitions");
  for (const fs::path& manifest : find_files_by_name("inputs")) {
    if (read_file(manifest).contains("arch/arm64/net/bpf_jit.h"))
      damage_file(manifest, Damage::empty);
  }
  expect_correct_verdicts();
}

}  // namespace
}  // namespace jitcheck::tests
