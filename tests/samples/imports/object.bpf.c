// Programs with maps, global data, subprograms, a callback, a tail call and a packet.
typedef unsigned int u32;
typedef unsigned long long u64;

#define IN(name) __attribute__((section(name), used))
#define NUMBER(name, value) int (*name)[value]

static u64* (*const kLookUp)(void* map, const u32* key) = (void*)1;
static long (*const kUpdate)(void* map, const u32* key, const u64* value, u64 flags) = (void*)2;
static long (*const kTailCall)(void* context, void* array, u32 index) = (void*)12;
static long (*const kLoadBytes)(void* context, u32 offset, void* to, u32 size) = (void*)26;
static long (*const kLoop)(u32 turns, void* callback, void* context, u64 flags) = (void*)181;

// NOLINTBEGIN(readability-identifier-naming): the kernel knows these by name
struct __sk_buff {
  u32 len, pkt_type, mark;
} __attribute__((preserve_access_index));

struct xdp_md {
  u32 data, data_end;
};
// NOLINTEND(readability-identifier-naming)

u32 bonus = 1000;

IN("socket") int finish(struct __sk_buff* context) { return (int)(7 / context->len); }

struct {
  NUMBER(type, 1);
  NUMBER(max_entries, 8);
  u32* key;
  u64* value;
} counts IN(".maps");

struct {
  NUMBER(type, 3);
  NUMBER(max_entries, 4);
  u32* key;
  int (*values[])(struct __sk_buff*);
} next IN(".maps") = {.values = {[2] = finish}};

static long add_turn(u32 turn, u64* sum) {
  *sum += turn;
  return 0;
}

static __attribute__((noinline)) u64 remember(u32 key) {
  u64 value = 39;
  kLoop(3, add_turn, &value, 0);
  kUpdate(&counts, &key, &value, 0);
  const u64* stored = kLookUp(&counts, &key);
  return stored ? *stored : 0;
}

IN("socket") int count(struct __sk_buff* context) {
  u32 word = 0;
  if (kLoadBytes(context, 0, &word, sizeof word) < 0) return 1;
  if (word == 0xdeadbeef) return (int)(bonus + remember(context->mark));
  if (kLookUp(&counts, &word)) return 2;
  kTailCall(context, &next, context->pkt_type);
  return 3;
}

IN("xdp") int filter(struct xdp_md* context) {
  const unsigned char* data = (void*)(u64)context->data;
  if (data + 24 > (unsigned char*)(u64)context->data_end) return 0;
  return (data[12] | (data[13] << 8)) == 0x0008 && data[23] == 17 ? (int)++bonus : 2;
}

char terms[] IN("license") = "GPL";
