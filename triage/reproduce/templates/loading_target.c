	skel = jitcheck__open();
	if (!ASSERT_OK_PTR(skel, "open"))
		goto out;
	bpf_program__set_autoload(skel->progs.@PROGRAM@, true);
@PREPARE@	if (!ASSERT_OK(jitcheck__load(skel), "load"))
		goto out;
	target = bpf_program__fd(skel->progs.@PROGRAM@);
