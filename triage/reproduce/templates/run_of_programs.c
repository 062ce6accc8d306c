
static void run(int module)
{
	struct jitcheck *skel = jitcheck__open_and_load();
@DECLARATIONS@
	if (!ASSERT_OK_PTR(skel, "open_and_load"))
		return;
@STEPS@	CHECK_LOG(entries);
	jitcheck__destroy(skel);
}
