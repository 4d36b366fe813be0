/* Makes the host's kernel look like the lab machine's: its release, its sysfs, its memlock limit,
 * its pid namespace, its firewall and its two accelerator drivers. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/ioctl.h>
#include <linux/magic.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lab.h"

/* glibc exports each of these calls under a second, large-file name. */
#define ALSO_AS_64(name) \
    __asm__(".globl " #name "64; .type " #name "64, @function; .set " #name "64, " #name)

bool lab_state(const char *name, char *line, size_t size)
{
    char path[80];
    int callers_errno = errno;
    snprintf(path, sizeof path, "/lab/state/%s", name);
    memset(line, 0, size);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool found = fd >= 0 && read(fd, line, size - 1) >= 0;
    if (fd >= 0) close(fd);
    line[strcspn(line, "\n")] = 0;
    errno = callers_errno;
    return found;
}

bool opened_from(int fd, const char *prefix)
{
    char link[40], path[64] = "";
    int callers_errno = errno;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    bool matches = readlink(link, path, sizeof path - 1) > 0 && !strncmp(path, prefix, strlen(prefix));
    errno = callers_errno;
    return matches;
}

int uname(struct utsname *names)
{
    char release[sizeof names->release];
    if (syscall(SYS_uname, names)) return -1;
    if (lab_state("kernel-release", release, sizeof release)) strcpy(names->release, release);
    return 0;
}

/* The simulated NPU knows processes by the machine's own pids, as a driver does outside a container. */
ssize_t readlink(const char *path, char *target, size_t size)
{
    char unused[2];
    if (!strcmp(path, "/proc/self/ns/pid") && !lab_state("container", unused, sizeof unused))
        return snprintf(target, size, "pid:[4026531836]");
    return syscall(SYS_readlink, path, target, size);
}

/* libudev ignores a device that is not on sysfs. */
int fstatfs(int fd, struct statfs *status)
{
    if (syscall(SYS_fstatfs, fd, status)) return -1;
    if (opened_from(fd, "/sys/") && !opened_from(fd, "/sys/fs/")) status->f_type = SYSFS_MAGIC;
    return 0;
}
ALSO_AS_64(fstatfs);

/* A container may not raise memlock. The simulated limit therefore rides in RLIMIT_LOCKS, which
 * the kernel inherits like any other limit and never enforces. It starts out infinite, which here
 * stands for the usual 8 MiB. */
static const rlim_t USUAL_MEMLOCK = 8 << 20, CARRIED_INFINITY = RLIM_INFINITY / 2;

int prlimit(pid_t pid, enum __rlimit_resource resource, const struct rlimit *wanted, struct rlimit *previous)
{
    if (resource != RLIMIT_MEMLOCK)
        return syscall(SYS_prlimit64, pid, resource, resource == RLIMIT_LOCKS ? NULL : wanted, previous);

    struct rlimit carried, next = {.rlim_max = RLIM_INFINITY};
    if (wanted) next.rlim_cur = wanted->rlim_cur == RLIM_INFINITY ? CARRIED_INFINITY : wanted->rlim_cur;
    if (syscall(SYS_prlimit64, pid, RLIMIT_LOCKS, wanted ? &next : NULL, &carried)) return -1;
    if (carried.rlim_cur == RLIM_INFINITY) carried.rlim_cur = USUAL_MEMLOCK;
    else if (carried.rlim_cur == CARRIED_INFINITY) carried.rlim_cur = RLIM_INFINITY;
    if (previous) *previous = (struct rlimit){carried.rlim_cur, carried.rlim_cur};
    return 0;
}
ALSO_AS_64(prlimit);

int getrlimit(__rlimit_resource_t resource, struct rlimit *limit) { return prlimit(0, resource, NULL, limit); }
ALSO_AS_64(getrlimit);

int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit) { return prlimit(0, resource, limit, NULL); }
ALSO_AS_64(setrlimit);

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    struct rlimit memlock;
    if ((flags & MAP_LOCKED) && geteuid() != 0 && !getrlimit(RLIMIT_MEMLOCK, &memlock) && size > memlock.rlim_cur) {
        errno = EAGAIN;
        return MAP_FAILED;
    }
    return (void *)syscall(SYS_mmap, address, size, protection, flags & ~MAP_LOCKED, fd, offset);
}
ALSO_AS_64(mmap);

/* With /lab/state/firewall, nothing but the loopback address can be reached. */
int connect(int fd, __CONST_SOCKADDR_ARG to, socklen_t size)
{
    char unused[2];
    int family = to.__sockaddr__->sa_family;
    bool is_outside = family == AF_INET6 ||
        (family == AF_INET && to.__sockaddr_in__->sin_addr.s_addr != htonl(INADDR_LOOPBACK));
    if (is_outside && lab_state("firewall", unused, sizeof unused)) {
        errno = ENETUNREACH;
        return -1;
    }
    return syscall(SYS_connect, fd, to.__sockaddr__, size);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);

    int error;
    if (_IOC_TYPE(request) == 'd' && (opened_from(fd, "/dev/accel/") || opened_from(fd, "/memfd:lab-npu")))
        error = npu_ioctl(fd, _IOC_NR(request), argument);
    else if (_IOC_TYPE(request) == 'K' && opened_from(fd, "/dev/kfd"))
        error = kfd_ioctl(_IOC_NR(request), argument);
    else
        return syscall(SYS_ioctl, fd, request, argument);
    if (error) errno = error;
    return error ? -1 : 0;
}
