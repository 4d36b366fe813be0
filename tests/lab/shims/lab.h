/* Shared by the shims, which a lab machine loads into every process through /etc/ld.so.preload.
 * The harness describes the simulated hardware in small files under /lab/state. */
#include <stdbool.h>
#include <stddef.h>

#define INTERNAL __attribute__((visibility("hidden")))

/* The first line of /lab/state/NAME. False if there is no such file. Leaves errno alone. */
INTERNAL bool lab_state(const char *name, char *line, size_t size);

/* Whether the path behind a descriptor starts with the prefix. Leaves errno alone. */
INTERNAL bool opened_from(int fd, const char *prefix);

/* Each returns 0 or an errno value. */
INTERNAL int npu_ioctl(int fd, unsigned number, void *argument);
INTERNAL int kfd_ioctl(unsigned number, void *argument);
