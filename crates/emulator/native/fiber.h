// Fibers: stacks that take turns on one host thread.
#pragma once

#include <cstddef>

#if defined(__x86_64__)

// swapcontext makes a system call for the signal mask, which is most of its cost. This saves only
// the registers that a call must keep.
extern "C" void emulator_switch(void** save, void* load);
asm(R"(
  .pushsection .text
  .type emulator_switch, @function
emulator_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

struct Fiber {
  // Makes the next switch to this fiber call `entry`, which must not return.
  void prepare(char* stack, size_t bytes, void (*entry)()) {
    // From the top: no return address, the entry, and room for the six registers.
    void** top = reinterpret_cast<void**>(stack + bytes);
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(entry);
    stack_pointer = top - 8;
  }

  void switch_to(Fiber& other) { emulator_switch(&stack_pointer, other.stack_pointer); }

  void* stack_pointer;
};

#else

#include <ucontext.h>

struct Fiber {
  void prepare(char* stack, size_t bytes, void (*entry)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = bytes;
    makecontext(&context, entry, 0);
  }

  void switch_to(Fiber& other) { swapcontext(&context, &other.context); }

  ucontext_t context;
};

#endif
