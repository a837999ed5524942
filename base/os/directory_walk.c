#include "base/os/directory_walk.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "base/string_pool.h"

#include <linux/magic.h>
#include <sys/vfs.h>

struct queue {
    string_list paths;
    size_t next_index;
};

struct walk {
    struct queue direct_queue, symlink_queue;
    struct string_pool visited_directories; // By real path, since some shares make up their inode numbers.
    struct arena arena;
};

// procfs and sysfs contain no inputs, and link to every other directory.
static bool is_kernel_directory(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 && (status.f_type == PROC_SUPER_MAGIC || status.f_type == SYSFS_MAGIC);
}

static void enter_directory(struct walk *walk, const char *directory, bool is_linked)
{
    SCOPED(memory) char *real_path = realpath(directory, nullptr);
    if (!real_path || is_kernel_directory(real_path) || !string_pool_add_new(&walk->visited_directories, real_path))
        return;
    SCOPED(array) string_list names = {};
    error_destroy(directory_list(directory, &walk->arena, &names));
    ARRAY_EACH(name, &names) {
        // A path may go through only 40 links, so they must not add up.
        SCOPED(memory) char *path = path_join(is_linked ? real_path : directory, *name);
        struct stat status;
        if (lstat(path, &status) == 0)
            ARRAY_PUSH(S_ISLNK(status.st_mode) ? &walk->symlink_queue.paths : &walk->direct_queue.paths,
                       arena_copy_string(&walk->arena, path));
    }
}

static const char *queue_pop(struct queue *queue)
{
    return queue->next_index < queue->paths.count ? queue->paths.items[queue->next_index++] : nullptr;
}

void directory_walk(const string_list *roots, file_visitor *visit, void *context)
{
    struct walk walk = {};
    ARRAY_EACH(root, roots)
        ARRAY_PUSH(&walk.direct_queue.paths, *root);
    for (;;) {
        bool is_linked = walk.direct_queue.next_index == walk.direct_queue.paths.count;
        const char *path = queue_pop(is_linked ? &walk.symlink_queue : &walk.direct_queue);
        if (!path)
            break;
        struct stat status = {};
        stat(path, &status);
        if (S_ISDIR(status.st_mode))
            enter_directory(&walk, path, is_linked);
        else if (S_ISREG(status.st_mode) && !visit(context, path))
            break;
    }
    free(walk.direct_queue.paths.items);
    free(walk.symlink_queue.paths.items);
    string_pool_release(&walk.visited_directories);
    arena_release(&walk.arena);
}
