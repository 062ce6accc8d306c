// The BTF that programs bring with them, and the ids that they need from the kernel's.
#pragma once

#include <memory>
#include <string>

#include "bpf/case/attachments/signature.hpp"
#include "bpf/loader/loadable.hpp"
#include "support/files.hpp"

struct btf;

namespace jitcheck::loader {

// The verifier wants BTF for a subprogram that tail-calls, is a callback or has stack arguments.
// One small set of types serves all programs.
struct ProgramBtf {
  bpf::Bytes bytes;
  std::uint32_t file_name = 0;                  // a string for line info
  std::vector<std::uint32_t> static_functions;  // by the number of stack arguments
  std::uint32_t catching_main = 0, exception_callback = 0;
};

// Only a kernel with exceptions need be able to read the tag that names their callback, and only
// one with stack arguments a function that has them.
const ProgramBtf& program_btf(bool has_later_types);

// For a program that others attach to, and for one that replaces it or its subprogram.
struct TargetBtf {
  bpf::Bytes bytes;
  std::uint32_t program = 0, subprogram = 0;
};

TargetBtf target_btf(const bpf::Signature& of_subprogram);

class KernelBtf {
 public:
  // The file is raw BTF, or an ELF file that has some. Throws InputError.
  explicit KernelBtf(const fs::path& file);

  enum class Kind : std::uint8_t { function, structure, union_type, type_name };
  // 0 if there is none.
  [[nodiscard]] std::uint32_t find(Kind kind, const std::string& name) const;
  // The bytes that a struct's last member takes, with the padding after it. Empty for no struct.
  [[nodiscard]] Range last_member_of(const std::string& name) const;

 private:
  std::map<std::uint32_t, Range> last_members_;
  std::map<std::pair<Kind, std::string>, std::uint32_t> ids_;
};

}  // namespace jitcheck::loader
