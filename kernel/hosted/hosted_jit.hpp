// Compiles BPF programs with a tree's own JIT, inside this process.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bpf/loader/requests.hpp"
#include "bpf/reference/lowering.hpp"
#include "kernel/hosted/build.hpp"
#include "kernel/hosted/compiler.hpp"
#include "kernel/hosted/glue/abi.h"
#include "kernel/hosted/host.hpp"
#include "kernel/hosted/image.hpp"
#include "kernel/hosted/library.hpp"
#include "kernel/hosted/site_table.hpp"
#include "kernel/hosted/syscall/verification.hpp"

namespace jitcheck::host {

struct Compilation {
  std::vector<std::vector<Image>> images;  // by program and function
  std::optional<JitFailure> failure;
  std::optional<JitFailure> leak_in_refusing;  // what remains to report if the refusal is right
  bool is_out_of_memory = false;  // it has refused, rightly and cleanly, after an allocation failed
  bool has_images = false;        // all of them, though it may have leaked memory
};

// What the tree's handler has done about a fault.
struct HandledFault {
  Word entry = 0;  // of the exception table
  jitcheck_fault_report report{};
  const Site* reporter = nullptr;
};

// A tree's JIT, loaded into this process.
class HostedJit {
 public:
  explicit HostedJit(Build build);
  HostedJit(const HostedJit&) = delete;
  HostedJit& operator=(const HostedJit&) = delete;
  ~HostedJit() = default;

  // Starts from a fresh kernel, so earlier images are gone. Throws InputError if the JIT needs a
  // part of the kernel that jitcheck does not supply.
  Compilation compile(std::span<const bpf::LoweredProgram> programs, const bpf::Machine& machine,
                      bool record_emitters);

  // Likewise from a fresh kernel, but through the tree's bpf(2). `callees` has the address at which
  // the emulator expects each of the loadable's.
  Verification verify(const loader::Loadable& loadable,
                      const std::map<std::uint32_t, Word>& callees, Recording recording);
  // Closes all that it has loaded, with the tree's own code, after which nothing may be left. The
  // images must not be run again.
  std::optional<JitFailure> unload();
  // What the last verify() has run then does not count as covered.
  void forget_coverage();
  // Sets up the context of the programs that it has loaded. The fields are as the UAPI has them.
  void fill_context(const bpf::Bytes& fields, Range packet);
  // For an object of the kernel that the emulator makes itself.
  void place(Range range) { host_.memory.place(range, Memory::Access::read); }

  // Runs the tree's handler for a fault in that function. Returns nothing if the kernel would oops.
  std::optional<HandledFault> handle_fault(const Image& image, jitcheck_registers& registers);

  // Whether it emits code for this one instruction, which need not be valid.
  bool accepts(bpf::Slot slot);

  // The line that chose the word at this address, if the last compile() recorded it.
  [[nodiscard]] const Site* emitter_of(Word address) const;
  // The calls that led to that line, innermost first.
  [[nodiscard]] std::vector<Site> callers_of_emitter(Word address) const;

  // The innermost line of a chain that is not in a function whose name has one of these parts.
  [[nodiscard]] const Site* innermost(const CallChain& chain,
                                      std::initializer_list<const char*> but_for = {}) const;
  // The first line with code, of a function whose name has this part.
  [[nodiscard]] const Site* start_of(std::string_view function) const;

  // For a build that pauses. Its locals start out as bytes of `filler`.
  void watch(std::uint8_t filler, std::function<void(const Pause&)> on_pause);
  // Of the last pause before the word at this address was written.
  [[nodiscard]] std::optional<Word> moment_of(Word address) const;
  // In a pause: what it is compiling, if anything, and which slot of that an address stands for.
  [[nodiscard]] const jitcheck_function* function_at_work() const;
  [[nodiscard]] std::optional<std::size_t> slot_at(Word instruction) const;

  // All but `empty_slot_counts`, which only running code shows.
  [[nodiscard]] const bpf::TreeFeatures& features() const { return features_; }
  // The helpers that it inlines and that features() leaves out.
  [[nodiscard]] const std::bitset<bpf::kMaxHelperId + 1>& other_inlined_helpers() const {
    return other_inlined_helpers_;
  }

  // These three are of the options that it last compiled with.
  [[nodiscard]] const jitcheck_facts& facts() const { return variant_->facts; }
  [[nodiscard]] const bpf::KernelOptions& options() const { return options_; }
  [[nodiscard]] const MachineCode& assembly() const { return variant_->library->assembly; }
  [[nodiscard]] const Build& build() const { return build_; }
  [[nodiscard]] const Memory& memory() const { return host_.memory; }

  // The words of that assembly that an emulator of this process has run, by options.
  std::map<bpf::KernelOptions, std::set<Word>> assembly_run;
  void note_assembly_run(Range block);

  // Builds and loads it with each of these now, and not when a case first asks.
  std::vector<const Library*> load(std::span<const bpf::KernelOptions> all_options,
                                   Entry entry = Entry::jit);

 private:
  friend class SystemCalls;
  friend class Kernel;

  struct Variant {
    const Library* library = nullptr;
    jitcheck_facts facts{};
    decltype(jitcheck_compile)* compile = nullptr;
    decltype(jitcheck_set_machine)* set_machine = nullptr;
    decltype(jitcheck_allocation_has_failed)* allocation_has_failed = nullptr;
    decltype(jitcheck_handle_fault)* handle_fault = nullptr;
  };

  void start(const bpf::Machine& machine, Entry entry = Entry::jit);
  [[nodiscard]] std::optional<JitFailure> finish_image(const jitcheck_function& function,
                                                       Image& image) const;
  [[nodiscard]] std::optional<JitFailure> check_not_freed(Word entry) const;
  void ask(const std::function<void()>& question);
  void read_limits();
  void read_numbering();
  void read_features();
  [[nodiscard]] std::optional<JitFailure> find_leak();
  [[nodiscard]] Range private_stack_in(Word allocation) const;
  std::optional<JitFailure> compile_program(const bpf::LoweredProgram& program, bool is_blinded,
                                            std::vector<Image>& images);
  [[nodiscard]] JitFailure explain_refusal() const;
  [[nodiscard]] JitFailure complaint_in(const Incident& log) const;
  void refuse_if_unsupported(const Incident& incident) const;
  [[nodiscard]] JitFailure explain(const Incident& incident) const;

  Build build_;
  std::map<std::pair<Entry, bpf::KernelOptions>, Variant> variants_;
  const Variant* variant_ = nullptr;
  bpf::KernelOptions options_ = 0;
  Host host_;
  std::unordered_map<Word, Writer> writers_;
  std::vector<Word> progs_;                 // that the last compile() has left
  std::vector<std::uint8_t> marks_before_;  // the last verify()
  bpf_attr load_attributes_{};              // of its programs
  bpf::TreeFeatures features_;
  std::bitset<bpf::kMaxHelperId + 1> other_inlined_helpers_;
};

}  // namespace jitcheck::host
