// Hashes and checksums.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace jitcheck {

// 128 bits of BLAKE3, in hexadecimal.
std::string digest(std::string_view content);

// CRC-32, as in zlib, continued from `before`.
std::uint32_t checksum(std::string_view content, std::uint32_t before = 0);

// 64 bits of XXH3, in hexadecimal. It is fast, and detects damage but not tampering.
std::string hash_quickly(std::string_view content);

// Of a file of any size.
std::string digest_file(const std::filesystem::path& path);

}  // namespace jitcheck
