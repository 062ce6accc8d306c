#include "reports/model/message.hpp"

#include <algorithm>
#include <array>

namespace jitcheck {
namespace {

#define MESSAGE(name, ...) {__VA_ARGS__},
constexpr auto kViolationFormats = std::to_array<MessageFormat>({
#include "reports/model/messages/violations.def"
});
constexpr auto kJitErrorFormats = std::to_array<MessageFormat>({
#include "reports/model/messages/jit_errors.def"
});
constexpr auto kEffectFormats = std::to_array<MessageFormat>({
#include "reports/model/messages/effects.def"
});
constexpr auto kQualifierFormats = std::to_array<MessageFormat>({
#include "reports/model/messages/qualifiers.def"
});
constexpr auto kClaimFormats = std::to_array<MessageFormat>({
#include "reports/model/messages/claims.def"
});
constexpr auto kGapFormats = std::to_array<MessageFormat>({
#include "reports/model/messages/gaps.def"
});
#undef MESSAGE

}  // namespace

std::span<const MessageFormat> get_formats(Violation) { return kViolationFormats; }
std::span<const MessageFormat> get_formats(JitError) { return kJitErrorFormats; }
std::span<const MessageFormat> get_formats(Effect) { return kEffectFormats; }
std::span<const MessageFormat> get_formats(Qualifier) { return kQualifierFormats; }
std::span<const MessageFormat> get_formats(Claim) { return kClaimFormats; }
std::span<const MessageFormat> get_formats(Gap) { return kGapFormats; }

Message Message::make_verbatim(std::string_view content) {
  return Message(MessageFormat{"{}"}, content);
}

Message find_jit_error(std::string_view key) {
  const auto* format = std::ranges::find(kJitErrorFormats, key, &MessageFormat::key);
  return format != kJitErrorFormats.end() ? Message(*format) : Message::make_verbatim(key);
}

}  // namespace jitcheck
