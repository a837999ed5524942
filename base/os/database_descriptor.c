// SQLite opens files only by name. This read-only VFS takes a file descriptor number as the name.
// With the URI parameter verify_checksums, it verifies each page as SQLite reads it.
#include "base/os/database.h"

#include "base/os/file.h"
#include "base/os/page_checksums.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

// A file control that stores page_reader.corrupt_page_number in a uint64_t. SQLite reserves the opcodes below 100.
constexpr int FCNTL_GET_CORRUPT_PAGE = 0x61667470;

struct open_file {
    sqlite3_file base;
    bool verifies_checksums;
    struct page_reader pages;
};

static struct page_reader *get_page_reader(sqlite3_file *file)
{
    return &((struct open_file *)file)->pages;
}

static int get_descriptor(sqlite3_file *file)
{
    return get_page_reader(file)->fd;
}

static int close_file(sqlite3_file *file)
{
    close(get_descriptor(file));
    page_reader_release(get_page_reader(file));
    return SQLITE_OK;
}

static int read_file(sqlite3_file *file, void *buffer, int size, sqlite3_int64 offset)
{
    if (((struct open_file *)file)->verifies_checksums) {
        enum page_status status = page_reader_read(get_page_reader(file), buffer, (size_t)size, (uint64_t)offset);
        return status == PAGE_VALID ? SQLITE_OK : status == PAGE_CORRUPT ? SQLITE_IOERR_DATA : SQLITE_IOERR_READ;
    }
    size_t read_size = file_read_at(get_descriptor(file), buffer, (size_t)size, (uint64_t)offset);
    if (read_size == (size_t)size)
        return SQLITE_OK;
    memset((char *)buffer + read_size, 0, (size_t)size - read_size);
    return errno ? SQLITE_IOERR_READ : SQLITE_IOERR_SHORT_READ;
}

static int get_file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat status;
    if (fstat(get_descriptor(file), &status))
        return SQLITE_IOERR_FSTAT;
    *size = status.st_size;
    return SQLITE_OK;
}

static int change_lock(sqlite3_file *, int)
{
    return SQLITE_OK;
}

static int control_file(sqlite3_file *file, int opcode, void *argument)
{
    if (opcode != FCNTL_GET_CORRUPT_PAGE)
        return SQLITE_NOTFOUND;
    *(uint64_t *)argument = get_page_reader(file)->corrupt_page_number;
    return SQLITE_OK;
}

// SQLite neither writes to such a file, nor looks for its journal.
static int get_device_characteristics(sqlite3_file *)
{
    return SQLITE_IOCAP_IMMUTABLE;
}

static const sqlite3_io_methods methods = {.iVersion = 1,
                                           .xClose = close_file,
                                           .xRead = read_file,
                                           .xFileSize = get_file_size,
                                           .xLock = change_lock,
                                           .xUnlock = change_lock,
                                           .xFileControl = control_file,
                                           .xDeviceCharacteristics = get_device_characteristics};

static int open_file(sqlite3_vfs *file_vfs, const char *name, sqlite3_file *file, int flags, int *out_flags)
{
    sqlite3_vfs *base_vfs = file_vfs->pAppData;
    if (!(flags & SQLITE_OPEN_MAIN_DB)) // A large sort's temporary file.
        return base_vfs->xOpen(base_vfs, name, file, flags, out_flags);
    // Not F_DUPFD_CLOEXEC: the tests prove that no lock is needed by making every fcntl call fail.
    int fd = dup((int)strtol(name, nullptr, 10));
    if (fd >= 0)
        ioctl(fd, FIOCLEX);
    *(struct open_file *)file = (struct open_file){
        {fd < 0 ? nullptr : &methods}, sqlite3_uri_boolean(name, "verify_checksums", false), {.fd = fd}};
    if (out_flags)
        *out_flags = flags;
    return fd < 0 ? SQLITE_CANTOPEN : SQLITE_OK;
}

static int get_full_pathname(sqlite3_vfs *, const char *name, int size, char *out)
{
    sqlite3_snprintf(size, out, "%s", name);
    return SQLITE_OK;
}

static sqlite3_vfs vfs;

static void register_vfs(void)
{
    sqlite3_vfs *base_vfs = sqlite3_vfs_find("unix-none");
    vfs = *base_vfs;
    vfs.zName = "afterprof-descriptor";
    vfs.szOsFile = MAX(base_vfs->szOsFile, (int)sizeof(struct open_file));
    vfs.pAppData = base_vfs;
    vfs.xOpen = open_file;
    vfs.xFullPathname = get_full_pathname;
    sqlite3_vfs_register(&vfs, false);
}

int database_open_descriptor(int fd, bool verifies_checksums, sqlite3 **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    SCOPED(memory) char *uri = string_format("file:%d?immutable=1&verify_checksums=%d", fd, verifies_checksums);
    return sqlite3_open_v2(uri, out, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, vfs.zName);
}

uint64_t database_get_corrupt_page(sqlite3 *database)
{
    uint64_t page_number = 0;
    sqlite3_file_control(database, "main", FCNTL_GET_CORRUPT_PAGE, &page_number);
    return page_number;
}
