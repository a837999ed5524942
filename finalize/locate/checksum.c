#include "finalize/locate/checksum.h"

#include "base/os/file.h"

#include <errno.h>
#include <md5.h>

bool compute_file_md5(const char *path, struct strbuf *hex)
{
    constexpr int READ_SIZE = 1 << 20;
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    if (fd < 0)
        return false;
    SCOPED(memory) uint8_t *buffer = NEW_ARRAY(uint8_t, READ_SIZE);
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5_CTX context;
    MD5Init(&context);
    for (size_t size = READ_SIZE; size == READ_SIZE;) {
        size = file_read(fd, buffer, READ_SIZE);
        if (size < READ_SIZE && errno)
            return false;
        MD5Update(&context, buffer, size);
    }
    MD5Final(digest, &context);
    strbuf_append_hex(hex, digest, sizeof digest);
    return true;
}
