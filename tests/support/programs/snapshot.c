// Writes what a sample would hold, from the bottom of a few calls: the program counter, the stack and frame pointers,
// the link register, and then the stack. With an argument, a signal's handler is among the calls.
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

static uint64_t registers[4];
static char stack[16384];
static const char *stack_end;
static volatile int sink;

static __attribute__((noinline)) void capture(void)
{
    uintptr_t pc, frame, link = 0;
    const char *sp;
#if defined(__aarch64__)
    __asm__ volatile("adr %0, .; mov %1, sp; mov %2, x29; mov %3, x30" : "=r"(pc), "=r"(sp), "=r"(frame), "=r"(link));
#elif defined(__x86_64__)
    __asm__ volatile("lea (%%rip), %0; mov %%rsp, %1; mov %%rbp, %2" : "=a"(pc), "=c"(sp), "=d"(frame));
#else
    __asm__ volatile("1: mov $1b, %0; mov %%esp, %1; mov %%ebp, %2" : "=a"(pc), "=c"(sp), "=d"(frame));
#endif
    memcpy(registers, (uint64_t[]){pc, (uintptr_t)sp, frame, link}, sizeof registers);
    for (size_t i = 0; i < sizeof stack && sp + i < stack_end; i++)
        stack[i] = ((const volatile char *)sp)[i];
}

static __attribute__((noinline)) void middle(int size)
{
    // A frame of varying size is found through the frame pointer.
    volatile char *block = __builtin_alloca((size_t)size);
    *block = 1;
    capture();
    sink = *block != 0;
}

static __attribute__((noinline)) void outer(int size)
{
    middle(size + 40);
    sink = size;
}

int main(int count, char **words)
{
    stack_end = (const char *)words;
    if (count > 1 && sigaction(SIGUSR1, &(struct sigaction){.sa_handler = outer}, NULL) == 0)
        kill(getpid(), SIGUSR1);
    else
        outer(count);
    return write(STDOUT_FILENO, registers, sizeof registers) < 0 || write(STDOUT_FILENO, stack, sizeof stack) < 0;
}
