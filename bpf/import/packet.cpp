#include "bpf/import/packet.hpp"

#include <pcap/pcap.h>

#include <algorithm>
#include <array>
#include <memory>

#include "bpf/import/log_prefix.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace jitcheck::importers {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kMaxPacketBytes = 65535;
constexpr std::size_t kBytesPerDumpLine = 16;
constexpr std::string_view kHexDigits = "0123456789abcdef";

bool is_capture(std::string_view content) {
  constexpr std::array kMagics{"\xd4\xc3\xb2\xa1"sv, "\xa1\xb2\xc3\xd4"sv, "\x4d\x3c\xb2\xa1"sv,
                               "\xa1\xb2\x3c\x4d"sv, "\x0a\x0d\x0d\x0a"sv};
  return std::ranges::any_of(kMagics, [&](auto magic) { return content.starts_with(magic); });
}

bpf::Bytes read_capture(std::string content, const std::string& file) {
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> capture(
      pcap_fopen_offline(fmemopen(content.data(), content.size(), "r"), error.data()), pcap_close);
  if (!capture) throw InputError("{}: not a valid capture file: {}", file, error.data());
  const int link_type = pcap_datalink(capture.get());
  if (!std::ranges::contains(std::array{DLT_EN10MB, DLT_RAW, DLT_IPV4, DLT_IPV6}, link_type)) {
    throw InputError(
        "{}: its link type is {}, whose header no BPF program sees; capture on one Ethernet "
        "interface",
        file, pcap_datalink_val_to_description_or_dlt(link_type));
  }
  pcap_pkthdr* header = nullptr;
  const std::uint8_t* data = nullptr;
  if (const int status = pcap_next_ex(capture.get(), &header, &data); status != 1) {
    throw InputError("{}: cannot read packet 1: {}", file,
                     status == PCAP_ERROR ? pcap_geterr(capture.get()) : "the capture is empty");
  }
  if (header->caplen < header->len) {
    throw InputError("{}: packet 1 has {} bytes, but only {} were captured; capture with -s 0",
                     file, header->len, header->caplen);
  }
  bpf::Bytes packet(data, data + header->caplen);
  if (pcap_next_ex(capture.get(), &header, &data) == 1)
    say(std::format("{}: the capture has several packets; using the first", file));
  return packet;
}

bool is_hex_word(std::string_view word) {
  return !word.empty() && word.find_first_not_of(kHexDigits) == std::string_view::npos;
}

void append_hex_pairs(std::string_view digits, bpf::Bytes& bytes) {
  for (; !digits.empty(); digits.remove_prefix(2))
    bytes.push_back((kHexDigits.find(digits[0]) << 4) | kHexDigits.find(digits[1]));
}

struct DumpLine {
  unsigned number = 0;
  std::uint64_t offset = 0;
  bool has_colon = false;
  std::string_view data;
};

// The lines that start with an offset of at least four digits, such as "0x0010:" or "00000010".
std::vector<DumpLine> find_dump_lines(std::string_view text) {
  std::vector<DumpLine> lines;
  for (const auto& [number, line] : filled_lines(text)) {
    std::string_view digits = split_words(line).at(0);
    const std::string_view data = trim(trim(line).substr(digits.size()));
    const bool has_colon = digits.ends_with(':');
    if (has_colon) digits.remove_suffix(1);
    if (digits.starts_with("0x")) digits.remove_prefix(2);
    const auto offset = parse_number("0x" + std::string(digits));
    if (offset && digits.size() >= 4) lines.push_back({number, *offset, has_colon, data});
  }
  return lines;
}

// Without a colon, a first word of zeros may also be packet data.
bool is_hex_dump(const std::vector<DumpLine>& lines) {
  if (lines.empty() || lines[0].offset != 0 || lines[0].data.empty()) return false;
  return lines[0].has_colon || split_words(lines[0].data)[0].size() == 2 ||
         lines.back().data.empty();
}

// The formats of tcpdump -x and -X, xxd, hexdump -C, and Wireshark.
bpf::Bytes read_hex_dump(const std::vector<DumpLine>& lines, const std::string& file) {
  bpf::Bytes bytes;
  for (const DumpLine& line : lines) {
    if (line.offset != bytes.size()) {
      throw InputError(
          "{}:{}: the offset is {:#x}, but {:#x} bytes precede it; give one whole packet", file,
          line.number, line.offset, bytes.size());
    }
    // A wider gap than those within the hex column starts the ASCII column.
    const std::size_t hex_end =
        std::min(line.data.find(line.has_colon ? "  " : "   "), line.data.find('|'));
    for (const std::string_view word : split_words(line.data.substr(0, hex_end))) {
      if (!line.has_colon && bytes.size() - line.offset == kBytesPerDumpLine) break;
      // hexdump and od print 16-bit words in the byte order of the host.
      if (!is_hex_word(word) || (word.size() != 2 && (!line.has_colon || word.size() != 4))) {
        throw InputError("{}:{}: {} is not bytes in network order; use tcpdump -xx or hexdump -C",
                         file, line.number, excerpt(word));
      }
      append_hex_pairs(word, bytes);
    }
  }
  return bytes;
}

bpf::Bytes read_plain_hex(std::string_view text, const std::string& file) {
  std::string digits;
  for (const auto& [number, line] : filled_lines(text)) {
    const std::string bare = replace_all(line, "0x", "");
    if (bare.find_first_not_of("0123456789abcdef \t,:") != std::string::npos) {
      throw InputError(
          "{}:{}: {} is not hex; give a pcap file, a hex dump, hex digits or binary data", file,
          number, excerpt(trim(line)));
    }
    for (const std::string_view word : identifiers_in(bare)) digits += word;
  }
  if (digits.size() % 2 != 0)
    throw InputError("{}: it has an odd number of hexadecimal digits", file);
  bpf::Bytes bytes;
  append_hex_pairs(digits, bytes);
  return bytes;
}

bpf::Bytes decode_packet(const std::string& content, const std::string& file) {
  if (is_capture(content)) return read_capture(content, file);
  for (const std::string_view magic : {"\x1f\x8b\x08"sv,
                                       "\xfd"
                                       "7zXZ"sv,
                                       "\x28\xb5\x2f\xfd"sv, "BZh9"sv, "\x04\x22\x4d\x18"sv}) {
    if (content.starts_with(magic))
      throw InputError("{}: the file is compressed; decompress it first", file);
  }
  const std::string normalized = lower_case(replace_all(normalize_text(content), "\xc2\xa0", " "));
  std::string text;
  for (const std::string_view line : split_lines(normalized))
    text += strip_colour_codes(line) + '\n';
  // The summary line of a dump may have any bytes.
  if (const std::vector<DumpLine> lines = find_dump_lines(text); is_hex_dump(lines))
    return read_hex_dump(lines, file);
  if (escape_for_terminal(text) != text) return {content.begin(), content.end()};
  return read_plain_hex(text, file);
}

}  // namespace

bpf::Bytes read_packet_file(const fs::path& file) {
  bpf::Bytes bytes = decode_packet(read_file(file), file);
  if (bytes.size() > kMaxPacketBytes)
    throw InputError("{}: it has over {} bytes", file.string(), kMaxPacketBytes);
  return bytes;
}

}  // namespace jitcheck::importers
