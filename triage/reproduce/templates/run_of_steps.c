
static void run(int module)
{
	struct attachment links[@LINK_COUNT@] = {};
	struct jitcheck *skel = NULL;
	int i, target = 0;

@STEPS@out:
	for (i = 0; i < ARRAY_SIZE(links); i++)
		detach(&links[i]);
	jitcheck__destroy(skel);
}
