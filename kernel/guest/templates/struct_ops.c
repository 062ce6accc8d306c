
static struct jitcheck_operations *operations;

static int init_operations(struct btf *btf)
{
	return 0;
}

static int init_member(const struct btf_type *t, const struct btf_member *member,
		       void *kdata, const void *udata)
{
	return 0;
}

static int register_operations(void *kdata, struct bpf_link *link)
{
	operations = kdata;
	return 0;
}

static void unregister_operations(void *kdata, struct bpf_link *link)
{
	operations = NULL;
}

static const struct bpf_verifier_ops verifier_ops = {
	.get_func_proto = bpf_base_func_proto,
	.is_valid_access = bpf_tracing_btf_ctx_access,
};

static struct bpf_struct_ops struct_ops = {
	.verifier_ops = &verifier_ops,
	.init = init_operations,
	.init_member = init_member,
	.reg = (void *)register_operations,
	.unreg = (void *)unregister_operations,
	.cfi_stubs = &stubs,
	.name = "jitcheck_operations",
	.owner = THIS_MODULE,
};
