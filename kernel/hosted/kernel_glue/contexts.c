// Builds what the kernel would pass to a program in r1. bpf/context.cpp lists the fields.
#include <linux/netdevice.h>
#include <linux/skbuff.h>
#include <net/xdp.h>

#include "kernel.h"

struct jitcheck_buffer_context {
  struct sk_buff buffer;
  struct net_device device;
};

static void fill_buffer(struct jitcheck_buffer_context* context, const struct __sk_buff* fields,
                        u8* packet, unsigned long size) {
  struct sk_buff* buffer = __builtin_memset(&context->buffer, 0, sizeof(*buffer));
  buffer->dev = &context->device;
  buffer->dev->ifindex = (int)fields->ifindex;
  buffer->data = packet;
  buffer->len = fields->len;
  buffer->pkt_type = fields->pkt_type;
  buffer->mark = fields->mark;
  buffer->queue_mapping = fields->queue_mapping;
  buffer->protocol = fields->protocol;
  buffer->priority = fields->priority;
  buffer->skb_iif = (int)fields->ingress_ifindex;
  buffer->hash = fields->hash;
  __builtin_memcpy(bpf_skb_cb(buffer), fields->cb, sizeof(fields->cb));
  qdisc_skb_cb(buffer)->pkt_len = fields->wire_len;
  ((struct bpf_skb_data_end*)buffer->cb)->data_end = packet + size;
}

struct jitcheck_xdp_context {
  struct xdp_buff buffer;
  struct xdp_rxq_info queue;
  struct net_device device;
};

static void fill_xdp(struct jitcheck_xdp_context* context, const struct xdp_md* fields, u8* packet,
                     unsigned long size) {
  context->buffer =
      (struct xdp_buff){.data = packet, .data_end = packet + size, .rxq = &context->queue};
  context->queue =
      (struct xdp_rxq_info){.dev = &context->device, .queue_index = fields->rx_queue_index};
  context->device.ifindex = (int)fields->ingress_ifindex;
}

// As a trampoline lays it out, for a function of three arguments.
static void fill_call(u64* context, const u64* fields, unsigned long function) {
  const unsigned int count = 3;
  context[-2] = function;
  context[-1] = count;
  __builtin_memcpy(context, fields, (count + 1) * sizeof(*fields));
}

void jitcheck_fill_context(const void* attributes, const void* fields, void* context, void* packet,
                           unsigned long packet_size, unsigned long traced_function) {
  switch (((const union bpf_attr*)attributes)->prog_type) {
    case BPF_PROG_TYPE_XDP: fill_xdp(context, fields, packet, packet_size); break;
    case BPF_PROG_TYPE_TRACING: fill_call(context, fields, traced_function); break;
    default: fill_buffer(context, fields, packet, packet_size);
  }
}
