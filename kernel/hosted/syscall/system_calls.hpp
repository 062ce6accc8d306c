// Makes the calls of bpf(2) that load one case into a hosted kernel, for HostedJit::verify().
#pragma once

#include <deque>

#include "kernel/hosted/hosted_jit.hpp"

namespace jitcheck::host {

class SystemCalls {
 public:
  SystemCalls(HostedJit& jit, const loader::Loadable& loadable, Recording recording);

  Verification load(const std::map<std::uint32_t, Word>& callees) &&;

 private:
  void find_callees(const std::map<std::uint32_t, Word>& callees);
  void use_privileges_of(const bpf::Machine& machine);
  // Nothing if the kernel does not return. The result then says why.
  std::optional<long> call(const loader::Request& request, Word place, std::uint64_t loop_turns);
  void set_up(const loader::Request& request);
  void load_program(const loader::Request& request);
  void explain_error(long error, const loader::Loadable::Program& loaded, const RewriteLog& log);
  void read_program(int descriptor, VerifiedProgram& program);
  void give_up(Verification::End end, std::string reason);
  void fail(std::optional<JitFailure> failure);
  // Empty unless they are allocated.
  template <class Item>
  [[nodiscard]] std::span<const Item> items_at(Word address, std::size_t count) const;

  HostedJit& jit_;
  Host& host_;
  const loader::Loadable& loadable_;
  Recording recording_;
  const Library* library_ = nullptr;
  std::deque<std::vector<char>> user_memory_;
  std::string log_;
  Verification result_;
};

}  // namespace jitcheck::host
