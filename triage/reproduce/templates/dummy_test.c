
#else

SEC("socket")
__description("jitcheck: the compiler lacks a feature of this test, dummy test")
__success
int dummy_test(void)
{
	return 0;
}

#endif
