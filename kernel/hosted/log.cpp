#include "kernel/hosted/log.hpp"

#include <llvm/Support/Format.h>
#include <llvm/Support/raw_ostream.h>

#include <bit>
#include <cstdarg>
#include <span>

#include "kernel/hosted/address_map.hpp"
#include "support/format.hpp"
#include "support/text.hpp"

namespace jitcheck::host {
namespace {

std::string format_c_style(const std::string& conversion, auto value) {
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format(conversion.c_str(), value);
  return text;
}

template <class Item>
const Item* take_first(std::span<const Item>& items) {
  if (items.empty()) return nullptr;
  const Item* first = items.data();
  items = items.subspan(1);
  return first;
}

template <class Number>
std::string print_number(const Number* number, char conversion) {
  if (number == nullptr) return "?";
  const auto bits = static_cast<std::make_unsigned_t<Number>>(*number);
  if (conversion == 'x' || conversion == 'X') return std::format("{:x}", bits);
  return conversion == 'u' ? std::to_string(bits) : std::to_string(*number);
}

// Only a string in the library itself, such as __func__, has an address that the host can follow.
std::string print_pointer(const char* const* pointer, char conversion) {
  if (pointer == nullptr) return "?";
  const auto address = std::bit_cast<Word>(*pointer);
  if (conversion == 's' && as_signed(address) > 0) return *pointer;
  return "(pointer)";
}

}  // namespace

std::string format_log(std::string_view format, const jitcheck_log_arguments& arguments) {
  if (format.starts_with('\1')) format.remove_prefix(2);  // the log level
  std::span<const int> narrow = arguments.narrow;
  std::span<const long> wide = arguments.wide;
  std::span<const char* const> pointers = arguments.pointers;
  std::string text;
  for (std::size_t start = format.find('%'); start != std::string_view::npos;
       start = format.find('%')) {
    const std::size_t end = format.find_first_not_of("0123456789#+-.hlz", start + 1);
    if (end == std::string_view::npos) break;
    const char conversion = format[end];
    text += format.substr(0, start);
    if (conversion == '%') {
      text += '%';
    } else if (conversion == 's' || conversion == 'p') {
      text += print_pointer(take_first(pointers), conversion);
    } else if (format[end - 1] == 'l' || format[end - 1] == 'z') {
      text += print_number(take_first(wide), conversion);
    } else {
      text += print_number(take_first(narrow), conversion);
    }
    format.remove_prefix(end + 1);
  }
  return std::string(trim(text.append(format)));
}

// NOLINTBEGIN(clang-analyzer-valist.Uninitialized,clang-analyzer-security.VAList): the caller has
// started it
std::string format_list(const char* kernel_format, void* arguments,
                        const char* (*string_at)(Word)) {
  std::va_list& list = *static_cast<std::va_list*>(arguments);
  std::string_view format = string_at(std::bit_cast<Word>(kernel_format));
  std::string text;
  for (std::size_t start = format.find('%'); start != std::string_view::npos;
       start = format.find('%')) {
    const std::size_t end = format.find_first_not_of("0123456789#+-. *hlz", start + 1);
    if (end == std::string_view::npos) break;
    text += format.substr(0, start);
    std::string conversion;
    for (const char letter : format.substr(start, end + 1 - start))
      conversion += letter == '*' ? std::to_string(va_arg(list, int)) : std::string(1, letter);
    format.remove_prefix(end + 1);
    if (conversion.back() == '%') {
      text += '%';
    } else if (conversion.back() == 's') {
      const Word string = va_arg(list, Word);
      text += format_c_style(conversion, string != 0 ? string_at(string) : "(null)");
    } else if (conversion.back() == 'p') {
      va_arg(list, Word);
      text += "(pointer)";
    } else if (conversion.find_first_of("lz") != std::string::npos) {
      text += format_c_style(conversion, va_arg(list, long));
    } else {
      text += format_c_style(conversion, va_arg(list, int));
    }
  }
  return text.append(format);
}
// NOLINTEND(clang-analyzer-valist.Uninitialized,clang-analyzer-security.VAList)

}  // namespace jitcheck::host
