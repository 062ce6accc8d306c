
/* Each link has an object of its own, so that its program is freed when it is detached. */
struct attachment {
	struct jitcheck *skel;
	struct bpf_link *link;
};

static bool attach(struct attachment *made, const char *name, __u64 cookie, int target)
{
	struct bpf_program *prog;

	made->skel = jitcheck__open();
	if (!ASSERT_OK_PTR(made->skel, "open"))
		return false;
	prog = bpf_object__find_program_by_name(made->skel->obj, name);
	bpf_program__set_autoload(prog, true);
@SET_TARGET@	if (!ASSERT_OK(jitcheck__load(made->skel), "load"))
		return false;
	made->link = @ATTACH@;
	return ASSERT_OK_PTR(made->link, name);
}

static void detach(struct attachment *made)
{
	bpf_link__destroy(made->link);
	jitcheck__destroy(made->skel);
	memset(made, 0, sizeof(*made));
}
