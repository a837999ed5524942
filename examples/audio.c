// A program for the guide, with two loops over the same array. The compiler vectorises the loop in amplify. It must
// not vectorise the one in add_up, since adding floating-point numbers in another order can change their sum.
#include <stdio.h>

#define NOT_INLINED __attribute__((noinline))

enum { SAMPLE_COUNT = 4096, ROUND_COUNT = 200000 };

static float samples[SAMPLE_COUNT];

NOT_INLINED static void amplify(float gain)
{
    for (int i = 0; i < SAMPLE_COUNT; i++)
        samples[i] *= gain;
}

NOT_INLINED static float add_up(void)
{
    float sum = 0;
    for (int i = 0; i < SAMPLE_COUNT; i++)
        sum += samples[i];
    return sum;
}

int main(void)
{
    double total = 0;
    for (int i = 0; i < SAMPLE_COUNT; i++)
        samples[i] = (float)(i % 16);
    for (int round = 0; round < ROUND_COUNT; round++) {
        amplify(round % 2 ? 0.5F : 2.0F);
        total += add_up();
    }
    printf("mean sum %.0f\n", total / (double)ROUND_COUNT);
    return 0;
}
