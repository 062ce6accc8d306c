// The functions on strings that arm64 has in assembly, and those that format.
#include <linux/string.h>

#include "kernel.h"

size_t jitcheck_stub_strnlen(const char* text, size_t most) {
  size_t length = 0;
  while (length < most && text[length]) length++;
  return length;
}

size_t jitcheck_stub_strlen(const char* text) { return jitcheck_stub_strnlen(text, SIZE_MAX); }

int jitcheck_stub_strncmp(const unsigned char* one, const unsigned char* other, size_t most) {
  for (size_t at = 0; at < most; at++) {
    if (one[at] != other[at] || !one[at]) return one[at] - other[at];
  }
  return 0;
}

int jitcheck_stub_strcmp(const unsigned char* one, const unsigned char* other) {
  return jitcheck_stub_strncmp(one, other, SIZE_MAX);
}

int jitcheck_stub_memcmp(const unsigned char* one, const unsigned char* other, size_t size) {
  for (size_t at = 0; at < size; at++) {
    if (one[at] != other[at]) return one[at] - other[at];
  }
  return 0;
}

const char* jitcheck_stub_memchr(const char* bytes, int character, size_t size) {
  for (size_t at = 0; at < size; at++) {
    if (bytes[at] == (char)character) return bytes + at;
  }
  return NULL;
}

const char* jitcheck_stub_strchr(const char* text, int character) {
  return jitcheck_stub_memchr(text, character, jitcheck_stub_strlen(text) + 1);
}

const char* jitcheck_stub_strrchr(const char* text, int character) {
  const char* last = NULL;
  do {
    if (*text == (char)character) last = text;
  } while (*text++);
  return last;
}

// No allocation here ends at an unmapped page.
unsigned long jitcheck_stub_load_unaligned_zeropad(const void* bytes) {
  unsigned long word = 0;
  __builtin_memcpy(&word, bytes, sizeof(word));
  return word;
}

// A va_list here is the host's, so only the host can read one. It fits into the room for arm64's,
// and each call gets a copy of it, as on arm64.
int vsnprintf(char* buffer, size_t size, const char* format, va_list arguments) {
  return jitcheck_host_format(buffer, size, format, &arguments);
}

int vscnprintf(char* buffer, size_t size, const char* format, va_list arguments) {
  const size_t length = vsnprintf(buffer, size, format, arguments);
  return size == 0 ? 0 : (int)min(length, size - 1);
}

#define FORMATTER(name, with_list)                                 \
  int name(char* buffer, size_t size, const char* format, ...) {   \
    va_list arguments;                                             \
    va_start(arguments, format);                                   \
    const int length = with_list(buffer, size, format, arguments); \
    va_end(arguments);                                             \
    return length;                                                 \
  }

FORMATTER(snprintf, vsnprintf)
FORMATTER(scnprintf, vscnprintf)

int sprintf(char* buffer, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(buffer, INT_MAX, format, arguments);
  va_end(arguments);
  return length;
}

char* kvasprintf(gfp_t flags, const char* format, va_list arguments) {
  const size_t size = vsnprintf(NULL, 0, format, arguments) + 1;
  char* text = jitcheck_host_allocate(size, false);
  vsnprintf(text, size, format, arguments);
  return text;
}
