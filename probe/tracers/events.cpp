// Lines for tracefs: kprobe_events, or uprobe_events for a program.
#include <algorithm>
#include <set>

#include "probe/tracers/tracers.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {
namespace {

constexpr std::size_t kLongestArgument = 63, kLongestArgumentName = 28, kLongestEventName = 48;

std::string plain_name(std::string_view text, std::size_t longest) {
  std::string name;
  for (const char letter : text) {
    if (is_name_letter(letter)) name += letter;
    if (!is_name_letter(letter) && !name.empty() && name.back() != '_') name += '_';
  }
  if (!is_name_letter(text.back()) && name.ends_with('_')) name.pop_back();
  if (name.size() > longest) name = "_" + name.substr(name.size() - longest + 1);
  return name.starts_with("common_") || name.starts_with("__probe_") ? "_" + name : name;
}

std::string unused_name(const std::string& requested, std::set<std::string>& used) {
  std::string name = requested;
  for (unsigned count = 1; !used.insert(name).second; ++count)
    name = std::format("{}_{}", requested, count);
  return name;
}

class EventWriter {
 public:
  EventWriter(const Binary& binary, Word address) : binary_(binary), address_(address) {}

  // Nothing if it needs arithmetic.
  [[nodiscard]] std::optional<std::string> argument(const Fetch& fetch) const {
    const bool is_constant = fetch.word.op == Formula::Op::constant && !fetch.is_string;
    const auto place =
        fetch.is_string ? memory_at(fetch.word) : operand(is_constant ? fetch.value() : fetch.word);
    if (!place) return std::nullopt;
    if (fetch.is_string) return *place + ":string";
    // What is read from memory is as wide as the type that follows.
    const bool is_narrower = fetch.word.op == Formula::Op::load && fetch.word.number < fetch.size;
    if (is_narrower && fetch.is_part_of_word()) return std::nullopt;
    if (is_narrower) return std::format("{}:u{}", *place, fetch.word.number * 8);
    if (fetch.is_part_of_word() && !is_constant)
      return std::format("{}:b{}@{}/{}", *place, fetch.bits, fetch.shift, fetch.size * 8);
    const bool is_hex = fetch.type.is_pointer() || fetch.type.is_float();
    return std::format("{}:{}{}", *place, is_hex ? 'x' : (fetch.type.is_signed() ? 's' : 'u'),
                       fetch.size * 8);
  }

  [[nodiscard]] std::string point() const {
    if (binary_.kind() == Binary::Kind::program) {
      const std::string path = fs::absolute(binary_.path()).lexically_normal();
      if (path.find_first_of(" \t\n#") != std::string::npos)
        throw InputError("{}: uprobe_events takes no path with a space or a #", path);
      return std::format("{}:{:#x}", path, file_offset());
    }
    const Symbol& anchor = anchor_for(binary_, address_);
    const std::string module = binary_.module_name();
    return std::format("{}{}{}+{}", module, module.empty() ? "" : ":", anchor.name,
                       address_ - anchor.range.start);
  }

 private:
  [[nodiscard]] Word file_offset() const {
    if (const auto offset = binary_.file_offset_of(address_)) return *offset;
    throw InputError("{}: it has only debug info; name the program itself", binary_.title());
  }

  [[nodiscard]] std::optional<std::string> operand(const Formula& formula) const {
    if (formula.op == Formula::Op::constant) return std::format("\\{}", as_signed(formula.number));
    if (formula.op == Formula::Op::load) return memory_at(formula.operands[0]);
    if (formula.op != Formula::Op::reg) return std::nullopt;
    return "%" + register_name(binary_, formula.number);
  }

  [[nodiscard]] std::optional<std::string> memory_at(const Formula& address) const {
    if (address.op == Formula::Op::constant) return std::format("@{:#x}", address.number);
    if (address.op == Formula::Op::address) return global_at(address.number);
    const bool has_offset = address.is_sum_with_constant();
    const Formula& base = has_offset ? address.operands[0] : address;
    const auto inner = operand(base);
    if (!inner || (base.op == Formula::Op::load && base.number != sizeof(Word)))
      return std::nullopt;
    return std::format("{:+}({})", has_offset ? as_signed(address.operands[1].number) : 0, *inner);
  }

  [[nodiscard]] std::string global_at(Word address) const {
    // The kernel adds this to where the file's start would be, if all were mapped as the probe is.
    if (binary_.kind() == Binary::Kind::program)
      return std::format("@+{:#x}", address - address_ + file_offset());
    const Symbol& anchor = anchor_for(binary_, address);
    return std::format("@{}+{}", anchor.name, address - anchor.range.start);
  }

  const Binary& binary_;
  Word address_;
};

}  // namespace

void restrict_to_events(const Binary& binary, Fetch& fetch) {
  if (fetch.lack) return;
  const auto first_code = std::ranges::find_if(binary.symbols(), &Symbol::is_function);
  const auto argument = EventWriter(binary, first_code->range.start).argument(fetch);
  if (!argument) fetch.lack = {"needs arithmetic, which only --as bpftrace can do,"};
  if (argument && argument->size() > kLongestArgument)
    fetch.lack = {"needs a longer argument than the kernel takes (try --as bpftrace)"};
}

void write_events(const Binary& binary, const std::vector<Placement>& placements, Answer& answer) {
  std::set<std::string> events, unsigned_fields;
  for (std::size_t index = 0; index < placements.size(); ++index) {
    const auto& [site, fetches] = placements[index];
    const EventWriter writer(binary, site.address);
    const std::string event =
        std::format("{}_L{}", plain_name(site.function->name, kLongestEventName),
                    site.line - site.function->line);
    std::string& line = answer.sites[index].definition;
    line = std::format("p:jitcheck/{} {}", unused_name(event, events), writer.point());
    std::set<std::string> names;
    for (const Fetch& fetch : fetches) {
      if (fetch.lack) continue;
      line +=
          std::format(" {}={}", unused_name(plain_name(fetch.name, kLongestArgumentName), names),
                      *writer.argument(fetch));
      if (fetch.is_part_of_word() && fetch.type.is_signed() &&
          fetch.word.op != Formula::Op::constant)
        unsigned_fields.insert(
            std::format("{} is a signed field of {} bits, which this shows "
                        "unsigned; --as bpftrace extends its sign",
                        fetch.name, fetch.bits));
    }
    answer.script += line + "\n";
  }
  answer.notes.append_range(unsigned_fields);
  if (binary.kind() == Binary::Kind::program) {
    std::vector<std::string> places(placements.size());
    std::ranges::transform(placements, places.begin(), [&](const Placement& each) {
      return name_of_address(binary, each.site.address);
    });
    answer.notes.push_back("for uprobe_events, which takes file offsets: " + listed(places, 16));
  }
}

}  // namespace jitcheck::probe
