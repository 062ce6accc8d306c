	skel->links.@PROGRAM@ = bpf_program__attach(skel->progs.@PROGRAM@);
	if (ASSERT_OK_PTR(skel->links.@PROGRAM@, "attach"))
		SEND(request);
