#include "triage/reproduce/macros.hpp"

#include <array>
#include <bit>

#include "support/format.hpp"

namespace jitcheck::reproducers {

std::string print_macro(std::span<const bpf::Slot> slots) {
  constexpr std::array kOperations{"ADD", "SUB", "MUL", "DIV", "OR",  "AND", "LSH",
                                   "RSH", "NEG", "MOD", "XOR", "MOV", "ARSH"};
  constexpr std::array kConditions{"JA",   "JEQ",  "JGT",  "JGE", "JSET", "JNE",  "JSGT",
                                   "JSGE", "CALL", "EXIT", "JLT", "JLE",  "JSLT", "JSLE"};
  constexpr std::array kSizes{"B", "H", "W", "DW"};
  const bpf::Slot slot = slots[0];
  const unsigned dst = slot.dst, src = slot.src;
  const auto decoded = decode(slots);
  const bpf::Form* form = decoded && decoded->instruction.form->needs <= bpf::kFetchingAtomics
                              ? decoded->instruction.form
                              : nullptr;
  const bool is_plain = form != nullptr && form->needs != bpf::kCpuV4;
  const std::string operand =
      is_plain && form->has_src ? std::format("R{}", src) : std::to_string(slot.imm);
  const char* source = is_plain && form->has_src ? "REG" : "IMM";
  const char* size = is_plain && form->size != 0 ? kSizes[std::countr_zero(form->size)] : "";
  switch (is_plain ? form->kind : bpf::Kind::barrier) {
    case bpf::Kind::alu:
      if (form->size != 0)
        return std::format("BPF_ENDIAN(BPF_FROM_{}, R{}, {})",
                           form->op == bpf::Op::to_le ? "LE" : "BE", dst, slot.imm);
      return std::format("BPF_ALU{}_{}(BPF_{}, R{}, {})", form->bits, source,
                         kOperations[slot.opcode >> 4], dst, operand);
    case bpf::Kind::branch:
      return std::format("BPF_JMP{}_{}(BPF_{}, R{}, {}, {})", form->bits == 32 ? "32" : "", source,
                         kConditions[slot.opcode >> 4], dst, operand, slot.off);
    case bpf::Kind::jump: return std::format("BPF_JMP_A({})", slot.off);
    case bpf::Kind::load:
      return std::format("BPF_LDX_MEM(BPF_{}, R{}, R{}, {})", size, dst, src, slot.off);
    case bpf::Kind::store:
      return form->has_src
                 ? std::format("BPF_STX_MEM(BPF_{}, R{}, R{}, {})", size, dst, src, slot.off)
                 : std::format("BPF_ST_MEM(BPF_{}, R{}, {}, {})", size, dst, slot.off, slot.imm);
    case bpf::Kind::atomic: {
      std::string operation = form->op == bpf::Op::xchg ? "XCHG" : "CMPXCHG";
      if (form->op < bpf::Op::xchg)
        operation = kOperations[slot.imm >> 4] + std::string(form->fetches ? " | BPF_FETCH" : "");
      return std::format("BPF_ATOMIC_OP(BPF_{}, BPF_{}, R{}, R{}, {})", size, operation, dst, src,
                         slot.off);
    }
    case bpf::Kind::load_imm64:
      return std::format("BPF_LD_IMM64(R{}, {:#x}ULL)", dst,
                         static_cast<std::uint64_t>(decoded->instruction.imm));
    case bpf::Kind::exit: return "BPF_EXIT_INSN()";
    default:
      return std::format("BPF_RAW_INSN({:#04x}, R{}, R{}, {}, {})", slot.opcode, dst, src, slot.off,
                         slot.imm);
  }
}

}  // namespace jitcheck::reproducers
