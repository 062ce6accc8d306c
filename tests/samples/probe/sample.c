// Each SHOW prints its line and the values that a probe on that line must find.
#include <stdio.h>

#define SHOW(...) \
  show(__LINE__, sizeof((long[]){__VA_ARGS__}) / sizeof(long), (long[]){__VA_ARGS__})
#define APART __attribute__((noinline))

enum colour { kRed = -1, kGreen = 2 };

struct flags {
  unsigned char tag;
  unsigned low : 3;
  int middle : 7;
  unsigned long wide : 37;
};

struct __attribute__((packed)) packed {
  char first : 5;
  unsigned straddles : 30;
};

struct node {
  short small;
  struct node* next;
  union {
    unsigned word;
    signed char bytes[4];
  };
  struct flags flags;
  int grid[2][3];
  const char* name;
};

struct pair {
  int left, right;
};

long total = -5;
static struct pair origin = {11, -12};

APART void show(int line, unsigned count, const long* values) {
  printf("%d", line);
  for (unsigned index = 0; index < count; index++) printf(" %ld", values[index]);
  puts("");
}

APART void touch(void* anything) { __asm__ volatile("" : : "r"(anything) : "memory"); }

static inline __attribute__((always_inline)) int scale(int value, int factor) {
  touch(&total);
  SHOW(value, factor);
  return value * factor;
}

APART int sizes(signed char tiny, unsigned short half, int whole, long big, enum colour colour) {
  touch(&total);
  SHOW(tiny, half, whole, big, colour);
  return scale(whole, 3) + scale(tiny, -7);
}

APART void members(struct node* node, struct packed* packed) {
  touch(node);
  SHOW(node->small, node->next->small, node->word, node->bytes[3], node->grid[1][2]);
  SHOW(node->flags.tag, node->flags.low, node->flags.middle, node->flags.wide, packed->straddles);
  SHOW(node[0].next[0].grid[0][1], (*node).name[1], *node->name, total, origin.right);
  touch(node);
  touch(packed);
}

APART int in_registers(struct pair pair) {
  SHOW(pair.left, pair.right);
  return pair.left;
}

APART int on_the_stack(int count) {
  struct node local = {.small = -3, .flags = {.low = 5, .middle = -9}};
  const int limit = -100;
  int sum = 0;
  touch(&local);
  for (int step = 0; step < count; step++) {
    int count = step * step;
    touch(&count);
    SHOW(step, count, sum, limit, local.small, local.flags.low, local.flags.middle);
    sum += count;
    touch(&local);
  }
  return sum;
}

APART int short_lived(int given) {
  int early = puts("0");
  SHOW(early);
  touch(&origin);
  return puts("0") + given;  // `early` is gone
}

int main(int count, char** words) {
  struct node last = {.small = 300, .grid = {{1, -2, 3}}};
  struct node first = {-2,  &last, {0xf1020304}, {200, 6, -33, 0x1234567890}, {{0}, {4, 5, -6}},
                       "ab"};
  struct packed packed = {3, 0x2345678a};
  touch(words);
  sizes(-count, 60000 + count, -70000 * count, -5000000000 * count, count > 0 ? kRed : kGreen);
  members(&first, &packed);
  in_registers((struct pair){count - 9, count + 9});
  on_the_stack(count + 2);
  short_lived(count);
  return 0;
}
