
void serial_test_jitcheck(void)
{
	int file = open("bpf_test_jitcheck.ko", O_RDONLY), module, err;

	if (!ASSERT_GE(file, 0, "open module"))
		return;
	err = syscall(__NR_finit_module, file, "", 0);
	close(file);
	if (!ASSERT_OK(err, "load module"))
		return;

	module = open("/proc/jitcheck", O_RDWR);
	if (ASSERT_GE(module, 0, "open /proc/jitcheck")) {
		run(module);
		close(module);
	}

	/* The programs hold the module until they have been freed. */
	do {
		kern_sync_rcu();
	} while (syscall(__NR_delete_module, "bpf_test_jitcheck", 0) && errno == EAGAIN);
}
