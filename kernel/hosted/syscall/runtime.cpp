#include "kernel/hosted/syscall/runtime.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "kernel/hosted/address_map.hpp"
#include "kernel/hosted/coverage.hpp"
#include "kernel/hosted/ir/host_library.hpp"
#include "kernel/hosted/ir/instrument.hpp"
#include "kernel/source/locate.hpp"
#include "support/text.hpp"

namespace jitcheck::host {
namespace {

// Services that have nothing to do where one thread loads programs and nothing else happens. Each
// returns zero. The kernel glue has those that must do more.
constexpr std::string_view kIdleServices =
    "*mutex_* _raw_spin_* _raw_read_* _raw_write_* *_rwsem* down_read down_write up_read up_write "
    "*rcu_read_* *local_bh_* migrate_* preempt_schedule* synchronize_rcu* *might_resched "
    "refcount_warn_saturate security_* bpf_token_put free_uid ktime_get* idr_preload "
    "register_*_notifier __register_sysctl_init "
    "range_tree_* mtree_destroy apply_to_page_range set_memory_x set_memory_nx is_vmalloc_addr "
    "init_irq_work* "
    "from_kuid_munged kallsyms_show_value __do_once_* bpf_prog_stream_init bpf_prog_stream_free "
    "find_vm_area bpf_dev_bound_kfunc_id __module_text_address module_put put_unused_fd "
    "__wait_rcu_gp irq_work_sync apply_to_existing_page_range flush_work";

// LLVM's own code calls these, with addresses that are translated already.
bool is_of_c_library(const std::string& function) {
  return function == "memcpy" || function == "memmove" || function == "memset";
}

struct Symbols {
  std::set<std::string> defined{"__start_BTF", "__stop_BTF",
                                std::format("__start_{}", kInitcallSection),
                                std::format("__stop_{}", kInitcallSection)};
  std::set<std::string> called, used;
  std::set<std::string> of_jit, defaults;

  void add(const std::string& list, bool is_of_jit) {
    for (const auto& [number, line] : filled_lines(list)) {
      const auto words = split_words(line);
      (words[0].starts_with("def") ? defined : (words[0] == "calls" ? called : used))
          .emplace(words[1]);
      if (words[0].starts_with("def") && is_of_jit) of_jit.emplace(words[1]);
      if (words[0] == "defaults" && !is_of_jit) defaults.emplace(words[1]);
    }
  }
};

std::string symbol_at(const std::string& name, Word address) {
  return std::format("__asm__(\".globl {0}\\n.set {0}, {1:#x}\");\n", name, address);
}

std::string missing_functions(const Symbols& symbols) {
  std::string source = "void jitcheck_host_unsupported(const char *what);\n";
  for (const std::string& name : symbols.called) {
    if (symbols.defined.contains(name) || is_of_c_library(name)) continue;
    source += std::format(
        "long missing_{0}(void) __asm__(\"{0}\");\n__attribute__((section(\"{1}\"))) long "
        "missing_{0}(void) {{ {2}return 0; }}\n",
        name, kTextSection,
        is_idle_service(name)
            ? ""
            : std::format("jitcheck_host_unsupported(\"the function {}()\"); ", name));
  }
  return source;
}

}  // namespace

bool is_idle_service(const std::string& function) {
  static const auto patterns = split_words(kIdleServices);
  return std::ranges::any_of(patterns, [&](std::string_view each) {
    return fnmatch(std::string(each).c_str(), function.c_str(), 0) == 0;
  });
}

Runtime runtime_for(const std::vector<Unit>& units, const std::vector<fs::path>& directories,
                    const MachineCode& assembly) {
  Runtime runtime;
  Symbols symbols;
  std::size_t sites = 0;
  unsigned marks = 0;
  for (std::size_t index = 0; index < units.size(); ++index) {
    runtime.source += std::format("const unsigned {0}{2} = {3}, {1}{2} = {4};\n", kFirstSitePrefix,
                                  kFirstMarkPrefix, units[index].tag(), sites, marks);
    const std::string table = read_file(directories[index] / kSiteTableFile);
    runtime.site_table += table;
    sites += std::ranges::count(table, '\n');
    auto points = parse_points(read_file(directories[index] / kCoveragePointsFile));
    for (CoveragePoint& point : points) point.mark += marks;
    marks += parse_number(read_file(directories[index] / kMarkCountFile)).value_or(0);
    runtime.coverage_points += print_points(points);
    symbols.add(read_file(directories[index] / kSymbolsFile),
                units[index].path.starts_with(tree::kJitDirectory));
  }
  runtime.source += std::format(R"(long {0}[{9}];
extern char __start_{10}[], __stop_{10}[];
const char *const {11}[] = {{__start_{10}, __stop_{10}}};
unsigned {1}, *{2};
unsigned char {3}[{4}];
const unsigned long {5} = {4};
extern char __start_{6}[], __stop_{6}[];
const char *const {7}[] = {{__start_{6}, __stop_{6}, 0}};
__asm__(".pushsection .rodata\n.balign 8\n.globl __start_BTF, __stop_BTF\n"
        "__start_BTF: .incbin \"{8}\"\n__stop_BTF:\n.popsection");
)",
                                kWindowOffsetSymbol, kLoadSiteSymbol, kChainEndSymbol, kMarksSymbol,
                                marks, kMarkCountSymbol, kStateSection, kVariablesSymbol, kBtfFile,
                                kWindowCount, kTextSection, kTextSymbol);
  for (const auto& [name, code] : assembly.symbols) {
    runtime.source += symbol_at(name, code.start);
    symbols.defined.insert(name);
    symbols.of_jit.insert(name);
  }
  std::ranges::copy_if(symbols.of_jit, std::inserter(runtime.unused, runtime.unused.end()),
                       [&](const std::string& name) {
                         return !symbols.called.contains(name) && !symbols.used.contains(name) &&
                                !symbols.defaults.contains(name);
                       });
  runtime.source += missing_functions(symbols);
  Word address = kMissingSymbols.start;
  for (const std::string& name : symbols.used) {
    if (symbols.defined.contains(name)) continue;
    runtime.source += symbol_at(name, std::exchange(address, address + kMissingSymbolSpacing));
    runtime.site_table += name + "\n";
  }
  return runtime;
}

}  // namespace jitcheck::host
