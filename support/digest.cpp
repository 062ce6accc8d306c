#include "support/digest.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/CRC.h>
#include <llvm/Support/xxhash.h>

#include <fstream>
#include <vector>

#include "support/error.hpp"

namespace jitcheck {
namespace {

std::string finish(llvm::BLAKE3& hasher) { return llvm::toHex(hasher.final<16>(), true); }

}  // namespace

std::string digest(std::string_view content) {
  llvm::BLAKE3 hasher;
  hasher.update(llvm::StringRef(content));
  return finish(hasher);
}

std::uint32_t checksum(std::string_view content, std::uint32_t before) {
  return content.empty() ? before : llvm::crc32(before, llvm::arrayRefFromStringRef(content));
}

std::string hash_quickly(std::string_view content) {
  return std::format("{:016x}", llvm::xxh3_64bits(llvm::StringRef(content)));
}

std::string digest_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  llvm::BLAKE3 hasher;
  std::vector<char> buffer(std::size_t{1} << 20);
  while (file) {
    file.read(buffer.data(), std::ssize(buffer));
    hasher.update(llvm::StringRef(buffer.data(), file.gcount()));
  }
  if (!file.eof()) throw InputError("{}: cannot read it", path.string());
  return finish(hasher);
}

}  // namespace jitcheck
