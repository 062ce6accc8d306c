#include "oracle/compare/segment.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace jitcheck::oracle {
namespace {

struct Footprint {
  std::set<Word> read;
  std::map<Word, std::optional<Word>> written;  // no value: undefined

  void add(bool writes, Word address, unsigned size, std::optional<Word> value) {
    for (unsigned byte = 0; byte < size; ++byte) {
      if (writes) {
        written[address + byte] = value ? std::optional(field(*value, byte * 8, 8)) : std::nullopt;
      } else {
        read.insert(address + byte);
      }
    }
  }
};

bool writes(const bpf::Event& event) { return event.type == bpf::Event::Type::write; }
bool writes(const emulator::Event& event) { return event.type == emulator::Event::Type::write; }

}  // namespace

bool same_place(const bpf::Event& expected, const emulator::Event& actual, const FrameMap& frames) {
  return !actual.faults && !actual.is_skipped && expected.size == actual.size &&
         frames.resolve(expected.address) == actual.address &&
         (expected.type == bpf::Event::Type::atomic || writes(expected) == writes(actual));
}

bool same_effect(std::span<const bpf::Event> expected, const Accesses& actual, FrameMap& frames) {
  if (std::ranges::equal(
          expected, actual, [&](const bpf::Event& event, const emulator::Event* got) {
            return same_place(event, *got, frames) && frames.agrees(event.value, got->value);
          })) {
    return true;
  }
  Footprint expected_accesses;
  for (const bpf::Event& event : expected) {
    const auto address = frames.resolve(event.address);
    if (!address) return false;
    for (const emulator::Event* each : actual) {
      if (same_place(event, *each, frames)) frames.suggest(event.value, each->value);
    }
    if (event.value.is_defined() && !frames.resolve(event.value)) return false;
    expected_accesses.add(writes(event), *address, event.size, frames.resolve(event.value));
  }
  Footprint got;
  for (const emulator::Event* event : actual) {
    if (event->faults || event->is_skipped) return false;
    got.add(writes(*event), event->address, event->size, event->value);
  }
  return expected_accesses.read == got.read &&
         std::ranges::equal(
             expected_accesses.written, got.written, [](const auto& left, const auto& right) {
               return left.first == right.first && (!left.second || left.second == right.second);
             });
}

}  // namespace jitcheck::oracle
