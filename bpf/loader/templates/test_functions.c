#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/btf_ids.h>
#include <linux/init.h>
@BYTE_ARRAY@
@DEFINITIONS@
#ifndef BTF_KFUNCS_START
#define BTF_KFUNCS_START BTF_SET8_START
#define BTF_KFUNCS_END BTF_SET8_END
#endif
BTF_KFUNCS_START(test_ids)
@KFUNC_IDS@BTF_KFUNCS_END(test_ids)

static const struct btf_kfunc_id_set test_set = {.set = &test_ids};

static int __init register_test_kfuncs(void) {
  return register_btf_kfunc_id_set(BPF_PROG_TYPE_SCHED_CLS, &test_set) ?:
         register_btf_kfunc_id_set(BPF_PROG_TYPE_XDP, &test_set) ?:
         register_btf_kfunc_id_set(BPF_PROG_TYPE_TRACING, &test_set);
}
late_initcall(register_test_kfuncs);
