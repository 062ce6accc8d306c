// A record's fields as bytes. One `fields(archive, record)` function serves both ways.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace jitcheck::journal {

static_assert(std::endian::native == std::endian::little);

// An enum, with what a value from a later version is read as.
template <class Enum>
struct Choice {
  Enum& value;
  Enum last, otherwise;
};

class Encoder {
 public:
  void operator()(auto&&... values) { (put(values), ...); }

  std::string bytes;

 private:
  void put_raw(auto number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void put_count(std::size_t count) { put_raw(static_cast<std::uint32_t>(count)); }

  void put(std::integral auto& number) { put_raw(static_cast<std::uint64_t>(number)); }
  void put(double& number) { put_raw(number); }
  void put(std::string& text) {
    put_count(text.size());
    bytes += text;
  }
  template <class Enum>
  void put(Choice<Enum>& choice) {
    put_raw(static_cast<std::uint64_t>(choice.value));
  }
  template <class Item>
  void put(std::vector<Item>& items) {
    put_count(items.size());
    for (Item& item : items) put(item);
  }
  template <class Item>
  void put(std::optional<Item>& item) {
    put_count(item ? 1 : 0);
    if (item) put(*item);
  }
  // A structure has a size of its own, so that it can grow too.
  template <class Structure>
    requires std::is_class_v<Structure>
  void put(Structure& structure) {
    Encoder inner;
    fields(inner, structure);
    put(inner.bytes);
  }
};

class Decoder {
 public:
  struct Malformed {};

  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  // Fields that an earlier version did not write keep their values.
  void operator()(auto&&... values) { ((rest_.empty() ? void() : get(values)), ...); }

 private:
  std::string_view take(std::size_t size) {
    if (size > rest_.size()) throw Malformed();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  template <class Number>
  Number take() {
    Number number;
    take(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
    return number;
  }

  template <std::integral Number>
  void get(Number& number) {
    number = static_cast<Number>(take<std::uint64_t>());
  }
  void get(double& number) { number = take<double>(); }
  void get(std::string& text) { text = take(take<std::uint32_t>()); }
  template <class Enum>
  void get(Choice<Enum>& choice) {
    const auto value = take<std::uint64_t>();
    choice.value = value <= static_cast<std::uint64_t>(choice.last) ? static_cast<Enum>(value)
                                                                    : choice.otherwise;
  }
  template <class Item>
  void get(std::vector<Item>& items) {
    for (auto left = take<std::uint32_t>(); left != 0; --left) get(items.emplace_back());
  }
  template <class Item>
  void get(std::optional<Item>& item) {
    for (auto left = take<std::uint32_t>(); left != 0; --left) get(item.emplace());
  }
  template <class Structure>
    requires std::is_class_v<Structure>
  void get(Structure& structure) {
    Decoder inner(take(take<std::uint32_t>()));
    fields(inner, structure);
  }

  std::string_view rest_;
};

}  // namespace jitcheck::journal
