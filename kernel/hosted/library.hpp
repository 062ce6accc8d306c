// Loads a built JIT with dlopen().
#pragma once

#include <span>
#include <vector>

#include "bpf/loader/btf.hpp"
#include "kernel/hosted/coverage.hpp"
#include "kernel/hosted/glue/abi.h"
#include "kernel/hosted/host.hpp"
#include "kernel/hosted/machine_code.hpp"
#include "kernel/hosted/site_table.hpp"
#include "support/files.hpp"

namespace jitcheck::host {

// One build of a JIT, loaded once and never unloaded. Hosts may share it, as each resets it.
class Library {
 public:
  // A hosted bpf(2) boots on `host` when it is first loaded.
  static const Library& in(const fs::path& directory, Host& host);
  Library(const fs::path& directory, Host& host);

  // Gives its variables their first values, and makes it work on the host's memory.
  void reset_for(Host& host) const;
  // The words in its variables, any of which may point to an allocation.
  [[nodiscard]] std::vector<Word> variable_words() const;

  // The part of the kernel that it has met and jitcheck does not supply, if that is what stopped
  // it.
  [[nodiscard]] std::optional<std::string> missing_in(const Incident& incident) const;

  [[nodiscard]] std::span<std::uint8_t> fuzzer_counters() const;
  // The coverage marks that this process has reached.
  [[nodiscard]] std::span<std::uint8_t> marks() const { return marks_; }
  void share_marks() const;
  // With what this process has reached, and what those forked since it was loaded have shared.
  [[nodiscard]] const std::vector<CoveragePoint>& coverage() const;

  template <class Type>
  Type* find(const char* symbol) const {
    return reinterpret_cast<Type*>(address_of(symbol));
  }

  SiteTable table;
  std::optional<loader::KernelBtf> btf;  // only a hosted bpf(2) has any
  MachineCode assembly;
  MachineCode targets;  // only a hosted bpf(2) has these too

 private:
  [[nodiscard]] void* address_of(const char* symbol) const;
  void remember_state();
  void boot(Host& host);

  mutable std::unordered_map<const char*, void*>
      symbols_;  // by the address of a literal, as dlsym() is slow
  void* handle_;
  fs::path directory_;
  std::span<std::uint8_t> marks_;
  Mapping reached_;
  mutable std::vector<CoveragePoint> points_;  // read when first asked for
  std::vector<Range> variables_;
  std::vector<std::vector<std::uint8_t>> initial_values_;
  mutable BootHeap boot_heap_;
  Range text_;  // of a hosted bpf(2), by host address
  Word* window_offsets_;
  const std::uint32_t* load_site_;
  std::uint32_t** chain_end_;
};

}  // namespace jitcheck::host
