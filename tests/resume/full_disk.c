/* Preloaded into a crawl and its workers, so that SQLite's and tantivy's writes can fail too.
 *
 * Each write, sync and rename under DISK_ROOT is named "operation path" and appended to DISK_LOG.
 * Those that match the pattern DISK_FAILS get ENOSPC, after the first DISK_SPARES of them.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fails_at(const char *operation, const char *path) {
    static int matches;
    const char *root = getenv("DISK_ROOT");
    char name[4200], line[4300];
    if (strncmp(path, root, strlen(root)) != 0) return 0;
    snprintf(name, sizeof name, "%s .%s", operation, path + strlen(root));
    int fails = fnmatch(getenv("DISK_FAILS"), name, 0) == 0 &&
                __sync_fetch_and_add(&matches, 1) >= atoi(getenv("DISK_SPARES"));
    int log = open(getenv("DISK_LOG"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    syscall(SYS_write, log, line, snprintf(line, sizeof line, "%s%s\n", fails ? "!" : "", name));
    close(log);
    errno = ENOSPC;
    return fails;
}

static int fails_on(const char *operation, int descriptor) {
    char link[40], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && fails_at(operation, path);
}

#define GUARD(type, name, parameters, arguments, fails) \
    type name parameters { return fails ? -1 : ((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments; }

GUARD(ssize_t, write, (int d, const void *b, size_t n), (d, b, n), fails_on("write", d))
GUARD(ssize_t, pwrite, (int d, const void *b, size_t n, off_t o), (d, b, n, o), fails_on("write", d))
GUARD(ssize_t, pwrite64, (int d, const void *b, size_t n, off64_t o), (d, b, n, o), fails_on("write", d))
GUARD(int, fsync, (int d), (d), fails_on("sync", d))
GUARD(int, fdatasync, (int d), (d), fails_on("sync", d))
GUARD(int, rename, (const char *a, const char *b), (a, b), fails_at("rename", b))
GUARD(int, renameat, (int c, const char *a, int d, const char *b), (c, a, d, b), fails_at("rename", b))
