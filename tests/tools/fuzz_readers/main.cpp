// A libFuzzer target for the readers that jitcheck has of its own. Bad input may give an
// InputError, and nothing else.
#include <sys/mman.h>
#include <unistd.h>

#include "bpf/case/parser.hpp"
#include "bpf/case/printer.hpp"
#include "bpf/import/import.hpp"
#include "reports/journal/history.hpp"
#include "solver/rule_files/rule_file.hpp"

namespace jitcheck {
namespace {

void read_journal(std::string_view content) {
  static const int descriptor = memfd_create("journal", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, content.data(), content.size(), 0) < 0)
    std::abort();
  journal::History().read(std::format("/proc/self/fd/{}", descriptor));
}

// A mutation spoils a record's checksum, so payloads are also read without one.
void read_record(std::string_view content) {
  const auto type = static_cast<std::uint8_t>(content[0]);
  if (auto record = journal::decode(type, content.substr(1)))
    journal::History().add(std::move(*record));
}

void require_round_trip(const bpf::Case& test_case) {
  const std::string text = print_case(test_case);
  try {
    if (print_case(bpf::parse_case(text)) != text) std::abort();
  } catch (const InputError&) {
    std::abort();
  }
}

void read_any(std::string_view content) {
  constexpr std::size_t kMostPrinted = 1000;
  if (content.starts_with("jitcheck journal")) return read_journal(content);
  if (!content.empty() && journal::is_known_type(static_cast<std::uint8_t>(content[0])))
    read_record(content);
  if (solver::is_rule_file(content)) return void(solver::parse_rule_file("a.rule", content));
  // libelf and libbpf read objects.
  if (content.starts_with("\177ELF")) return;
  const bpf::Case test_case =
      importers::is_case(content)
          ? bpf::parse_case(content)
          : importers::import(content, {.finds_inputs = false})[0].test_case;
  if (test_case.slot_count() < kMostPrinted) require_round_trip(test_case);
}

}  // namespace
}  // namespace jitcheck

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    jitcheck::read_any({reinterpret_cast<const char*>(data), size});
  } catch (const jitcheck::InputError&) {
    return 0;
  }
  return 0;
}
