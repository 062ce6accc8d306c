// Observes where the JIT emits the code of each BPF instruction. The JIT's own offset table and its
// line info are under test, so the map from instructions to code must not come from them.
#pragma once

namespace llvm {
class Module;
}

namespace jitcheck::host {

// Finds each outermost call that passes a `struct bpf_insn *` and the JIT's context, which is a
// struct with a member `idx` and a `struct bpf_prog *`. After each, inserts a call of the glue's
// jitcheck_note_instruction() with that program, the instruction, and `idx` before and after.
// `module` must be unoptimized and have debug info.
void observe_emitter_calls(llvm::Module& module);

}  // namespace jitcheck::host
