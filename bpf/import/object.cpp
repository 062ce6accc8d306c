// ELF objects from clang. libbpf relocates only as it loads, so that is done here.
#include <cstring>

#include "bpf/import/formats.hpp"
#include "bpf/import/object_maps.hpp"

namespace jitcheck::importers {
namespace {

constexpr Word kSlotSize = sizeof(bpf::Slot);
constexpr Word kRoomForExtern = 256;

struct CodePlace {
  std::size_t section = 0;
  Word offset = 0;
  auto operator<=>(const CodePlace&) const = default;
};

bool has_core_relocations(const ElfFile& elf) {
  const auto section = std::ranges::find(elf.sections, ".BTF.ext", &ElfFile::Section::name);
  std::array<std::uint32_t, 8> header{};  // its second word is its size, and its last their size
  if (section == elf.sections.end() || section->bytes.size() < sizeof header) return false;
  std::memcpy(header.data(), section->bytes.data(), sizeof header);
  return header[1] >= sizeof header && header[7] != 0;
}

// Makes the draft of one program, with all that it calls and the programs in its arrays.
class Relocator {
 public:
  Relocator(const ElfFile& elf, const std::map<std::size_t, ObjectMap>& maps)
      : elf_(elf), maps_(maps) {}

  Draft run(const ElfFile::Symbol& first) && {
    entries_ = {first};
    while (draft_.programs.size() < entries_.size())
      add_program(ElfFile::Symbol(entries_[draft_.programs.size()]));
    if (has_core_relocations(elf_))
      draft_.notes.emplace_back("CO-RE relocations keep the object's own offsets");
    return std::move(draft_);
  }

 private:
  void add_program(const ElfFile::Symbol& entry) {
    Draft::Code code{entry.name};
    starts_.clear();
    sources_.clear();
    slot_of({entry.section, entry.offset}, code);
    for (std::size_t at = 0; at < code.slots.size(); ++at) relocate(code, at);
    draft_.programs.push_back(std::move(code));
  }

  // Appends the function that holds that place, unless it is there.
  std::int64_t slot_of(CodePlace place, Draft::Code& code) {
    const ElfFile::Section& section = elf_.sections[place.section];
    if (!section.is_code || place.offset % kSlotSize != 0 ||
        !Range{0, section.bytes.size()}.holds(place.offset, kSlotSize))
      throw bpf::InvalidCase(0,
                             std::format("{} calls a place outside the object's code", code.name));
    Word start = 0, end = section.bytes.size();
    for (const ElfFile::Symbol& symbol : elf_.symbols) {
      if (!symbol.is_function || symbol.section != place.section || symbol.offset % kSlotSize != 0)
        continue;
      if (symbol.offset <= place.offset) start = std::max(start, symbol.offset);
      if (symbol.offset > place.offset) end = std::min(end, symbol.offset);
    }
    const auto [first, is_new] = starts_.try_emplace({place.section, start}, code.slots.size());
    for (Word offset = start; is_new && offset + kSlotSize <= end; offset += kSlotSize) {
      bpf::Slot slot;
      std::memcpy(&slot, &section.bytes[offset], kSlotSize);
      code.add(slot);
      sources_.push_back({place.section, offset});
    }
    return as_signed(first->second + ((place.offset - start) / kSlotSize));
  }

  void relocate(Draft::Code& code, std::size_t at) {
    bpf::Slot slot = code.slots[at];
    const CodePlace source = sources_[at];
    const auto& relocations = elf_.sections[source.section].relocations;
    const auto relocation = relocations.find(source.offset);
    const ElfFile::Symbol* symbol =
        relocation != relocations.end() ? &elf_.symbols[relocation->second] : nullptr;
    const auto distance_to = [&](CodePlace place) {
      return static_cast<std::int32_t>(slot_of(place, code) - as_signed(at) - 1);
    };
    if (slot.opcode == kCallOpcode && slot.src == bpf::kPseudoCall) {
      const CodePlace from =
          symbol != nullptr ? CodePlace{symbol->section, symbol->offset} : source;
      slot.imm =
          from.section == 0
              ? static_cast<std::int32_t>(relocation->second)
              : distance_to({from.section, from.offset + ((as_word(slot.imm) + 1) * kSlotSize)});
      if (from.section == 0) slot.src = kPseudoKfunc;
    } else if (slot.opcode == kLoadImm64Opcode && symbol != nullptr && at + 1 < code.slots.size()) {
      const Word offset = symbol->offset + as_word(slot.imm);
      if (elf_.sections[symbol->section].is_code) {
        slot.src = bpf::kPseudoFunction;
        slot.imm = distance_to({symbol->section, offset});
      } else {
        const auto [id, offset_in_map] = data_at(relocation->second, offset);
        slot.src = kPseudoMapValue;
        slot.imm = id;
        code.slots[at + 1].imm = static_cast<std::int32_t>(offset_in_map);
      }
    }
    code.slots[at] = slot;
  }

  // A map has the id of its symbol, and a section of data the negative of its own.
  std::pair<std::int32_t, Word> data_at(std::size_t index, Word offset) {
    const std::size_t section = elf_.symbols[index].section;
    for (const auto& [id, map] : maps_) {
      if (elf_.symbols[id].section != section || elf_.symbols[id].offset != offset) continue;
      add_map(static_cast<std::int32_t>(id), map);
      return {id, 0};
    }
    const auto id = -static_cast<std::int32_t>(section);
    if (section == 0) {
      draft_.maps[id].name = "externs";
      const Word ordinal = externs_.try_emplace(index, externs_.size()).first->second;
      draft_.maps[id].bytes.resize(
          std::min<Word>(externs_.size() * kRoomForExtern, bpf::kMaxRegionSize));
      return {id, ordinal * kRoomForExtern};
    }
    const ElfFile::Section& data = elf_.sections[section];
    const auto [map, is_new] = draft_.maps.try_emplace(id, Draft::Map{data.name});
    if (is_new) map->second.bytes.assign(data.bytes.begin(), data.bytes.end());
    map->second.bytes.resize(std::min<Word>(data.size, bpf::kMaxRegionSize));
    return {id, offset};
  }

  void add_map(std::int32_t id, const ObjectMap& map) {
    if (!draft_.maps.emplace(id, map.map).second) return;
    for (const auto& [slot, index] : map.programs) {
      const ElfFile::Symbol& program = elf_.symbols[index];
      const auto known = std::ranges::find(entries_, program.name, &ElfFile::Symbol::name);
      const std::size_t position = known - entries_.begin();
      if (position == bpf::kMaxPrograms)
        throw bpf::InvalidCase(0, std::format("its arrays hold over {} programs", position));
      if (known == entries_.end()) entries_.push_back(program);
      draft_.maps[id].programs->programs[slot] = position;
    }
  }

  const ElfFile& elf_;
  const std::map<std::size_t, ObjectMap>& maps_;
  Draft draft_;
  std::vector<ElfFile::Symbol> entries_;
  std::map<std::size_t, Word> externs_;
  // Of the program that is being made.
  std::map<CodePlace, std::size_t> starts_;
  std::vector<CodePlace> sources_;  // of each slot
};

// Functions in .text are subprograms, unless there is nothing else.
std::vector<ElfFile::Symbol> entries_in(const ElfFile& elf) {
  std::vector<ElfFile::Symbol> entries, in_text;
  for (std::size_t index = 0; index < elf.sections.size(); ++index) {
    const ElfFile::Section& section = elf.sections[index];
    if (!section.is_code || section.bytes.empty()) continue;
    std::map<Word, ElfFile::Symbol> functions{{0, {section.name, index}}};
    for (const ElfFile::Symbol& symbol : elf.symbols) {
      if (symbol.section == index && symbol.is_function && (symbol.is_global || symbol.offset == 0))
        functions[symbol.offset] = symbol;
    }
    for (const auto& [offset, function] : functions)
      (section.name == ".text" ? in_text : entries).push_back(function);
  }
  if (std::ranges::any_of(in_text, &ElfFile::Symbol::is_global))
    std::erase_if(in_text, [](const auto& each) { return !each.is_global; });
  return entries.empty() ? in_text : entries;
}

}  // namespace

std::optional<std::vector<Draft>> read_object(std::string_view bytes) {
  if (!bytes.starts_with("\177ELF")) return std::nullopt;
  const ElfFile elf(bytes);
  const auto maps = maps_in(bytes, elf);
  std::vector<Draft> drafts;
  for (const ElfFile::Symbol& entry : entries_in(elf))
    drafts.push_back(Relocator(elf, maps).run(entry));
  if (drafts.empty()) throw bpf::InvalidCase(0, "this object has no program");
  return drafts;
}

}  // namespace jitcheck::importers
