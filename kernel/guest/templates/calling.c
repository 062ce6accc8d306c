
static void call_once(void)
{
	u64 seen[4] = { JITCHECK_CALLING_FUNCTION };

	if (program) {
		rcu_read_lock();
		seen[1] = bpf_prog_run_pin_on_cpu(program, (void *)request.arguments[0]);
		rcu_read_unlock();
	} else {
		call_target(seen);
	}
	report(seen, ARRAY_SIZE(seen));
}

/* The call has a thread of its own, so that it can wait while links are changed. */
static int caller(void *unused)
{
	call_once();
	kthread_complete_and_exit(&stopped, 0);
}

static int take_request(const char __user *buffer)
{
	if (is_paused)
		return -EBUSY;
	if (copy_from_user(&request, buffer, sizeof(request)))
		return -EFAULT;
	if (request.program) {
		struct bpf_prog *given = bpf_prog_get_type(request.program, BPF_PROG_TYPE_SCHED_CLS);

		if (IS_ERR(given))
			return PTR_ERR(given);
		program = given;
	}
	return 0;
}

static void end_request(void)
{
	if (program && !is_paused)
		bpf_prog_put(xchg(&program, NULL));
}

static int call(const char __user *buffer)
{
	int err = take_request(buffer);

	if (!err)
		err = PTR_ERR_OR_ZERO(kthread_run(caller, NULL, "jitcheck"));
	if (!err)
		wait_for_completion(&stopped);
	end_request();
	return err;
}

static int resume(void)
{
	if (!is_paused)
		return 0;
	/* Whatever the kernel frees without waiting for this call is gone after this. */
	synchronize_rcu();
	rcu_barrier();
	msleep(1000);
	is_paused = false;
	complete(&resumed);
	wait_for_completion(&stopped);
	end_request();
	return 0;
}
