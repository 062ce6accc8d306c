// The programs of these dumps. Each was loaded into Debian's Linux 6.12.122 in QEMU, and dumped by
// bpftool 7.1. NAME.arm64 is what that kernel's JIT emitted, and NAME.log its verifier's log.
// It was compiled with -mcpu=v3, but for newer.*, which is tails() with -mcpu=v4.
#define IN(n) __attribute__((section(n), used))
#define N(name, v) int (*name)[v]
typedef unsigned u32;
typedef unsigned long long u64;
static u64* (*const look)(void*, const u32*) = (void*)1;
static long (*const tail)(void*, void*, u32) = (void*)12;
static u32 (*const rnd)(void) = (void*)7;
static u32 (*const cpu)(void) = (void*)8;
static long (*const load)(void*, u32, void*, u32) = (void*)26;
static long (*const loop)(u32, void*, void*, u64) = (void*)181;
struct __sk_buff {
  u32 len, pkt_type, mark;
};
struct {
  N(type, 1);
  N(max_entries, 8);
  u32* key;
  u64* value;
} hash IN(".maps");
struct {
  N(type, 2);
  N(max_entries, 8);
  u32* key;
  u64* value;
} array IN(".maps");
struct {
  N(type, 3);
  N(max_entries, 4);
  u32* key;
  u32* value;
} jumps IN(".maps");
u32 first = 1, second = 2;
static __attribute__((noinline)) u64 mix(u32 key, long long by) {
  u64* v = look(&hash, &key);
  if (!v) return 0x123456789abc;
  __sync_fetch_and_add(v, 1);
  return *v / by;
}
static long turn(u32 i, u64* sum) {
  *sum += i;
  return 0;
}
IN("socket") int calls(struct __sk_buff* c) {
  u64 sum = 0;
  loop(c->len & 3, turn, &sum, 0);
  return mix(c->mark, (int)rnd()) + sum + second;
}
IN("socket") int tails(struct __sk_buff* c) {
  struct {
    u32 k;
    char b[40];
  } s;
  if (load(c, 0, &s, sizeof s)) return -1;
  u64* v = look(&array, &s.k);
  if (v) *v = __builtin_bswap64(*v) % c->len;
  tail(c, &jumps, cpu());
  return (signed char)s.b[7] > -3 ? (u32)__sync_val_compare_and_swap(&first, 1, 5) : 0x8000;
}
char l[] IN("license") = "GPL";
