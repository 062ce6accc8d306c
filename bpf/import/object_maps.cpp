#include "bpf/import/object_maps.hpp"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "support/text.hpp"

namespace jitcheck::importers {
namespace {

// Each run fills every region, so a large map keeps only its start.
constexpr std::size_t kRoomForSlots = 8 << 10;

// As in the old section `maps`.
struct MapDefinition {
  std::uint32_t type = 0, key_size = 0, value_size = 0, entries = 0;
};

Draft::Map map_for(const std::string& name, const MapDefinition& defined) {
  if (defined.type == BPF_MAP_TYPE_PROG_ARRAY)
    return {.name = name, .programs = {{"", std::clamp(defined.entries, 1U, bpf::kMaxArraySize)}}};
  constexpr std::array kArrays{BPF_MAP_TYPE_ARRAY, BPF_MAP_TYPE_PERCPU_ARRAY};
  constexpr std::array kHashes{BPF_MAP_TYPE_HASH, BPF_MAP_TYPE_PERCPU_HASH, BPF_MAP_TYPE_LRU_HASH,
                               BPF_MAP_TYPE_LRU_PERCPU_HASH, BPF_MAP_TYPE_LPM_TRIE};
  // A loader often sets the number of entries.
  const bpf::MapShape shape{std::ranges::contains(kHashes, defined.type), defined.key_size,
                            defined.value_size, defined.entries != 0 ? defined.entries : 1024};
  const bool is_modelled = (shape.is_hash || std::ranges::contains(kArrays, defined.type)) &&
                           shape.value_size != 0 && shape.key_size <= bpf::kMaxStackDepth &&
                           shape.slot_size() <= bpf::kMaxRegionSize / 2;
  if (!is_modelled) return {name};
  const std::size_t slots = std::min<std::size_t>(
      shape.entries, std::max<std::size_t>(kRoomForSlots / shape.slot_size(), 2));
  return {name, shape, bpf::Bytes(slots * shape.slot_size())};
}

std::string libbpf_message;

int keep_libbpf_warning(libbpf_print_level level, const char* format, va_list arguments) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  if (level == LIBBPF_WARN) libbpf_message = trim(text.data());
  return 0;
}

// The initial programs follow the other fields of a definition.
std::optional<Word> offset_of_values(const btf* types, const std::string& map) {
  const auto id = btf__find_by_name_kind(types, map.c_str(), BTF_KIND_VAR);
  const btf_type* definition =
      id > 0 ? btf__type_by_id(types, btf__resolve_type(types, id)) : nullptr;
  for (int member = 0;
       definition != nullptr && btf_is_struct(definition) && member < btf_vlen(definition);
       ++member) {
    const char* name = btf__name_by_offset(types, btf_members(definition)[member].name_off);
    if (name != nullptr && std::string_view(name) == "values")
      return btf_member_bit_offset(definition, member) / 8;
  }
  return std::nullopt;
}

}  // namespace

std::map<std::size_t, ObjectMap> maps_in(std::string_view bytes, const ElfFile& elf) {
  // Opening an object loads nothing into the kernel.
  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object(nullptr, bpf_object__close);
  if (std::ranges::contains(elf.sections, ".maps", &ElfFile::Section::name)) {
    libbpf_message.clear();
    libbpf_set_print(keep_libbpf_warning);
    object.reset(bpf_object__open_mem(bytes.data(), bytes.size(), nullptr));
    if (!object)
      throw bpf::InvalidCase(0,
                             "libbpf cannot open this object: " +
                                 (libbpf_message.empty() ? std::strerror(errno) : libbpf_message));
  }
  std::map<std::size_t, ObjectMap> maps;
  for (std::size_t index = 0; index < elf.symbols.size(); ++index) {
    const ElfFile::Symbol& symbol = elf.symbols[index];
    const ElfFile::Section& section = elf.sections[symbol.section];
    MapDefinition defined;
    if (section.name == "maps" &&
        Range{0, section.bytes.size()}.holds(symbol.offset, sizeof defined)) {
      std::memcpy(&defined, &section.bytes[symbol.offset], sizeof defined);
      maps[index].map = map_for(symbol.name, defined);
    }
    const bpf_map* map = section.name == ".maps" && !symbol.name.empty()
                             ? bpf_object__find_map_by_name(object.get(), symbol.name.c_str())
                             : nullptr;
    if (map == nullptr) continue;
    ObjectMap& made =
        maps[index] = {map_for(symbol.name, {bpf_map__type(map), bpf_map__key_size(map),
                                             bpf_map__value_size(map), bpf_map__max_entries(map)})};
    const auto values = made.map.programs
                            ? offset_of_values(bpf_object__btf(object.get()), symbol.name)
                            : std::nullopt;
    for (const auto& [offset, program] : section.relocations) {
      const Word slot = (offset - symbol.offset - values.value_or(0)) / sizeof(Word);
      if (values && Range{symbol.offset, symbol.size}.holds(offset) &&
          slot < made.map.programs->size)
        made.programs[slot] = program;
    }
  }
  return maps;
}

}  // namespace jitcheck::importers
