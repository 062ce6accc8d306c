// Work that the kernel puts off, and the grace periods and counts that it waits for.
#include <linux/percpu-refcount.h>
#include <linux/workqueue.h>

#include "kernel.h"

struct jitcheck_deferred {
  void (*run)(void* argument);
  void* argument;
  unsigned int waits_for;
  struct jitcheck_deferred* next;
};

static struct jitcheck_deferred* all_deferred;

// Nothing looks at the queue that work is put on.
struct workqueue_struct *system_wq, *system_unbound_wq, *system_dfl_wq, *system_percpu_wq;

static bool defer(void* run, void* argument, unsigned int waits_for) {
  struct jitcheck_deferred** end = &all_deferred;
  for (; *end; end = &(*end)->next) {
    if ((*end)->argument == argument && (*end)->run == run) return false;  // it is pending
  }
  *end = jitcheck_host_allocate(sizeof(**end), true);
  **end = (struct jitcheck_deferred){run, argument, waits_for};
  return true;
}

void jitcheck_run_deferred(unsigned int ending) {
  for (struct jitcheck_deferred** place = &all_deferred; *place;) {
    const struct jitcheck_deferred due = **place;
    if (due.waits_for & ~ending) {
      place = &(*place)->next;
      continue;
    }
    jitcheck_host_free(*place);
    *place = due.next;
    due.run(due.argument);
  }
}

bool jitcheck_stub_queue_work(const void* queue, struct work_struct* work) {
  return defer(work->func, work, 0);
}
bool jitcheck_stub_schedule_work(struct work_struct* work) { return defer(work->func, work, 0); }

bool jitcheck_stub_queue_rcu_work(const void* queue, struct rcu_work* waiting) {
  return defer(waiting->work.func, &waiting->work, JITCHECK_RCU);
}

// A task that sleeps holds neither of the first two up.
void jitcheck_stub_call_rcu(void* head, void* run) { defer(run, head, JITCHECK_RCU); }
void jitcheck_stub_call_rcu_tasks(void* head, void* run) { defer(run, head, JITCHECK_RCU); }
void jitcheck_stub_call_rcu_tasks_trace(void* head, void* run) {
  defer(run, head, JITCHECK_RCU | JITCHECK_TRACE_RCU);
}

// Older trees pass the offset of the head in place of the object.
void jitcheck_stub_kvfree_call_rcu(char* head, char* object) {
  defer(jitcheck_host_free,
        (unsigned long)object < PAGE_SIZE ? head - (unsigned long)object : object, JITCHECK_RCU);
}

// With one CPU, one count will do.
int jitcheck_stub_percpu_ref_init(struct percpu_ref* reference, percpu_ref_func_t* release) {
  if (glue_is_due_to_fail()) return -ENOMEM;
  reference->data = jitcheck_host_allocate(sizeof(*reference->data), true);
  reference->data->count.counter = 1;
  reference->data->release = release;
  return 0;
}

void jitcheck_stub_percpu_ref_exit(struct percpu_ref* reference) {
  jitcheck_host_free(reference->data);
}

void jitcheck_stub_percpu_ref_get(struct percpu_ref* reference) {
  reference->data->count.counter++;
}

void jitcheck_stub_percpu_ref_put(struct percpu_ref* reference) {
  if (--reference->data->count.counter == 0) reference->data->release(reference);
}

void jitcheck_stub_percpu_ref_kill(struct percpu_ref* reference) {
  defer(jitcheck_stub_percpu_ref_put, reference, JITCHECK_RCU);
}
