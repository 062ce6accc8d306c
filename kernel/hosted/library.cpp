#include "kernel/hosted/library.hpp"

#include <dlfcn.h>

#include <bit>
#include <map>

#include "kernel/hosted/assembly.hpp"
#include "kernel/hosted/ir/host_library.hpp"
#include "kernel/hosted/ir/instrument.hpp"
#include "kernel/hosted/syscall/library.hpp"
#include "kernel/hosted/syscall/runtime.hpp"
#include "support/error.hpp"

namespace jitcheck::host {
namespace {

void* load(const fs::path& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw SystemError("cannot load the JIT: {}", dlerror());
  return handle;
}

}  // namespace

const Library& Library::in(const fs::path& directory, Host& host) {
  static std::map<fs::path, Library> loaded;
  return loaded.try_emplace(directory, directory, host).first->second;
}

Library::Library(const fs::path& directory, Host& host)
    : table(SiteTable::parse(read_file(directory / kSiteTableFile))),
      assembly(read_machine_code(directory / kAssemblyFile)),
      handle_(load(directory / kLibraryFile)),
      directory_(directory),
      marks_(find<std::uint8_t>(kMarksSymbol), *find<Word>(kMarkCountSymbol)),
      reached_(marks_.size(), Mapping::Kind::shared_with_children),
      window_offsets_(find<Word>(kWindowOffsetSymbol)),
      load_site_(find<std::uint32_t>(kLoadSiteSymbol)),
      chain_end_(find<std::uint32_t*>(kChainEndSymbol)) {
  for (const Word* entry = find<Word>(kVariablesSymbol); entry[0] != 0; entry += 2)
    variables_.push_back({entry[0], entry[1] - entry[0]});
  remember_state();
  if (fs::exists(directory / kBtfFile)) boot(host);
  boot_heap_.is_open = false;
}

void Library::remember_state() {
  initial_values_.clear();
  for (const Range& variable : variables_) {
    const auto* bytes = std::bit_cast<const std::uint8_t*>(variable.start);
    initial_values_.emplace_back(bytes, bytes + variable.size);
  }
}

// Each case then starts from the state that this leaves.
void Library::boot(Host& host) {
  constexpr std::uint64_t kBootTurns = 100'000'000;
  btf.emplace(directory_ / kBtfFile);
  targets = read_machine_code(directory_ / kTargetsFile);
  const Word* bounds = find<Word>(kTextSymbol);
  text_ = {bounds[0], bounds[1] - bounds[0]};
  host.rewrites = nullptr;
  host.writers = nullptr;
  reset_for(host);
  auto* parse_btf = find<decltype(jitcheck_parse_btf)>("jitcheck_parse_btf");
  auto* run_initcall = find<decltype(jitcheck_run_initcall)>("jitcheck_run_initcall");
  int result = 0;
  if (const auto incident = host.run([&] { result = parse_btf(); }, kBootTurns);
      incident || result != 0) {
    const auto missing = incident ? missing_in(*incident) : std::nullopt;
    if (missing)
      throw InputError("this tree's bpf(2) needs {}, which jitcheck does not supply", *missing);
    throw InputError("this tree's bpf(2) cannot read its own BTF: it {}",
                     incident ? incident->message.text : std::format("gives error {}", result));
  }
  // Most start what is not hosted, and stop at a trap. If one that a case needs should stop, that
  // case is rejected, and a check notices when many are.
  result = 1;
  for (unsigned index = 0; result != 0; ++index)
    host.run([&] { result = run_initcall(index); }, kBootTurns);
  variables_.append_range(boot_heap_.blocks());
  remember_state();
  std::ranges::fill(marks_, 0);
}

void* Library::address_of(const char* symbol) const {
  void*& address = symbols_[symbol];
  if (address == nullptr) address = dlsym(handle_, symbol);
  if (address == nullptr) throw ToolError("the hosted JIT has no symbol {}", symbol);
  return address;
}

void Library::reset_for(Host& host) const {
  for (std::size_t index = 0; index < variables_.size(); ++index)
    std::ranges::copy(initial_values_[index],
                      std::bit_cast<std::uint8_t*>(variables_[index].start));
  const auto open_window = [&](Word address) {
    window_offsets_[address >> kWindowShift] =
        std::bit_cast<Word>(host.memory.on_host(canonical(address))) - address;
  };
  open_window(kLinearWindow.start);
  for (const bpf::Heap heap : {bpf::Heap::plain, bpf::Heap::wide, bpf::Heap::tagged})
    open_window(as_allocated(kWindow.start, heap));
  host.library_text = text_;
  host.boot_heap = &boot_heap_;
  host.variables = variables_;
  host.load_site = load_site_;
  host.chain_end = chain_end_;
}

std::vector<Word> Library::variable_words() const {
  std::vector<Word> words;
  for (const Range& variable : variables_) {
    for (const Word word :
         std::span(std::bit_cast<const Word*>(variable.start),
                   variable.start % sizeof(Word) == 0 ? variable.size / sizeof(Word) : 0)) {
      if (word != 0) words.push_back(word);
    }
  }
  return words;
}

std::optional<std::string> Library::missing_in(const Incident& incident) const {
  const Word symbol = (incident.fault_address - kMissingSymbols.start) / kMissingSymbolSpacing;
  if (symbol < table.missing_symbols.size()) return "the symbol " + table.missing_symbols[symbol];
  return incident.type == Incident::Type::unsupported || incident.type == Incident::Type::exhausted
             ? std::optional(incident.message.text)
             : std::nullopt;
}

std::span<std::uint8_t> Library::fuzzer_counters() const {
  std::uint8_t* const* bounds = find<std::uint8_t*>("jitcheck_counters");
  return {bounds[0], bounds[1]};
}

void Library::share_marks() const {
  for (std::size_t mark = 0; mark < marks_.size(); ++mark) {
    if (marks_[mark] > reached_.data()[mark]) reached_.data()[mark] = 1;
  }
}

const std::vector<CoveragePoint>& Library::coverage() const {
  share_marks();
  if (points_.empty()) points_ = parse_points(read_file(directory_ / kCoveragePointsFile));
  for (CoveragePoint& point : points_)
    point.is_reached = !point.is_dead && reached_.data()[point.mark] != 0;
  return points_;
}

}  // namespace jitcheck::host
