// The text of cases with attachments, and the reference's order of programs.
#include "generators/attachments.hpp"

#include <gtest/gtest.h>

#include "bpf/case/parser.hpp"
#include "bpf/case/printer.hpp"
#include "generators/build.hpp"
#include "generators/mutate.hpp"
#include "oracle/attachments/order.hpp"
#include "support/digest.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "tests/harness/paths.hpp"

namespace jitcheck::tests {
namespace {

std::string attachments_sample() {
  return read_file(project_path("tests/samples/attachments-v4.case"));
}

std::string complaint_about(const std::string& text) {
  try {
    bpf::parse_case(replace_all(text, "|", "\n"));
  } catch (const bpf::InvalidCase& invalid) {
    return invalid.in_file("f");
  }
  return "accepted";
}

TEST(AttachmentText, TheSampleIsPrintedAsItIs) {
  EXPECT_EQ(print_case(bpf::parse_case(attachments_sample())), attachments_sample());
}

TEST(AttachmentText, ItIsReadAsPeopleSaveIt) {
  bpf::Case clean = bpf::parse_case(attachments_sample());
  std::string saved = "\xef\xbb\xbf" + upper_case(attachments_sample());
  for (const auto& [from, to] :
       {std::pair{" ", "\t "}, {"=", " = "}, {",", " , "}, {"\n", "  \r\n\r\n"}})
    saved = replace_all(saved, from, to);
  EXPECT_TRUE(bpf::parse_case(saved).attachments == clean.attachments);
}

TEST(AttachmentText, AMistakeNamesItsLineAndCause) {
  const std::string start = "-- target function u64 (u64)|-- links|a: fentry|-- steps|";
  for (const auto& [text, complaint] : std::initializer_list<std::pair<std::string, const char*>>{
           {start + "attach b", "f:5: there is no link named 'b'"},
           {start + "attach a|attach a", "f:6: a is attached already"},
           {start + "detach a", "f:5: a is not attached"},
           {start + "call pause=a", "f:5: this call is never resumed"},
           {start + "resume", "f:5: no call has paused"},
           {start + "call override=a", "f:5: only a fmod_ret"},
           {start + "call seed=x", "f:5: 'x' is not a number"},
           {start + "call skip", "f:5: there is no link named ''"},
           {start + "attach a near", "f:5: this step has no option 'near'"},
           {start + "=", "f:5: '' is no step"},
           {start, "f:1: a case with a target needs"},
           {start + "call|-- mem 8", "f:6: a case with a target has no section named 'mem'"},
           {start + replace_all(std::string(300, '|'), "|", "call|"),
            "f:261: over the limit of 256 steps"},
           {"-- target function u64 (float)", "f:1: 'float' is no type of an argument"},
           {"-- target function u8 (u8, u8, u8)|-- steps|call",
            "f:1: jitcheck has no function of the signature"},
           {"-- target program s32 (pointer)|-- links|a: fmod_ret|-- steps|call",
            "f:3: this target takes no link of that kind"},
           {"-- target program s32 (pointer)|-- links|a fentry|-- steps|call",
            "f:3: write a link as"},
           {"-- links|a: fentry", "f:1: '-- links' needs a '-- target' section"},
           {"-- machine|heap: tagged|-- asm|exit", "f: only a case with a target can set heap"}})
    EXPECT_TRUE(complaint_about(text).starts_with(complaint)) << complaint_about(text);
}

// Stored cases name them, so a new one must be added after these.
TEST(AttachmentText, NoSignatureIsLost) {
  std::string text;
  for (const auto& [all, count] :
       {std::pair{&bpf::function_signatures(), 256}, {&bpf::operation_signatures(), 54}}) {
    for (const bpf::Signature& each : std::span(*all).first(count)) text += print_signature(each);
  }
  EXPECT_EQ(digest(text), "47f4787f636d0249bf6b6c387774f21e");
}

TEST(AttachmentText, EachGeneratedCaseIsValidAndReadBack) {
  const generators::InstructionSet instructions({});
  Random random(1);
  std::set<bpf::Link::Kind> kinds;
  std::size_t most_links = 0, pauses = 0;
  for (unsigned count = 0; count < 3000; ++count) {
    generators::Recipe recipe = generators::generate_attachments(random);
    for (unsigned changes = count % 8; changes != 0; --changes) mutate(recipe, random);
    const bpf::Case made = build_case(recipe, instructions);
    ASSERT_TRUE(bpf::parse_case(print_case(made)) == made) << print_case(made);
    const bpf::Attachments& all = made.attachments.value();
    for (const bpf::Link& link : all.links) kinds.insert(link.kind);
    most_links = std::max(most_links, all.links.size());
    pauses += std::ranges::count(all.steps, bpf::AttachmentStep::Type::resume,
                                 &bpf::AttachmentStep::type);
  }
  EXPECT_EQ(kinds.size(), bpf::Link::kKindNames.size());
  EXPECT_GT(most_links, 38U);
  EXPECT_GT(pauses, 100U);
}

TEST(AttachmentOrder, TheNewestLinkRunsFirstAndAnOverrideSkipsTheOriginal) {
  const bpf::Attachments all = bpf::parse_case(
                                   "-- target function u64 (u64)\n-- links\na: fentry\nb: "
                                   "fsession\nc: fmod_ret\nd: fmod_ret\ne: fexit\n-- steps\ncall")
                                   .attachments.value();
  const auto order = [&](const bpf::AttachmentStep& call, const oracle::Leeway& leeway = {},
                         const oracle::RunOrder& actual = {}) {
    return oracle::print_order(all, expected_order(all, {0, 1, 2, 3, 4}, call, leeway, actual));
  };
  EXPECT_EQ(order({}), "b, a, d, c, the original, e, b");
  EXPECT_EQ(order({.overriding = {3}}), "b, a, d, e, b");
  EXPECT_EQ(order({.skipped = {3}, .overriding = {3}}), "b, a, d, c, the original, e, b");
  // A link that was detached during the call may be left out, but only after the pause.
  EXPECT_EQ(order({}, {.from = 2, .detached = {0, 4}}, {1, 3}), "b, a, d, c, the original, b");
}

}  // namespace
}  // namespace jitcheck::tests
