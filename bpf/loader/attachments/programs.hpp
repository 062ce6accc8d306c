// The BPF programs of a case with attachments. Each writes what it sees into the record, and
// reports.
#pragma once

#include <vector>

#include "bpf/case/attachments/attachments.hpp"
#include "bpf/isa/encoding.hpp"
#include "bpf/loader/btf.hpp"

namespace jitcheck::loader {

// The descriptors of a case's maps, and the kernel's BTF.
struct ProgramMaps {
  std::int32_t record = 0, programs = 0, arena = 0;
  const KernelBtf* btf = nullptr;
};

// The slots of the program array.
constexpr std::uint32_t kChainSlot = 0, kTargetSlot = 1;

struct ProgramCode {
  std::vector<bpf::Slot> slots;
  std::uint32_t subprogram = 0;  // its first slot, if there is one
};

// Whether the verifier lets a program read that word of the arguments, or the result, straight from
// its context.
bool can_read(const bpf::ValueType& argument, std::size_t word);
bool can_read_result(const bpf::Link& link, const bpf::Signature& signature);
// How many tail calls the target's program makes to itself before it calls its subprogram.
unsigned first_tail_calls(const bpf::Attachments& attachments);

ProgramCode link_program(const bpf::Attachments& attachments, std::uint32_t link,
                         const ProgramMaps& maps);
ProgramCode target_program(const bpf::Attachments& attachments, const ProgramMaps& maps);
// It tail-calls itself until the limit stops it.
ProgramCode chain_program(const ProgramMaps& maps);

}  // namespace jitcheck::loader
