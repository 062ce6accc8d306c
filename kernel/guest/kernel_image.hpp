// Builds a bootable kernel from the tree.
#pragma once

#include "bpf/case/machine.hpp"
#include "kernel/guest/kernel_module.hpp"
#include "kernel/source/sources.hpp"

namespace jitcheck::guest {

constexpr const char* kImageFile = "Image";
constexpr const char* kDebugInfoFile = "vmlinux";
constexpr const char* kTestModuleFile = "test_bpf.ko";

struct KernelSettings {
  bpf::KernelOptions options = bpf::kDefaultOptions;
  bool has_test_module = false;
  bool has_tracing = false;  // kprobes, uprobes and debug info
  // BTF, in kDebugInfoFile; ftrace; jitcheck's kernel module; and checkers of memory, which are off
  // unless a boot asks for them.
  bool has_btf = false;
  std::vector<bpf::Prototype> kfuncs;  // beside those that the module always has
};

// The numbers that the built-in module has for a case's target, and for the function that cases of
// the types fentry and fexit trace.
Word target_number(const bpf::Attachments& attachments);
Word traced_function_number();

// A cached directory with a small kernel that QEMU can boot. Throws InputError.
fs::path build_kernel(const tree::Sources& given, const KernelSettings& settings);

}  // namespace jitcheck::guest
