
static ssize_t write_request(struct file *file, const char __user *buffer, size_t size, loff_t *at)
{
	u64 command;

	if (size != sizeof(request) || copy_from_user(&command, buffer, sizeof(command)))
		return -EINVAL;
	switch (command) {
	case JITCHECK_CALL:
		return call(buffer) ?: size;
	case JITCHECK_RESUME:
		return resume() ?: size;
@COMMANDS@	}
	return -EINVAL;
}

static ssize_t read_log(struct file *file, char __user *buffer, size_t size, loff_t *at)
{
	size = min_t(size_t, size, sizeof(reports.size) + reports.size);
	if (copy_to_user(buffer, &reports, size))
		return -EFAULT;
	reports.size = 0;
	return size;
}

static const struct proc_ops file_ops = {
	.proc_read = read_log,
	.proc_write = write_request,
};

#ifndef BTF_KFUNCS_START
#define BTF_KFUNCS_START BTF_SET8_START
#define BTF_KFUNCS_END BTF_SET8_END
#endif
BTF_KFUNCS_START(kfunc_ids)
BTF_ID_FLAGS(func, jitcheck_report)
@KFUNC_IDS@BTF_KFUNCS_END(kfunc_ids)

static const struct btf_kfunc_id_set kfunc_set = {
	.owner = THIS_MODULE,
	.set = &kfunc_ids,
};

static int __init jitcheck_init(void)
{
	int err = register_btf_kfunc_id_set(BPF_PROG_TYPE_SCHED_CLS, &kfunc_set) ?:
		  register_btf_kfunc_id_set(BPF_PROG_TYPE_XDP, &kfunc_set) ?:
		  register_btf_kfunc_id_set(BPF_PROG_TYPE_TRACING, &kfunc_set) ?:
		  register_btf_kfunc_id_set(BPF_PROG_TYPE_STRUCT_OPS, &kfunc_set);

@REGISTRATION@	return err ?: proc_create("jitcheck", 0600, NULL, &file_ops) ? 0 : -ENOMEM;
}

static void __exit jitcheck_exit(void)
{
	resume();
	remove_proc_entry("jitcheck", NULL);
}

late_initcall(jitcheck_init);
module_exit(jitcheck_exit);

MODULE_DESCRIPTION("Functions for BPF programs to call and to attach to");
MODULE_LICENSE("GPL");
