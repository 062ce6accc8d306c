// The IR pass that lets kernel code run on the host, under watch.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "kernel/hosted/site_table.hpp"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace jitcheck::host {

// Symbols that instrument() defines for the host.
// Host minus kernel address, by the bits of an address from kWindowShift up.
constexpr unsigned kWindowShift = 47;
constexpr std::size_t kWindowCount = 1 << (64 - kWindowShift);
constexpr const char* kWindowOffsetSymbol = "jitcheck_window_offsets";
constexpr const char* kLoadSiteSymbol = "jitcheck_load_site";  // of the latest load
constexpr const char* kChainEndSymbol =
    "jitcheck_chain_end";  // points past the sites of open calls
constexpr const char* kVariablesSymbol = "jitcheck_variables";  // starts and ends, then zero
constexpr const char* kMarksSymbol = "jitcheck_marks";  // a byte each, set once it is reached
constexpr const char* kMarkCountSymbol = "jitcheck_mark_count";

// Makes a linked JIT fit to run on the host. Its loads and stores take kernel addresses, and it
// tells the host of its calls, stores and loops. Returns the sites, with no text, by number.
std::vector<Site> instrument(llvm::Module& module);

// What a function tells the host of, beside its loops. Each step makes it slower.
enum class Watch : std::uint8_t { nothing, calls, calls_and_stores, calls_and_accesses };

// A file that is compiled on its own counts its sites and marks from zero. The linker adds the
// 32-bit constants whose names are these and then the file's tag.
constexpr const char* kFirstSitePrefix = "jitcheck_first_site_";
constexpr const char* kFirstMarkPrefix = "jitcheck_first_mark_";
// Its variables all go into the first of these sections, and its functions into the second.
constexpr const char* kStateSection = "jitcheck_state";
constexpr const char* kTextSection = "jitcheck_text";
// Where the second starts and ends.
constexpr const char* kTextSymbol = "jitcheck_text_bounds";

// For such a file. It defines none of the symbols above.
std::vector<Site> instrument_unit(llvm::Module& module, const std::string& tag,
                                  const std::function<Watch(const llvm::Function&)>& watch_for);

}  // namespace jitcheck::host
