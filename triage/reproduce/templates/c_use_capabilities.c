
static void use_capabilities(__u64 requested)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2];

	syscall(SYS_capget, &header, sets);
	sets[0].effective = sets[0].permitted & requested;
	sets[1].effective = sets[1].permitted & (requested >> 32);
	if (syscall(SYS_capset, &header, sets)) {
		perror("changing capabilities");
		exit(2);
	}
}
