#include "bpf/case/machine.hpp"

#include <algorithm>
#include <vector>

#include "bpf/case/environment.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::bpf {
namespace {

constexpr std::array kOptionNames{"bti", "pac", "kcfi", "scs"};
constexpr std::string_view kOptionsOfTheRun = "default";

// A member whose values count up from zero, each with a name.
template <auto Member, const std::string_view& Names>
constexpr Setting choice(const char* name) {
  return {name, Names.data(),  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
          [](const Machine& machine) {
            return std::string(trim(split(Names, ',')[static_cast<std::size_t>(machine.*Member)]));
          },
          [](Machine& machine, std::string_view text) {
            const auto names = split(Names, ',');
            const auto found = std::ranges::find(names, text, trim);
            if (found == names.end()) return false;
            machine.*Member =
                static_cast<std::remove_cvref_t<decltype(machine.*Member)>>(found - names.begin());
            return true;
          }};
}

template <auto Member>
constexpr Setting count(const char* name) {
  return {name, "a number below 2^31",
          [](const Machine& machine) { return std::to_string(machine.*Member); },
          [](Machine& machine, std::string_view text) {
            const auto number = parse_number(text);
            machine.*Member = static_cast<std::uint32_t>(number.value_or(0));
            return number && *number < (1U << 31);
          }};
}

template <auto Member, bool (*IsValid)(Word)>
constexpr Setting address(const char* name, const char* values) {
  return {name, values,
          [](const Machine& machine) { return std::format("{:#x}", machine.*Member); },
          [](Machine& machine, std::string_view text) {
            machine.*Member = parse_number(text).value_or(0);
            return IsValid(machine.*Member);
          }};
}

std::string get_options(const Machine& machine) {
  return machine.options ? print_options(*machine.options) : std::string(kOptionsOfTheRun);
}

bool set_options(Machine& machine, std::string_view text) {
  machine.options = parse_options(text);
  return machine.options || text == kOptionsOfTheRun;
}

constexpr std::string_view kRcpc = "none, lrcpc, lrcpc2";
constexpr std::string_view kWays = "both, direct, verifier";
constexpr std::string_view kProgramTypes = "none, socket_filter, sched_cls, xdp, fentry, fexit";
constexpr std::string_view kHeaps = "plain, 52-bit, tagged";
constexpr std::string_view kSwitch = "off, on";
constexpr std::string_view kExclusives = "reliable, flaky";
constexpr std::string_view kImages = "near, far";
constexpr std::string_view kAlignments = "ample, least";
constexpr std::string_view kLoaders = "privileged, unprivileged";
constexpr std::string_view kMitigations = "none, clearbhb, loop, hvc, smc";

}  // namespace

std::string print_options(const KernelOptions& options) {
  std::vector<std::string> names;
  for (std::size_t bit = 0; bit < kOptionNames.size(); ++bit) {
    if (options.has(1U << bit)) names.emplace_back(kOptionNames[bit]);
  }
  for (const auto& [name, is_on] : options.others)
    names.push_back(std::format("CONFIG_{}={}", name, is_on ? 'y' : 'n'));
  return names.empty() ? "none" : join(names, " ");
}

std::optional<KernelOptions> parse_options(std::string_view text) {
  constexpr std::string_view kPrefix = "config_";
  const std::string words = lower_case(replace_all(text, ",", " "));
  KernelOptions options(0);
  if (words == "none") return options;
  for (const std::string_view word : split_words(words)) {
    if (const auto* found = std::ranges::find(kOptionNames, word); found != kOptionNames.end()) {
      options.hardening |= 1U << (found - kOptionNames.begin());
      continue;
    }
    if (!word.starts_with(kPrefix) || !(word.ends_with("=y") || word.ends_with("=n")))
      return std::nullopt;
    // The name goes into a C header and a .config.
    const std::string name =
        upper_case(word.substr(kPrefix.size(), word.size() - kPrefix.size() - 2));
    if (identifiers_in(name) != std::vector<std::string_view>{name}) return std::nullopt;
    options.others[name] = word.back() == 'y';
  }
  return words.empty() ? std::nullopt : std::optional(options);
}

std::span<const Setting> machine_settings() {
  static constexpr std::array kSettings{
      choice<&Machine::lse, kSwitch>("lse"),
      choice<&Machine::flaky_exclusives, kExclusives>("exclusives"),
      choice<&Machine::sb, kSwitch>("sb"),
      choice<&Machine::vhe, kSwitch>("vhe"),
      choice<&Machine::rcpc, kRcpc>("rcpc"),
      choice<&Machine::other_capabilities, kSwitch>("other-capabilities"),
      choice<&Machine::far_images, kImages>("images"),
      choice<&Machine::least_alignment, kAlignments>("alignment"),
      choice<&Machine::heap, kHeaps>("heap"),
      choice<&Machine::blinding, kSwitch>("blinding"),
      choice<&Machine::unprivileged, kLoaders>("loader"),
      choice<&Machine::has_cap_bpf, kSwitch>("cap-bpf"),
      choice<&Machine::program_type, kProgramTypes>("program-type"),
      choice<&Machine::random_upper_halves, kSwitch>("random-upper-halves"),
      choice<&Machine::per_cpu_regions, kSwitch>("per-cpu-regions"),
      choice<&Machine::sparse_line_info, kSwitch>("sparse-line-info"),
      choice<&Machine::way, kWays>("way"),
      choice<&Machine::mitigation, kMitigations>("bhb"),
      Setting{"options",
              "default, none, or some of bti, pac, kcfi, scs, CONFIG_NAME=y and CONFIG_NAME=n",
              get_options, set_options},
      count<&Machine::failing_allocation>("failing-allocation"),
      count<&Machine::may_goto_turns>("may-goto-turns"),
      address<&Machine::kernel_arena, can_hold_kernel_arena>(
          "kernel-arena",
          "a multiple of 4096 from 0xffff800280010000 to 0xffff9ffeffff0000, or from "
          "0xffffb00000010000 to 0xfffffffe00000000"),
      address<&Machine::user_arena, can_hold_user_arena>(
          "user-arena", "a multiple of 4096 from 4096 to below 2^52"),
  };
  return kSettings;
}

}  // namespace jitcheck::bpf
