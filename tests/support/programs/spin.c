// Keeps a processor busy in a small tree of calls. Usage: spin [MILLISECONDS]
#include <stdlib.h>
#include <time.h>

#ifndef HOT
#define HOT hot
#endif

static volatile long sink;

static inline __attribute__((always_inline)) void inlined(void)
{
    for (int i = 0; i < 3000; i++)
        sink = sink + 3;
}

static __attribute__((noinline)) void HOT(void)
{
    for (int i = 0; i < 6000; i++)
        sink = sink + 1;
    inlined();
}

static __attribute__((noinline)) void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        HOT();
    sink = depth;
}

int main(int count, char **words)
{
    const long ticks = (count > 1 ? strtol(words[1], NULL, 10) : 300) * (CLOCKS_PER_SEC / 1000);
    while (clock() < ticks)
        for (int i = 0; i < 20; i++)
            descend(i % 3);
    return 0;
}
