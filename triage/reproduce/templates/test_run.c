	if (ASSERT_OK(bpf_prog_test_run_opts(bpf_program__fd(skel->progs.@PROGRAM@), &opts), "test_run"))
		ASSERT_EQ(opts.retval, @RESULT@, "result");
