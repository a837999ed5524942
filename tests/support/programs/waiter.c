// Waits in three ways, and prints for each: the function, how often it waited, and for how many seconds in all.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline))

enum { ROUNDS = 8 };

static pthread_mutex_t budget = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held, is_free;
static int ends[2];

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

KEPT void compute(double length)
{
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + length; seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

KEPT void nap(void)
{
    usleep(10000);
}

KEPT void take_budget(void)
{
    pthread_mutex_lock(&budget);
    pthread_mutex_unlock(&budget);
}

KEPT void receive(void)
{
    char byte;
    if (read(ends[0], &byte, 1) != 1)
        _exit(1);
}

KEPT void send_byte(void)
{
    if (write(ends[1], "x", 1) != 1)
        _exit(1);
}

KEPT void *serve(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&budget);
        sem_post(&is_held);
        compute(0.03);
        pthread_mutex_unlock(&budget);
        compute(0.02);
        send_byte();
        sem_wait(&is_free);
    }
    return unused;
}

static double timed(void (*wait)(void))
{
    double start = seconds(CLOCK_MONOTONIC);
    wait();
    return seconds(CLOCK_MONOTONIC) - start;
}

int main(void)
{
    double naps = 0, locks = 0, reads = 0;
    pthread_t server;
    if (pipe(ends) || sem_init(&is_held, 0, 0) || sem_init(&is_free, 0, 0) ||
        pthread_create(&server, NULL, serve, NULL))
        return 1;
    for (int round = 0; round < ROUNDS; round++) {
        sem_wait(&is_held);
        locks += timed(take_budget);
        reads += timed(receive);
        naps += timed(nap);
        sem_post(&is_free);
    }
    pthread_join(server, NULL);
    printf("Function,Count,Seconds\nnap,%d,%f\ntake_budget,%d,%f\nreceive,%d,%f\n", ROUNDS, naps, ROUNDS, locks, ROUNDS,
           reads);
    return 0;
}
