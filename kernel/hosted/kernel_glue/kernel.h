// What the files of the kernel glue share.
#pragma once

#include "../glue.h"

extern struct jitcheck_loader glue_loader;
extern struct mutex text_mutex;
// Where the next map is to be allocated; 0 for anywhere.
extern unsigned long glue_map_address;
// And where this CPU is to have its values, if it is a per-CPU array.
extern unsigned long glue_per_cpu_values;

// What the descriptor was opened for.
void* glue_object_of(int descriptor);
// Forgets the functions of the last program.
void glue_start_load(void);

// Of a member of the struct_ops. Null for any other address.
const char* glue_name_of_stub(unsigned long address);
void glue_describe_operations(struct jitcheck_attachment_facts* facts);
