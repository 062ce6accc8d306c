
static long new_image(unsigned int length)
{
	static struct sock_filter code[BPF_MAXINSNS];
	struct sock_fprog_kern filter = { length, code };
	struct bpf_prog *prog;
	unsigned int i;

	for (i = 0; i < length; i++)
		code[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, 0x12345678);
	code[length - 1].code = BPF_RET | BPF_K;
	return bpf_prog_create(&prog, &filter) ? 0 : (long)prog->bpf_func;
}

/*
 * Uses up the addresses around today's images and arguments[0] bytes more, so that no branch
 * reaches the images that follow.
 */
static int move_away(void)
{
	long near = new_image(1);
	unsigned int i;

	for (i = 0; i < SZ_512M / SZ_2M; i++)
		get_vm_area(SZ_2M, VM_ALLOC);
	if (request.arguments[0])
		get_vm_area(request.arguments[0], VM_ALLOC);
	for (i = BPF_MAXINSNS; i; i /= 8) {
		while (abs(new_image(i) - near) < SZ_256M)
			cond_resched();
	}
	return 0;
}

static struct task_struct *racing;

/* A call stays in the log only if it differs from the one before it. */
static int racer(void *unused)
{
	u8 *bytes = (u8 *)reports.words;
	u64 last = 0;

	while (!kthread_should_stop()) {
		u64 start = reports.size;

		call_once();
		if (reports.size - start == start - last && !memcmp(bytes + last, bytes + start, start - last))
			reports.size = start;
		else
			last = start;
		cond_resched_tasks_rcu_qs();
	}
	return 0;
}

/* The process that changes the links keeps the first CPU, and the calls get the second. */
static int start_race(const char __user *buffer)
{
	int err = set_cpus_allowed_ptr(current, cpumask_of(0)) ?: take_request(buffer);

	if (err)
		return err;
	racing = kthread_run_on_cpu(racer, NULL, 1, "jitcheck/%u");
	msleep(20);
	return PTR_ERR_OR_ZERO(racing);
}

static int end_race(void)
{
	kthread_stop(racing);
	end_request();
	return 0;
}
