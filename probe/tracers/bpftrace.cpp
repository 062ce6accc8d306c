
#include <algorithm>

#include "probe/tracers/tracers.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::probe {
namespace {

std::string string_literal(std::string_view text) {
  return '"' +
         replace_all(replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n") + '"';
}

class ClauseWriter {
 public:
  ClauseWriter(const Binary& binary, const Site& site) : binary_(binary), site_(site) {}

  [[nodiscard]] std::string clause(const std::vector<Fetch>& fetches) const {
    std::string format = site_.function->spot_at(site_.line), arguments;
    for (const Fetch& fetch : fetches) {
      if (fetch.lack) continue;
      format += std::format(" {}={}", replace_all(fetch.name, " ", ""), conversion(fetch));
      arguments += ", " + value(fetch);
    }
    return std::format("{} {{ printf({}{}); }}", point(), string_literal(format + "\n"), arguments);
  }

 private:
  [[nodiscard]] bool is_arm64() const {
    return binary_.architecture() == Binary::Architecture::arm64;
  }

  [[nodiscard]] std::string point() const {
    const Symbol& anchor = anchor_for(binary_, site_.address);
    const Word offset = site_.address - anchor.range.start;
    const std::string place = std::format("{}+{}", anchor.name, offset);
    if (binary_.kind() != Binary::Kind::program) return "kprobe:" + place;
    const std::string path = fs::absolute(binary_.path()).lexically_normal();
    const bool is_plain = std::ranges::all_of(path, [](char letter) {
      return is_word_letter(letter) || std::string_view("/-").contains(letter);
    });
    return std::format("uprobe:{}:{}", is_plain ? path : string_literal(path), place);
  }

  static const char* conversion(const Fetch& fetch) {
    if (fetch.is_string) return "%s";
    if (fetch.type.is_pointer() || fetch.type.is_float()) return "0x%llx";
    return fetch.type.is_signed() ? "%lld" : "%llu";
  }

  [[nodiscard]] std::string value(const Fetch& fetch) const {
    if (fetch.is_string) return std::format("str({})", spell(fetch.word));
    const char* sign = fetch.type.is_signed() ? "" : "u";
    const Formula& word = fetch.word;
    if (word.op == Formula::Op::constant && fetch.type.is_signed())
      return std::to_string(as_signed(fetch.value().number));
    if (fetch.is_part_of_word()) return std::format("({}int64)({})", sign, spell(fetch.value()));
    if (word.op == Formula::Op::load && word.number == fetch.size)
      return std::format("*({}int{} *)({})", sign, fetch.bits, spell(word.operands[0]));
    return std::format("({}int{})({})", sign, fetch.bits, spell(word));
  }

  [[nodiscard]] std::string spell(const Formula& formula) const {
    return print_formula(formula, [&](const Formula& part, const std::string& operand) {
      if (part.op == Formula::Op::address) return global(part.number);
      if (part.op == Formula::Op::load) {
        // Arithmetic on a narrower type would stay narrow.
        return std::format("{}*(uint{} *){}{}", part.number == 8 ? "(" : "(uint64)(",
                           part.number * 8, operand, ")");
      }
      std::string name = register_name(binary_, part.number);
      if (is_arm64() && name.starts_with('x')) name[0] = 'r';
      return std::format("reg({})", string_literal(name));
    });
  }

  // A program's code and data move together.
  [[nodiscard]] std::string global(Word address) const {
    if (binary_.kind() == Binary::Kind::program) {
      return std::format("reg(\"{}\") {} {}", is_arm64() ? "pc" : "ip",
                         address < site_.address ? '-' : '+',
                         std::abs(as_signed(address - site_.address)));
    }
    const Symbol& anchor = anchor_for(binary_, address);
    return std::format("kaddr({}) + {}", string_literal(anchor.name), address - anchor.range.start);
  }

  const Binary& binary_;
  const Site& site_;
};

}  // namespace

void write_bpftrace(const Binary& binary, const std::vector<Placement>& placements,
                    Answer& answer) {
  std::vector<std::string> clauses;
  for (const auto& [site, fetches] : placements) {
    clauses.push_back(ClauseWriter(binary, site).clause(fetches));
    answer.sites[clauses.size() - 1].definition = clauses.back();
  }
  const bool is_in_kernel = binary.kind() != Binary::Kind::program;
  // Without libbfd, bpftrace cannot tell that an offset starts an instruction.
  answer.script =
      std::format("{}bpftrace{} -e {}\n", is_in_kernel ? "BPFTRACE_VMLINUX=/nonexistent " : "",
                  is_in_kernel ? "" : " --unsafe", shell_word(join(clauses, " ")));
  if (!is_in_kernel) {
    answer.notes.emplace_back(
        "Debian 12's bpftrace refuses an offset into a program's function; --as kprobe gives a "
        "line for uprobe_events");
    return;
  }
  answer.notes.emplace_back(
      "BPFTRACE_VMLINUX names a missing file, as Debian's bpftrace refuses an offset whenever it "
      "finds a vmlinux");
  if (binary.architecture() == Binary::Architecture::arm64)
    answer.notes.emplace_back("on arm64, bpftrace's r0 to r30 are kprobe_events' %x0 to %x30");
}

}  // namespace jitcheck::probe
