#include "reports/model/message.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <regex>
#include <set>

#include "oracle/violations/jit_failure.hpp"
#include "support/digest.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "tests/harness/paths.hpp"

namespace jitcheck::oracle {
namespace {

std::vector<MessageFormat> get_all_message_formats() {
  std::vector<MessageFormat> formats;
  for (const auto table : {get_formats(Violation{}), get_formats(JitError{}), get_formats(Effect{}),
                           get_formats(Qualifier{}), get_formats(Claim{}), get_formats(Gap{})})
    formats.append_range(table);
  return formats;
}

TEST(MessageTables, KeysMatchGoldenDigest) {
  std::string keys;
  for (const MessageFormat& format : get_all_message_formats()) keys.append(format.key) += '\n';
  EXPECT_EQ(digest(keys), "34cdbac5a865a60dd1cefd31f97f770b")
      << "Editing a key invalidates stored ids and '-- fails' lines: set the row's display text "
         "instead. Update this digest only after adding or removing a row.";
}

// A signature has its key in lower case.
TEST(MessageTables, KeysAreUniqueIgnoringCase) {
  std::set<std::string> keys;
  for (const MessageFormat& format : get_all_message_formats())
    EXPECT_TRUE(keys.insert(lower_case(std::string(format.key))).second) << format.key;
}

TEST(MessageTables, TextsHaveTheParametersOfTheirKeys) {
  for (const MessageFormat& format : get_all_message_formats()) {
    const Message message(format, "\1", "\2", "\3");
    for (const char argument : {'\1', '\2', '\3'})
      EXPECT_EQ(message.text.contains(argument), message.key.contains(argument)) << format.key;
  }
}

TEST(MessageTables, GluePassesOnlyJitErrorKeys) {
  const std::regex call(R"re(jitcheck_host_fail\(\s*"([^"]*)")re");
  std::size_t call_count = 0;
  for (const auto& entry : fs::recursive_directory_iterator(tests::project_path("kernel/hosted"))) {
    if (entry.path().extension() != ".c") continue;
    const std::string source = read_file(entry.path());
    for (std::sregex_iterator match(source.begin(), source.end(), call), end; match != end;
         ++match, ++call_count) {
      const std::string key = match->str(1);
      EXPECT_TRUE(std::ranges::contains(get_formats(JitError{}), key, &MessageFormat::key)) << key;
    }
  }
  EXPECT_GT(call_count, 0U);
}

TEST(MessageKeys, NestedMessagesKeepKeyAndTextSeparate) {
  const Message inner(MessageFormat{"key {}", "text {}"}, 1);
  const Message outer(MessageFormat{"{} of {}", "{1} has {0}"}, inner, "x19");
  EXPECT_EQ(outer.key, "key 1 of x19");
  EXPECT_EQ(std::format("{}", outer), "x19 has text 1");
  EXPECT_EQ(inner, Message(MessageFormat{"key 1", "other text"}));
  EXPECT_NE(inner, Message(MessageFormat{"other key", "text 1"}));
}

TEST(MessageKeys, IdAndSignatureIgnoreDisplayText) {
  const Message rule(MessageFormat{"SP is misaligned", "reworded rule"});
  const Failure failure{.divergence = {.kind = FindingKind::abi, .rule = rule, .reference_step = 3},
                        .cause = {.effect = rule,
                                  .variety = Message(MessageFormat{"x19", "reworded variety"}),
                                  .detail = Message(MessageFormat{": nop", "reworded detail"})}};
  EXPECT_EQ(failure.divergence.signature(), "abi at step 3 of input 1: sp is misaligned");
  EXPECT_EQ(failure.id(), "abi-" + digest("SP is misaligned: nopx19\n").substr(0, 8));
}

TEST(MessageKeys, RewordedLeakKeepsItsIdAndSignature) {
  host::JitFailure leak{host::JitFailure::Type::crash, JitError::memory_leak};
  leak.message.text = "does not free an allocation";
  const Failure failure = failure_for(leak, true);
  EXPECT_TRUE(failure.divergence.is_leak);
  EXPECT_TRUE(failure.divergence.message.contains(leak.message.text));
  EXPECT_EQ(failure.divergence.signature(), "crash at step 0 of input 1: the jit leaks memory");
  EXPECT_EQ(failure.id(),
            "crash-" + digest("the JIT leaks memoryas the verifier gives up\n").substr(0, 8));
}

TEST(MessageKeys, SignatureYieldsItsKindAndSymptom) {
  using Symptom = Divergence::Symptom;
  const std::string signature = Divergence{FindingKind::hang, Symptom::control}.signature();
  EXPECT_EQ(signature, "hang at step 0 of input 1: control");
  EXPECT_TRUE(signature_has_kind(signature, FindingKind::hang));
  EXPECT_FALSE(signature_has_kind(signature, FindingKind::crash));
  EXPECT_TRUE(signature_has_symptom(signature, Symptom::control));
  EXPECT_FALSE(signature_has_symptom(signature, Symptom::value));
}

}  // namespace
}  // namespace jitcheck::oracle
