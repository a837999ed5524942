#include "base/os/parallel.h"

#include "base/memory.h"

#include <pthread.h>
#include <sched.h>

size_t parallel_get_default_job_count(void)
{
    cpu_set_t allowed_cpus;
    return sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) ? 1 : (size_t)CPU_COUNT(&allowed_cpus);
}

void parallel_run(void *(*work)(void *item), void *items, size_t count, size_t item_size)
{
    SCOPED(memory) pthread_t *threads = NEW_ARRAY(pthread_t, count);
    size_t started_count = 0;
    while (started_count + 1 < count &&
           !pthread_create(&threads[started_count], nullptr, work, (char *)items + started_count * item_size))
        started_count++;
    for (size_t i = started_count; i < count; i++)
        work((char *)items + i * item_size);
    for (size_t i = 0; i < started_count; i++)
        pthread_join(threads[i], nullptr);
}
