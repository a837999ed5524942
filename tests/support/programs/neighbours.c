// Two threads, whose counters share a cache line. Each also touches pages of its own, which gives it page faults.
#include <pthread.h>

enum { PAGE_SIZE = 4096, PAGES = 64 };

struct {
    _Alignas(64) long of_thread[2];
} counters = {{1, 1}};
_Alignas(PAGE_SIZE) volatile char pages[2][PAGES][PAGE_SIZE];

static void *count(void *argument)
{
    long thread = argument != NULL;
    for (int page = 0; page < PAGES; page++)
        pages[thread][page][0] = (char)counters.of_thread[thread]++;
    return NULL;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, count, &other);
    count(NULL);
    return pthread_join(other, NULL);
}
