#include "bpf/case/context.hpp"

#include <cstring>

#include "support/random.hpp"

namespace jitcheck::bpf {

std::span<const ContextField> context_fields(ProgramType type) {
  using Use = ContextField::Use;
  // Of struct __sk_buff. A socket filter has the first part.
  static constexpr std::array<ContextField, 17> kBuffer{{
      {0},                     // len
      {4, 4, Use::read, 3},    // pkt_type
      {12, 4, Use::read, 16},  // queue_mapping
      {16, 4, Use::read, 16},  // protocol
      {36},                    // ingress_ifindex
      {40},                    // ifindex
      {48, 4, Use::write},     // cb
      {52, 4, Use::write},
      {56, 4, Use::write},
      {60, 4, Use::write},
      {64, 4, Use::write},
      {68},                 // hash
      {8, 4, Use::write},   // mark
      {32, 4, Use::write},  // priority
      {160},                // wire_len
      {76, 4, Use::packet_start},
      {80, 4, Use::packet_end},
  }};
  constexpr std::size_t kOfSocketFilter = 12;
  // Of struct xdp_md. It allows no narrow loads, and an index has no sign bit.
  static constexpr std::array<ContextField, 4> kXdp{{
      {0, 4, Use::packet_start},
      {4, 4, Use::packet_end},
      {12, 4, Use::read, 31},  // ingress_ifindex
      {16, 4, Use::read, 31},  // rx_queue_index
  }};
  // The arguments, and then the result.
  static constexpr std::array<ContextField, kTracedArguments + 1> kCall{{{0, 8, Use::read, 64},
                                                                         {8, 8, Use::read, 64},
                                                                         {16, 8, Use::read, 64},
                                                                         {24, 8, Use::read, 64}}};
  switch (type) {
    case ProgramType::socket_filter: return std::span(kBuffer).first(kOfSocketFilter);
    case ProgramType::sched_cls: return kBuffer;
    case ProgramType::xdp: return kXdp;
    case ProgramType::fentry: return std::span(kCall).first(kTracedArguments);
    case ProgramType::fexit: return kCall;
    default: return {};
  }
}

const ContextField* field_accessed_by(const Instruction& access, ProgramType type) {
  const Form& form = *access.form;
  for (const ContextField& field : context_fields(type)) {
    if (!Range{field.offset, field.size}.holds(as_word(access.off), form.size)) continue;
    const bool is_whole = form.size == field.size && form.op != Op::movsx;
    const bool is_allowed = form.kind == Kind::store_context
                                ? is_whole && field.use == ContextField::Use::write
                                : is_whole || field.has_parts();
    return is_allowed && access.off % form.size == 0 ? &field : nullptr;
  }
  return nullptr;
}

Word initial_field(const ContextField& field, const Input& input) {
  return zero_extend(scramble(input.seed, kContextAddress + field.offset), field.bits);
}

Bytes initial_context(ProgramType type, const Input& input) {
  constexpr std::size_t kLargestContext = 256;
  Bytes bytes(kLargestContext);
  for (const ContextField& field : context_fields(type)) {
    const Word value = initial_field(field, input);
    std::memcpy(&bytes[field.offset], &value, field.size);
  }
  return bytes;
}

}  // namespace jitcheck::bpf
