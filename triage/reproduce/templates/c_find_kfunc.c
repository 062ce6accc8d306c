
/* The id of a function in the kernel's BTF. */
static int kfunc(const char *name)
{
	/* By kind: the words that follow a type, and those that follow for each of its members. */
	static const __u8 words[32] = { [1] = 1, [3] = 3, [14] = 1, [17] = 1 };
	static const __u8 member_words[32] = { [4] = 3, [5] = 3, [6] = 2, [13] = 2, [15] = 3, [19] = 3 };
	static __u32 file[16 << 20];
	const struct btf_header *header = (void *)file;
	FILE *stream = fopen("/sys/kernel/btf/vmlinux", "r");
	const char *types;
	__u32 at = 0;
	int id;

	if (!stream || !fread(file, 1, sizeof(file), stream) || fclose(stream)) {
		perror("reading the kernel's BTF");
		exit(2);
	}
	types = (char *)file + header->hdr_len + header->type_off;
	for (id = 1; at < header->type_len; id++) {
		const struct btf_type *type = (void *)(types + at);
		int kind = BTF_INFO_KIND(type->info);

		if (kind == BTF_KIND_FUNC &&
		    !strcmp((char *)file + header->hdr_len + header->str_off + type->name_off, name))
			return id;
		at += sizeof(*type) + 4 * (words[kind] + member_words[kind] * BTF_INFO_VLEN(type->info));
	}
	fprintf(stderr, "the kernel has no %s\n", name);
	exit(2);
}
