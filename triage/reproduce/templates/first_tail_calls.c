	if (tail_calls < @COUNT@) {
		tail_calls++;
		bpf_tail_call(skb, &programs, 1);
	}
