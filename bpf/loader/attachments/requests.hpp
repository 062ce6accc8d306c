// The calls of bpf(2) that load a case's target, and attach and detach its links.
#pragma once

#include <optional>

#include "bpf/loader/attachments/programs.hpp"
#include "bpf/loader/attachments/record.hpp"
#include "bpf/loader/requests.hpp"

namespace jitcheck::loader {

struct KernelLayout {
  Word operations_size = 0, operations_offset = 0;  // of the value of a struct_ops map
  Word page_size = 0;
};

// A kernel, as a process sees it.
class SystemInterface {
 public:
  virtual ~SystemInterface() = default;
  // A map that it makes goes to `place`, if that is not 0.
  virtual long bpf(int command, bpf_attr attributes, Word place) = 0;
  virtual void close(int descriptor) = 0;
  // Copies bytes to where the kernel can read them.
  virtual Word place(const void* bytes, std::size_t size) = 0;
  [[nodiscard]] virtual const KernelBtf& btf() const = 0;
  [[nodiscard]] virtual KernelLayout layout() const = 0;
};

// bpf(2) has returned that error.
struct CommandFailed : std::exception {
  CommandFailed(int failed_command, long number) : command(failed_command), error(number) {}
  [[nodiscard]] std::string describe_error() const;

  int command;
  long error;
};

// Its members throw CommandFailed, and return descriptors.
class Attacher {
 public:
  // Makes the maps.
  Attacher(const bpf::Attachments& attachments, const bpf::Machine& machine,
           SystemInterface& kernel);

  void set_record(const Record& record);
  int load_chain();
  int load_target();
  int load_link(std::uint32_t link);
  // It closes the program's descriptor, so that the link alone keeps it.
  int attach(std::uint32_t link, int program);
  void detach(int descriptor);

 private:
  int require(int command, const bpf_attr& attributes, Word place = 0);
  [[nodiscard]] bpf_attr attributes_for(const ProgramCode& code, bpf_prog_type type) const;
  void describe(bpf_attr& attributes, const std::vector<bpf_func_info>& functions);
  void put_in_array(std::uint32_t slot, int program);
  [[nodiscard]] bpf_attr element_of(int map, std::uint32_t key, Word value) const;
  [[nodiscard]] std::uint32_t target_id() const;
  int register_operation(int program);

  const bpf::Attachments& all_;
  SystemInterface& kernel_;
  ProgramMaps maps_;
  TargetBtf btf_;
  int btf_descriptor_ = 0, target_ = 0;
};

}  // namespace jitcheck::loader
