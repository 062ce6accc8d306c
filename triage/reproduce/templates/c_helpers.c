#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ADDRESS(pointer) ((__u64)(unsigned long)(pointer))

static char verifier_log[1 << 20];

static int bpf(int command, union bpf_attr *attr, const char *what)
{
	int result = syscall(SYS_bpf, command, attr, sizeof(*attr));

	if (result < 0) {
		perror(what);
		fputs(verifier_log, stderr);
		exit(2);
	}
	return result;
}

static union bpf_attr *fresh_attr(void)
{
	static union bpf_attr attr;

	return memset(&attr, 0, sizeof(attr));
}

static int make_map(int type, int value_size, int entries, __u64 arena_address)
{
	union bpf_attr *attr = fresh_attr();

	attr->map_type = type;
	attr->key_size = arena_address ? 0 : 4;
	attr->value_size = value_size;
	attr->max_entries = entries;
	attr->map_flags = arena_address ? BPF_F_MMAPABLE : 0;
	attr->map_extra = arena_address;
	return bpf(BPF_MAP_CREATE, attr, "making a map");
}

static void set(int map, __u32 key, const void *value)
{
	union bpf_attr *attr = fresh_attr();

	attr->map_fd = map;
	attr->key = ADDRESS(&key);
	attr->value = ADDRESS(value);
	bpf(BPF_MAP_UPDATE_ELEM, attr, "filling a map");
}

/* Until it is loaded, an instruction names a map by its index in maps[]. */
static int load(struct bpf_insn *code, int length, const int *maps,
		const struct bpf_func_info *functions, int count, int btf)
{
	union bpf_attr *attr = fresh_attr();
	int i;

	for (i = 0; i < length; i++) {
		if (code[i].code == (BPF_LD | BPF_IMM | BPF_DW) &&
		    (code[i].src_reg == BPF_PSEUDO_MAP_FD || code[i].src_reg == BPF_PSEUDO_MAP_VALUE))
			code[i].imm = maps[code[i].imm];
	}
	attr->prog_type = PROGRAM_TYPE;
	attr->prog_flags = PROGRAM_FLAGS;
	attr->insns = ADDRESS(code);
	attr->insn_cnt = length;
	attr->license = ADDRESS("GPL");
	attr->log_level = 4;
	attr->log_buf = ADDRESS(verifier_log);
	attr->log_size = sizeof(verifier_log);
	if (count) {
		attr->prog_btf_fd = btf;
		attr->func_info = ADDRESS(functions);
		attr->func_info_rec_size = sizeof(*functions);
		attr->func_info_cnt = count;
	}
	return bpf(BPF_PROG_LOAD, attr, "loading a program");
}

static int check(int program, __u32 expected)
{
	static const char packet[64];
	union bpf_attr *attr = fresh_attr();

	attr->test.prog_fd = program;
	attr->test.data_in = ADDRESS(packet);
	attr->test.data_size_in = sizeof(packet);
	bpf(BPF_PROG_TEST_RUN, attr, "running the program");
	printf("%s: the result is %#x, and should be %#x\n",
	       attr->test.retval == expected ? "PASS" : "FAIL", attr->test.retval, expected);
	return attr->test.retval != expected;
}
