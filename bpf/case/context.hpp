// The context that a program of a real type gets in r1, as the kernel's UAPI lays it out.
#pragma once

#include <span>

#include "bpf/case/environment.hpp"

namespace jitcheck::bpf {

constexpr Range kContextArea{kTask.end() + 0x10000, 0x10000};
constexpr Word kContextAddress = kContextArea.start + 0x100;

// fentry and fexit programs trace a function with this many 64-bit arguments.
constexpr unsigned kTracedArguments = 3;
constexpr Word kTracedFunction = kCallBase + 0x400;

constexpr bool traces_function(ProgramType type) {
  return type == ProgramType::fentry || type == ProgramType::fexit;
}

struct ContextField {
  enum class Use : std::uint8_t { read, write, packet_start, packet_end };

  unsigned offset = 0;
  unsigned size = 4;
  Use use = Use::read;
  unsigned bits = 32;  // that the kernel's own field has

  // The others can be accessed only as a whole.
  [[nodiscard]] bool has_parts() const { return use <= Use::write && size == 4 && bits == 32; }
};

// The fields that a case may use.
std::span<const ContextField> context_fields(ProgramType type);

// Null unless the access stays in one field, in a way that the field allows.
const ContextField* field_accessed_by(const Instruction& access, ProgramType type);

// The packet is the case's first region, so this is of no use for its two fields.
Word initial_field(const ContextField& field, const Input& input);

// The UAPI's struct, as a run starts.
Bytes initial_context(ProgramType type, const Input& input);

}  // namespace jitcheck::bpf
