// What the verifier would know of registers and the stack. It has types here, and no ranges.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "bpf/case/case.hpp"

namespace jitcheck::bpf {

struct Type {
  enum class Of : std::uint8_t {
    nothing,
    number,
    mixed,  // a pointer on some paths, and something else on others
    stack,
    region,
    array,
    function,
    label,
  };

  Of of = Of::nothing;
  std::uint32_t index = 0;  // of the frame, region, array or function
  std::optional<std::int64_t>
      offset;  // of a pointer; or a number, if it was just set to a constant
  // A case's first region stands for the context, which a real kernel keeps apart from maps.
  bool may_be_context = false;
  bool may_be_map = false;
  bool operator==(const Type&) const = default;

  [[nodiscard]] bool is_pointer() const { return of >= Of::mixed; }
  [[nodiscard]] bool is_memory() const { return of == Of::stack || of == Of::region; }

  // Keeps what also holds on another path.
  void merge(const Type& other);
};

constexpr Type kNumber{Type::Of::number};

struct TypeState {
  std::array<Type, kRegisterCount> registers;
  // Stack slots that hold a pointer, by frame and offset. The rest of the stack reads as numbers.
  std::map<std::pair<std::uint32_t, std::int64_t>, Type> spills;
  std::map<unsigned, Type> stack_arguments;  // those that are set
  bool arguments_are_incoming = false;
  bool operator==(const TypeState&) const = default;

  void merge(const TypeState& other);
  void forget(Registers forgotten);
  // Forgets all that a call overwrites.
  void end_call();
};

}  // namespace jitcheck::bpf
