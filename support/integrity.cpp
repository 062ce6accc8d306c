#include "support/integrity.hpp"

#include <llvm/Support/MemoryBuffer.h>

#include <set>

#include "support/digest.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace jitcheck {
namespace {

constexpr const char* kSealFile = "checksums";

// Maps each regular file below `directory` to its line in the seal. A file that cannot be read has
// no checksum, and so matches no line that was recorded.
std::vector<std::pair<fs::path, std::string>> list_checksums(const fs::path& directory) {
  std::vector<std::pair<fs::path, std::string>> lines;
  for (const fs::path& file : files_below(directory)) {
    const std::string name = file.lexically_relative(directory);
    if (name == kSealFile) continue;
    const auto buffer = llvm::MemoryBuffer::getFile(file.string(), false, false);
    if (buffer.getError() == std::errc::not_enough_memory) throw std::bad_alloc();
    lines.emplace_back(
        file, std::format("{} {}", buffer ? hash_quickly((*buffer)->getBuffer()) : "", name));
  }
  return lines;
}

std::string compute_seal(const fs::path& directory) {
  std::string seal;
  for (const auto& [file, line] : list_checksums(directory)) seal.append(line) += '\n';
  return seal;
}

}  // namespace

void write_checksummed_file(const fs::path& path, std::string_view content) {
  write_file(path, std::string(content) + hash_quickly(content));
}

std::optional<std::string> read_checksummed_file(const fs::path& path) {
  static const std::size_t checksum_size = hash_quickly("").size();
  auto content = read_file_if_present(path);
  if (!content || content->size() < checksum_size) return std::nullopt;
  const std::string stored = content->substr(content->size() - checksum_size);
  content->resize(content->size() - checksum_size);
  return stored == hash_quickly(*content) ? content : std::nullopt;
}

void seal_directory(const fs::path& directory) {
  write_checksummed_file(directory / kSealFile, compute_seal(directory));
}

bool is_directory_intact(const fs::path& directory) {
  const auto seal = read_checksummed_file(directory / kSealFile);
  return seal && *seal == compute_seal(directory);
}

void remove_damaged_files(const fs::path& directory) {
  const std::string seal = read_checksummed_file(directory / kSealFile).value_or("");
  const auto lines = split_lines(seal);
  const std::set<std::string_view> recorded(lines.begin(), lines.end());
  for (const auto& [file, line] : list_checksums(directory)) {
    if (!recorded.contains(line)) fs::remove(file);
  }
}

}  // namespace jitcheck
