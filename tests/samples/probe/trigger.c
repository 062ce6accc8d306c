// For a guest: makes the kernel compile a BPF program and truncate a file.
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
  const struct bpf_insn code[] = {{BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, -24, -123456},
                                  {BPF_ALU64 | BPF_MOV},
                                  {BPF_JMP | BPF_EXIT}};
  union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                         .insn_cnt = sizeof code / sizeof *code,
                         .insns = (unsigned long)code,
                         .license = (unsigned long)"GPL"};
  return syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load) < 0 || creat("/file", 0600) < 0 ||
         truncate("/file", 4321) != 0 || open("/file", O_WRONLY | O_TRUNC) < 0;
}
