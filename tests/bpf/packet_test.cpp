// The file formats of --packet, and logs with a prefix on each line.
#include "bpf/import/packet.hpp"

#include <gtest/gtest.h>

#include "bpf/case/printer.hpp"
#include "bpf/import/import.hpp"
#include "support/format.hpp"
#include "tests/harness/errors.hpp"
#include "tests/harness/paths.hpp"

namespace jitcheck::importers {
namespace {

class PacketFile : public testing::Test {
 protected:
  std::string read_as_hex(std::string_view content) {
    write_file(directory_.path() / "packet", content);
    return join<"{:02x}">(read_packet_file(directory_.path() / "packet"), "");
  }
  testing::AssertionResult is_rejected(std::string_view content, std::string_view cause) {
    return tests::mentions(tests::error_of([&] { read_as_hex(content); }), cause);
  }

  // A little-endian pcap file with the packet 08 06 00 ff.
  static std::string make_capture(std::uint32_t link_type, std::uint32_t original_length) {
    const std::array<std::uint32_t, 11> words{
        0xa1b2c3d4, 0x40002, 0, 0, 65535, link_type, 0, 0, 4, original_length, 0xff000608};
    return {reinterpret_cast<const char*>(words.data()), sizeof words};
  }

  TemporaryDirectory directory_;
};

TEST_F(PacketFile, CaptureGivesItsFirstPacket) {
  EXPECT_EQ(read_as_hex(make_capture(1, 4)), "080600ff");
  const std::array<std::uint32_t, 21> pcapng{
      0x0a0d0d0a, 28, 0x1a2b3c4d, 1, ~0U, ~0U, 28, 1, 20,         1, 65535,
      20,         6,  36,         0, 0,   0,   4,  4, 0xff000608, 36};
  EXPECT_EQ(read_as_hex({reinterpret_cast<const char*>(pcapng.data()), sizeof pcapng}), "080600ff");
}

TEST_F(PacketFile, UnusableCaptureIsRejected) {
  EXPECT_TRUE(is_rejected(make_capture(1, 60), "only 4 were captured"));
  EXPECT_TRUE(is_rejected("\x28\xb5\x2f\xfd\x01", "compressed"));
  EXPECT_TRUE(is_rejected(make_capture(113, 4), "link type"));
  EXPECT_TRUE(is_rejected(make_capture(1, 4).substr(0, 24), "the capture is empty"));
  EXPECT_TRUE(is_rejected(make_capture(1, 4).substr(0, 42), "cannot read packet 1"));
}

TEST_F(PacketFile, HexDumpsGiveTheSameBytes) {
  for (const char* dump :
       {"10:00:00.000001 ARP, length 18\n\t0x0000:  0806 0000 0000 0000 ffff ff00 0000 "
        "0000\n\t0x0010:  6162\n",
        "\t0x0000:  0806 0000 0000 0000 ffff ff00 0000 0000  ................\r\n\t0x0010:  6162   "
        "                                  ab\r\n",
        "00000000: 0806 0000 0000 0000 FFFF FF00 0000 0000  ................\n00000010: 6162     "
        "ab\n",
        "00000000  08 06 00 00 00 00 00 00  ff ff ff 00 00 00 00 00  |................|\n00000010  "
        "61 62        |ab|\n00000012\n",
        "0000   08 06 00 00 00 00 00 00 ff ff ff 00 00 00 00 00   ................\n0010   61 62   "
        "   ab\n",
        "caf\xe9\n\x1b[32m0x0000:\x1b[0m  0806 0000 0000 0000 ffff ff00 0000 0000\n0x0010:  6162\n",
        "0806 0000 0000 0000\nffff ff00 0000 0000 0x61,0x62"})
    EXPECT_EQ(read_as_hex(dump), "0806000000000000ffffff00000000006162") << dump;
  EXPECT_EQ(read_as_hex("0000 0806 0000\n"), "000008060000");
  EXPECT_EQ(read_as_hex(std::string_view("\x08\x06\0a", 4)), "08060061");
}

TEST_F(PacketFile, AmbiguousTextIsRejected) {
  EXPECT_TRUE(is_rejected("0x0000:  0806\n0x0000:  0800\n", "packet:2: the offset is 0x0"));
  EXPECT_TRUE(is_rejected("0000000 0608 0000\n0000004\n", "network order"));
  EXPECT_TRUE(is_rejected("\nCAYAAA==\n", "packet:2: 'cayaaa==' is not hex"));
}

std::string import_log_with_prefix(std::string_view prefix) {
  const std::string log = read_file(tests::project_path("tests/samples/imports/verifier.log"));
  std::string prefixed;
  for (const std::string_view line : split_lines(log))
    prefixed += std::format("{}{}\n", prefix, line);
  return print_case(import(prefixed, {}).at(0).test_case);
}

TEST(PrefixedLog, TimestampsAndColoursAreIgnored) {
  for (const char* prefix :
       {"2027-01-07T10:00:00.1234567Z ", "test\tRun selftests\t2027-01-07T10:00:00.1234567Z ",
        "2027-01-07T10:00:00.123456Z 01O ", "[2027-01-07T10:00:00.123Z] ", "10:00:00 ",
        "[   12.345678] ", "[   12.345678][  T123] ",
        "Jan 07 10:00:00 host loader[42]: ", "> 2027-01-07 10:00:00,123 ", "\x1b[0;31m"})
    EXPECT_EQ(import_log_with_prefix(prefix), import_log_with_prefix("")) << prefix;
}

TEST(PrefixedLog, UnknownPrefixIsNamed) {
  EXPECT_TRUE(tests::mentions(tests::error_of([] { import_log_with_prefix("runner| "); }),
                              "case:3: the instruction follows the unknown prefix 'runner| '"));
}

}  // namespace
}  // namespace jitcheck::importers
