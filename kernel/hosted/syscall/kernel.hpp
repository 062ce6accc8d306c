// A hosted kernel that takes one system call after another, for a case with attachments.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "bpf/loader/attachments/requests.hpp"
#include "kernel/hosted/hosted_jit.hpp"

namespace jitcheck::host {

// The kernel has crashed, hit a WARN or hung.
struct KernelStopped : std::exception {
  explicit KernelStopped(JitFailure cause) : failure(std::move(cause)) {}
  JitFailure failure;
};

// Its members throw KernelStopped. It starts fresh, and is good until the JIT is used for more.
class Kernel : public loader::SystemInterface {
 public:
  Kernel(HostedJit& jit, const bpf::Machine& machine, Recording recording);

  long bpf(int command, bpf_attr attributes, Word place) override;
  void close(int descriptor) override;
  Word place(const void* bytes, std::size_t size) override;
  [[nodiscard]] const loader::KernelBtf& btf() const override { return *library_->btf; }
  [[nodiscard]] loader::KernelLayout layout() const override;

  // Where the next images are allocated: beside the case's own, or out of a branch's reach from
  // them.
  void allocate_far(bool is_far);
  // Takes JITCHECK_RCU and JITCHECK_TRACE_RCU.
  void run_deferred(unsigned ending);
  // Calls __bpf_tramp_enter or __bpf_tramp_exit, by its kernel address.
  void call_with_image(Word function, Word image);

  // Of the program that was loaded last. The functions are at kernel addresses.
  struct Loaded {
    jitcheck_attachable attachable{};
    std::vector<Image> images;
  };
  Loaded describe(int descriptor);
  Word operation(std::size_t index);

  // Of the last load that has failed: whether the analysis had accepted its program.
  [[nodiscard]] bool has_accepted() const { return has_accepted_; }
  [[nodiscard]] JitFailure refusal() const { return jit_.explain_refusal(); }
  [[nodiscard]] bool has_injected_failure() const {
    return jit_.variant_->allocation_has_failed() != 0;
  }
  // What the kernel has logged in run_deferred() and close() since this was last asked.
  std::optional<JitFailure> take_complaint() { return std::exchange(complaint_, std::nullopt); }
  // The end of the verifier's log, with Recording::log.
  [[nodiscard]] std::string log() const { return log_.substr(0, log_.find('\0')); }

  // From here on, each change to the code that exists now is added to attachments().writes.
  void watch_text();
  // Takes such a change back, or makes it again.
  void toggle(TextWrite& write) const;
  [[nodiscard]] AttachmentLog& attachments() const { return host_.attachments; }

  // Its functions are at kernel addresses.
  [[nodiscard]] const jitcheck_attachment_facts& facts() const { return facts_; }
  [[nodiscard]] const MachineCode& targets() const { return library_->targets; }

 private:
  void run(const std::function<void()>& call);
  void run_freeing(const std::function<void()>& call);

  HostedJit& jit_;
  Host& host_;
  const Library* library_ = nullptr;
  bool has_far_images_;
  Recording recording_;
  jitcheck_attachment_facts facts_{};
  std::deque<std::vector<char>> user_memory_;
  std::string log_;
  bool has_accepted_ = false;
  std::optional<JitFailure> complaint_;
};

}  // namespace jitcheck::host
