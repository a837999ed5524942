// A program for the guide, which is slow although it uses little CPU time: one thread sleeps while it holds a lock
// that the other one needs.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { BACKUP_COUNT = 10, BACKUP_MICROSECONDS = 100000, PAUSE_MICROSECONDS = 20000, REQUEST_MICROSECONDS = 5000 };

static pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER;
static int balance, backups_done;

// The sleep stands for a slow disk.
static void write_backup(void)
{
    usleep(BACKUP_MICROSECONDS);
}

static void *back_up(void *unused)
{
    for (int i = 0; i < BACKUP_COUNT; i++) {
        pthread_mutex_lock(&accounts_lock);
        write_backup();
        backups_done++;
        pthread_mutex_unlock(&accounts_lock);
        usleep(PAUSE_MICROSECONDS);
    }
    return unused;
}

static void await_request(void)
{
    usleep(REQUEST_MICROSECONDS);
}

// Gives the number of backups so far.
static int deposit(int amount)
{
    pthread_mutex_lock(&accounts_lock);
    balance += amount;
    int backups = backups_done;
    pthread_mutex_unlock(&accounts_lock);
    return backups;
}

int main(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, back_up, NULL))
        return 1;
    do
        await_request();
    while (deposit(1) < BACKUP_COUNT);
    pthread_join(thread, NULL);
    printf("%d deposits\n", balance);
    return 0;
}
