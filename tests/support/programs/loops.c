// NOLINTBEGIN(clang-diagnostic-missing-prototypes): loops of known nesting, whose lines test_loops.c knows.
_Noreturn void abort(void);
void step(long);
__attribute__((cold)) void rare(long);
extern volatile long sink;

void nested(long rows, long columns)
{
    for (long row = 0; row < rows; row++) {
        for (long column = 0; column < columns; column++)
            step(row + column);
        step(row);
    }
    for (long left = sink; left; left = sink)
        step(left);
}

static inline __attribute__((always_inline)) void drain(void)
{
    while (sink > 3)
        step(3);
}

void holder(long count)
{
    for (long i = 0; i < count; i++) {
        step(i);
        drain();
    }
}

// clang-format off
#define CASE(n) case n: step(sink * (n + 2)); sink = n; break;
#define CASES CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10) default: step(-1);
void switches(const unsigned char *code)
{
    switch (*code) { CASES }
    while (*++code != 99)
        switch (*code) { CASES }
    switch (code[1]) { CASES }
}

void threaded(const unsigned char *code)
{
    static void *const labels[] = {&&add, &&negate, &&done};
    goto *labels[*code++];
    add: step(1); goto *labels[*code++]; negate: sink = -sink; goto *labels[*code++];
    done: step(0);
}
// clang-format on

void with_cold_part(long count)
{
    for (long i = 0; i < count; i++) {
        if (sink == i) {
            rare(i);
            sink = i * 7;
        }
        step(i);
    }
}

void two_entries(long count)
{
    if (sink)
        goto middle;
    while (--count > sink) {
        step(count);
    middle:
        step(-count);
    }
}

void add_up(float *restrict sums, const float *restrict terms, long count)
{
    for (long i = 0; i < count; i++)
        sums[i] += terms[i];
}

void no_loop(long value)
{
    if (__builtin_expect(value > 5, 0))
        step(5);
    if (value < 0)
        abort();
    step(value);
}
// NOLINTEND(clang-diagnostic-missing-prototypes)
