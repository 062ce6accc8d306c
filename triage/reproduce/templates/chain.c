
__u64 tail_calls;

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u32);
} programs SEC(".maps");

/* Only the limit of tail calls ends this. */
SEC("?tc")
int chain(struct __sk_buff *skb)
{
	__u64 seen[2] = { JITCHECK_LAST_TAIL_CALLED };

	tail_calls++;
	bpf_tail_call(skb, &programs, 0);
	seen[1] = tail_calls;
	jitcheck_report(seen, sizeof(seen));
	return request.result[0];
}
