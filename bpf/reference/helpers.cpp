#include "bpf/reference/helpers.hpp"

#include <algorithm>
#include <cerrno>

#include "bpf/case/environment.hpp"

namespace jitcheck::bpf {
namespace {

using Returns = Helper::Returns;

// Any other state marks an entry from before the run, which takes the first key that is not found.
constexpr Word kFreeSlot = 0, kUsedSlot = 1;
constexpr Word kOnlyIfAbsent = 1, kOnlyIfPresent = 2;

// A buffer takes at most this much of the stream, so that a long one does not use it all up.
constexpr std::size_t kLongestStride = 256;

std::vector<Value> bytes_of(Word word) {
  std::vector<Value> bytes;
  for (unsigned bit = 0; bit < 64; bit += 8) bytes.push_back(Value::number(field(word, bit, 8)));
  return bytes;
}

void put_bytes(HelperMemory::Spot spot, std::span<const Value> bytes, HelperEffect::Write& write) {
  for (const Value& byte : bytes) {
    spot.store->write(spot.offset++, 1, byte);
    write.bytes.push_back(static_cast<std::uint8_t>(byte.bits));
  }
}

}  // namespace

HelperEffect Helpers::call(const Helper& helper, const RegisterFile& registers) {
  registers_ = &registers;
  effect_ = {};
  const Word index = (registers[1].bits - kRegionArea.start) / kObjectSpacing;
  const bool is_on_map = helper.returns != Returns::stream && registers[1].is_number() &&
                         index < regions_.size() && registers[1].bits == region_address(index) &&
                         case_.regions[index].map;
  if (is_on_map) {
    map_ = index;
    shape_ = *case_.regions[index].map;
  }
  effect_.result = is_on_map ? use_map(helper.returns) : stream(helper);
  return std::move(effect_);
}

std::vector<Value> Helpers::read_argument(Register pointer, std::size_t size) {
  const auto [store, offset] = memory_.locate(pointer, (*registers_)[pointer], size);
  std::vector<Value> bytes(size);
  for (std::size_t index = 0; index < size; ++index) bytes[index] = store->read(offset + index, 1);
  return bytes;
}

void Helpers::write(std::size_t offset, std::span<const Value> bytes) {
  put_bytes({&regions_[map_], offset}, bytes,
            effect_.writes.emplace_back(HelperEffect::Write{0, region_address(map_) + offset}));
}

std::optional<std::size_t> Helpers::find_state(bool (*is_selected)(Word)) const {
  const Store& store = regions_[map_];
  for (std::size_t slot = 0; slot + shape_.slot_size() <= store.size();
       slot += shape_.slot_size()) {
    if (is_selected(store.read(slot, 8).bits)) return slot;
  }
  return std::nullopt;
}

std::optional<std::size_t> Helpers::find_slot(std::span<const Value> key) {
  const Store& store = regions_[map_];
  const std::size_t slots = store.size() / shape_.slot_size();
  if (!shape_.is_hash) {
    Word index = 0;
    for (std::size_t at = 0; at < std::min<std::size_t>(key.size(), 4); ++at)
      index |= key[at].bits << (at * 8);
    return index < shape_.entries && slots != 0 ? std::optional(index % slots * shape_.slot_size())
                                                : std::nullopt;
  }
  for (std::size_t slot = 0; slot < slots * shape_.slot_size(); slot += shape_.slot_size()) {
    std::size_t at = slot + 8;
    if (store.read(slot, 8).bits == kUsedSlot && std::ranges::all_of(key, [&](const Value& byte) {
          return store.read(at++, 1).bits == byte.bits;
        }))
      return slot;
  }
  const auto earlier = find_state([](Word state) { return state > kUsedSlot; });
  if (!earlier) effect_.missed_in = map_;
  if (earlier) write(*earlier, bytes_of(kUsedSlot));
  if (earlier) write(*earlier + 8, key);
  return earlier;
}

Word Helpers::use_map(Returns operation) {
  const auto key = read_argument(2, shape_.key_size);
  if (!std::ranges::all_of(key, &Value::is_number)) memory_.fail("the key is undefined");
  auto slot = find_slot(key);
  if (operation == Returns::lookup)
    return slot ? region_address(map_) + *slot + shape_.value_offset() : 0;
  if (operation == Returns::remove) {
    if (!shape_.is_hash || !slot) return as_word(shape_.is_hash ? -ENOENT : -EINVAL);
    write(*slot, bytes_of(kFreeSlot));
    return 0;
  }
  const Value flags = (*registers_)[4];
  if (!flags.is_number()) memory_.fail("the flags in r4 are undefined");
  if (slot && flags.bits % 4 == kOnlyIfAbsent) return as_word(-EEXIST);
  if (!slot && shape_.is_hash) {
    if (flags.bits % 4 == kOnlyIfPresent) return as_word(-ENOENT);
    slot = find_state([](Word state) { return state == kFreeSlot; });
    if (slot) write(*slot, bytes_of(kUsedSlot));
    if (slot) write(*slot + 8, key);
  }
  if (!slot) return as_word(-E2BIG);
  write(*slot + shape_.value_offset(), read_argument(3, shape_.value_size));
  return 0;
}

// The stream is a ring. With none, it gives zeros.
Word Helpers::stream(const Helper& helper) {
  const auto region = std::ranges::find(case_.regions, kStreamName, &Region::name);
  const Store* source = region != case_.regions.end() && !region->bytes.empty()
                            ? &regions_[region - case_.regions.begin()]
                            : nullptr;
  const auto byte_at = [&](std::size_t offset) {
    return source != nullptr
               ? zero_extend(source->read((streamed_ + offset) % source->size(), 1).bits, 8)
               : 0;
  };
  if (source != nullptr) effect_.streamed_from = streamed_ % source->size();
  Word result = 0, size = 0;
  for (std::size_t index = 0; index < sizeof result; ++index)
    result |= byte_at(index) << (index * 8);
  if (helper.buffer != 0) {
    if (!(*registers_)[helper.size].is_number()) memory_.fail("the buffer's size is undefined");
    size = zero_extend((*registers_)[helper.size].bits, 32);
  }
  if (size != 0) {
    const HelperMemory::Spot spot =
        memory_.locate(helper.buffer, (*registers_)[helper.buffer], size);
    std::vector<Value> bytes(size);
    for (std::size_t index = 0; index < size; ++index)
      bytes[index] = Value::number(byte_at(sizeof result + index));
    put_bytes(spot, bytes, effect_.writes.emplace_back(HelperEffect::Write{helper.buffer}));
  }
  streamed_ += sizeof result + std::min(round_up(size, 8), kLongestStride);
  return result;
}

}  // namespace jitcheck::bpf
