// The process that calls bpf(2): its task, its privileges, its descriptors and its memory.
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/sched.h>
#include <linux/sched/user.h>

#include "kernel.h"

static struct user_struct user = {.__count = REFCOUNT_INIT(1)};
static struct cred credentials = {.user = &user};
// Files that are compiled with other hardening have a slightly longer task.
static struct {
  struct task_struct task;
  char spare[256];
} process = {.task = {.cred = &credentials, .real_cred = &credentials}};

void* jitcheck_stub_get_current(void) { return &process; }

#define CAPABILITY_CHECK(name) \
  bool jitcheck_stub_##name(int capability) { return (glue_loader.capabilities >> capability) & 1; }

CAPABILITY_CHECK(capable)
CAPABILITY_CHECK(ns_capable)
CAPABILITY_CHECK(ns_capable_noaudit)
CAPABILITY_CHECK(bpf_token_capable)

// A case has at most this many maps and programs, with a table of labels for some functions.
static struct file* files[1024];
static unsigned int file_count = 3;

struct file* jitcheck_stub_anon_inode_getfile(const char* name,
                                              const struct file_operations* operations,
                                              void* object) {
  struct file* file = jitcheck_host_allocate(sizeof(*file), true);
  file->f_op = operations;
  file->private_data = object;
  file->f_mode = FMODE_READ | FMODE_WRITE | FMODE_CAN_READ | FMODE_CAN_WRITE;
  return file;
}

int jitcheck_stub_get_unused_fd_flags(void) {
  return file_count == ARRAY_SIZE(files) ? -EMFILE : (int)file_count++;
}

void jitcheck_stub_fd_install(unsigned int descriptor, struct file* file) {
  files[descriptor] = file;
}

int jitcheck_stub_anon_inode_getfd(const char* name, const struct file_operations* operations,
                                   void* object) {
  const int descriptor = jitcheck_stub_get_unused_fd_flags();
  if (descriptor >= 0)
    files[descriptor] = jitcheck_stub_anon_inode_getfile(name, operations, object);
  return descriptor;
}

// No file has a second reference.
void jitcheck_stub_fput(struct file* file) {
  file->f_op->release(NULL, file);
  jitcheck_host_free(file);
}

void jitcheck_close(int descriptor) {
  struct file* file = files[descriptor];
  files[descriptor] = NULL;
  if (file) jitcheck_stub_fput(file);
}

void jitcheck_close_all(void) {
  for (int descriptor = (int)file_count; descriptor-- > 0;) jitcheck_close(descriptor);
  glue_start_load();
  if (text_mutex.owner.counter) jitcheck_host_fail("never releases text_mutex");
}

static unsigned long file_of(unsigned int descriptor) {
  return descriptor < file_count ? (unsigned long)files[descriptor] : 0;
}

// In older trees fdget() is an inline function, which makes a larger struct of this one word.
#ifdef fd_file
unsigned long jitcheck_stub_fdget(unsigned int descriptor) { return file_of(descriptor); }
#else
unsigned long jitcheck_stub___fdget(unsigned int descriptor) { return file_of(descriptor); }
#endif

void* glue_object_of(int descriptor) { return files[descriptor]->private_data; }

// No case looks a map or a program up by its id.
int jitcheck_stub_idr_alloc_cyclic(void) {
  static int last;
  return ++last;
}
void jitcheck_stub_idr_preload_end(void) {}
void jitcheck_stub_idr_remove(void) {}

// User space is the host's own memory.
#define COPIER(name)                                                   \
  long jitcheck_stub_##name(void* to, const void* from, size_t size) { \
    __builtin_memcpy(to, from, size);                                  \
    return 0;                                                          \
  }

COPIER(copy_from_user)
COPIER(copy_to_user)

void* jitcheck_stub___uaccess_mask_ptr(void* pointer) { return pointer; }

long jitcheck_stub_strncpy_from_user(char* to, const char* from, long size) {
  long length = 0;
  for (; length < size; length++) {
    to[length] = from[length];
    if (!to[length]) break;
  }
  return length;
}

int jitcheck_stub_check_zeroed_user(const char* from, size_t size) {
  return !memchr_inv(from, 0, size);
}

#define DUPLICATOR(name)                                                      \
  void* jitcheck_stub_##name(const void* from, size_t size) {                 \
    return __builtin_memcpy(jitcheck_host_allocate(size, false), from, size); \
  }

DUPLICATOR(memdup_user)
DUPLICATOR(vmemdup_user)
DUPLICATOR(kmemdup)
DUPLICATOR(kmemdup_noprof)

void* jitcheck_stub_kmemdup_array(const void* from, size_t count, size_t size) {
  return jitcheck_stub_kmemdup(from, count * size);
}
