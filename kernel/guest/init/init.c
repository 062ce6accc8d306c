// The guest's one process. It has no C library, and runs the steps in /script. What a step has to
// say is a line on the console: "@STEP BYTES", or "!STEP ERRNO" for a failed call, all in hex.
#include "steps.h"

#define CONSOLE 1
#define MOST_TEXT 16384

enum { kIoctl = 29, kOpenAt = 56, kClose = 57, kSeek = 62, kWrite = 64, kReboot = 142, kMap = 222 };

static long call(long number, const unsigned long arguments[6]) {
  register long x8 __asm__("x8") = number;
  register unsigned long x0 __asm__("x0") = arguments[0];
  register unsigned long x1 __asm__("x1") = arguments[1];
  register unsigned long x2 __asm__("x2") = arguments[2];
  register unsigned long x3 __asm__("x3") = arguments[3];
  register unsigned long x4 __asm__("x4") = arguments[4];
  register unsigned long x5 __asm__("x5") = arguments[5];
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return (long)x0;
}

#define CALL(number, ...) call(number, (const unsigned long[6]){__VA_ARGS__})

static char line[4096];
static unsigned long line_size;

static void put(char letter) {
  line[line_size++] = letter;
  if (letter != '\n' && line_size < sizeof line) return;
  CALL(kWrite, CONSOLE, (unsigned long)line, line_size);
  line_size = 0;
}

static void put_hex(unsigned long number, unsigned int digits) {
  while (digits-- > 0) put("0123456789abcdef"[(number >> (4 * digits)) & 15]);
}

static void print(char mark, unsigned long step, const void* bytes, unsigned long size) {
  const unsigned long drain = 0x5409;  // TCSBRK: a crash must not lose what came before it
  put(mark);
  put_hex(step, 8);
  put(' ');
  for (unsigned long at = 0; at < size; at++) put_hex(((const unsigned char*)bytes)[at], 2);
  put('\n');
  CALL(kIoctl, CONSOLE, drain, 1);
}

static void print_text(unsigned long step, char* text) {
  unsigned long size = 0;
  while (text[size] != 0) size++;
  const unsigned long skipped = size > MOST_TEXT ? size - MOST_TEXT : 0;
  print('@', step, text + skipped, size - skipped);
  text[0] = 0;
}

// Zero, or an errno.
static int run(const struct jitcheck_step* step, unsigned long number) {
  char* first = (char*)step->arguments[0];
  const unsigned long second = step->arguments[1];
  const unsigned long third = step->arguments[2];
  switch (step->action) {
    case JITCHECK_COPY:
      for (unsigned long at = 0; at < third; at++) first[at] = ((const char*)second)[at];
      return 0;
    case JITCHECK_START_JOB:
    case JITCHECK_PRINT:
      print('@', number, first, third != 0 ? *(unsigned int*)third : second);
      return 0;
    case JITCHECK_PRINT_TEXT: print_text(number, first); return 0;
    default: {
      const long result = call(step->action, step->arguments);
      return result < 0 ? (int)-result : 0;
    }
  }
}

void start(void) {
  const unsigned long read_and_write = 3, private_and_fixed = 0x12, from_end = 2;
  const unsigned long file = CALL(kOpenAt, 0, (unsigned long)"/script");
  CALL(kMap, JITCHECK_SCRIPT_ADDRESS, CALL(kSeek, file, 0, from_end), read_and_write,
       private_and_fixed, file);
  CALL(kClose, file);
  const struct jitcheck_script* script = (const void*)JITCHECK_SCRIPT_ADDRESS;
  int has_failed = 0;
  for (unsigned long number = 0; number < script->count; number++) {
    const struct jitcheck_step* step = (const struct jitcheck_step*)script->steps + number;
    if (step->action == JITCHECK_START_JOB) has_failed = 0;
    if (has_failed ? step->when == 0 : step->when == JITCHECK_ONLY_AFTER_FAILURE) continue;
    const int error = run(step, number);
    if (error != 0) print('!', number, &error, sizeof error);
    has_failed |= error;
  }
  CALL(kReboot, 0xfee1dead, 0x28121969, 0x4321fedc);  // power off
}
