// It drops a packet whose second word is above a signed limit.
struct xdp_md {
  unsigned int data, data_end;
};

__attribute__((section("xdp"), used)) int limit(struct xdp_md* context) {
  const long* words = (const long*)(long)context->data;
  if ((long)(words + 2) > (long)context->data_end) return 2;
  if (*(const short*)words != 0x0608) return 3;
  return words[1] > 1000 ? 1 : 4;
}
