/* The amdxdna driver's ioctls, for one open device a process.
 *
 * A command really multiplies, as npu_designs.c has it. Data buffers have a device-side copy that
 * only SYNC_BO moves, so a forgotten sync gives a wrong answer.
 *
 * All processes share one table of contexts, which is the content of the device node. Each entry
 * lives for as long as its process holds a lock on it, so not even SIGKILL leaves one behind.
 * /lab/state/npu-interface may hold an older interface's minor number, such as 0.
 *
 * Every command aborts while /lab/state/npu-aborts exists. /lab/state/npu-fault may hold:
 *   wrong, timeout, hang   for every command
 *   wrong-whole-array      only for the ready-made kernels
 *   glitch                 a process's first command is wrong
 *   stale                  the first sync after each command misses a cache line */
#define _GNU_SOURCE
#include <drm/amdxdna_accel.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "npu_designs.h"

enum { MAX_BUFFERS = 1024, MAX_CONTEXTS = 16, ALIGNMENT = 32768 };
enum { PACKET_WORDS = 16, CACHE_LINE = 64, NPU1_GENERATION = 3, NPU2_GENERATION = 4 };
enum { STATE_COMPLETED = 4, STATE_ERROR = 5, STATE_ABORT = 6, STATE_TIMEOUT = 8, STATE_MASK = 15 };
static const uint64_t HEAP_ADDRESS = 0x4000000, SHARED_ADDRESS = 0x100000000;

struct buffer {
    uint32_t type;
    uint64_t size, file_offset, address;
    char *host, *device;
};

/* The arguments of every IRON design, as XRT lays them out. */
struct __attribute__((packed)) packet {
    uint32_t header, compute_units;
    uint64_t opcode, instructions;
    uint32_t instruction_bytes;
    uint64_t data[5];
};

/* A real instruction stream's header. In place of operations, the lab's streams name a design. */
struct program {
    uint8_t major, minor, generation, rows;
    uint8_t columns, memory_rows, padding[2];
    uint32_t operations, bytes;
    char design[8];
};

struct chip {
    char architecture[5];
    unsigned columns, firmware[4];
};

struct context {
    struct amdxdna_drm_hwctx_entry entry;
    uint64_t buffer_bytes;
};

static const char NODE[] = "/dev/accel/accel0";
static struct buffer buffers[MAX_BUFFERS];
static uint64_t file_size, heap_size, commands;
/* This process's own, each at its place in the table. Its `holder` is the descriptor with the lock. */
static struct context contexts[MAX_CONTEXTS];
static int holders[MAX_CONTEXTS];
static uint32_t last_context_id;
static bool has_stale_line;

static struct chip this_chip(void)
{
    char line[64];
    struct chip chip = {0};
    unsigned *version = chip.firmware;
    lab_state("npu", line, sizeof line);
    sscanf(line, "%4s %u %u.%u.%u.%u", chip.architecture, &chip.columns, version, version + 1, version + 2, version + 3);
    return chip;
}

static int interface_minor(void)
{
    char line[8];
    return lab_state("npu-interface", line, sizeof line) ? atoi(line) : 10;
}

static struct flock lock_on(int place)
{
    return (struct flock){.l_type = F_WRLCK, .l_start = place * sizeof *contexts, .l_len = sizeof *contexts};
}

static int publish(int place)
{
    contexts[place].buffer_bytes = file_size;
    return pwrite(holders[place], &contexts[place], sizeof *contexts, lock_on(place).l_start) < 0 ? errno : 0;
}

static int place_of(uint32_t context_id)
{
    for (int place = 0; context_id && place < MAX_CONTEXTS; place++)
        if (contexts[place].entry.context_id == context_id) return place;
    return -1;
}

static int create_context(struct amdxdna_drm_create_hwctx *request)
{
    int holder = open(NODE, O_RDWR | O_CLOEXEC);
    if (holder < 0) return errno;
    for (int place = 0; place < MAX_CONTEXTS; place++) {
        struct flock lock = lock_on(place);
        if (fcntl(holder, F_OFD_SETLK, &lock)) continue;
        holders[place] = holder;
        contexts[place].entry = (struct amdxdna_drm_hwctx_entry){
            .context_id = request->handle = ++last_context_id, .num_col = this_chip().columns,
            .pid = getpid(), .state = AMDXDNA_HWCTX_STATE_ACTIVE};
        return publish(place);
    }
    close(holder);
    return EBUSY;
}

static int destroy_context(struct amdxdna_drm_destroy_hwctx *request)
{
    int place = place_of(request->handle);
    if (place < 0) return EINVAL;
    contexts[place] = (struct context){0};
    return close(holders[place]) ? errno : 0;
}

/* Fills `living` with every process's contexts, and returns their number. */
static unsigned list_contexts(struct context *living)
{
    unsigned count = 0;
    int table = open(NODE, O_RDWR | O_CLOEXEC);
    for (int place = 0; table >= 0 && place < MAX_CONTEXTS; place++) {
        struct flock lock = lock_on(place);
        if (!fcntl(table, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK)
            count += pread(table, &living[count], sizeof *living, lock.l_start) == sizeof *living;
    }
    if (table >= 0) close(table);
    return count;
}

/* As in aie2_hwctx_status_cb, each entry is cut to the caller's size. */
static unsigned copy_contexts(uint64_t buffer, size_t size, unsigned room)
{
    struct context living[MAX_CONTEXTS];
    unsigned count = list_contexts(living), copied = 0;
    for (; copied < count && copied < room; copied++)
        memcpy((char *)buffer + copied * size, &living[copied].entry, size);
    return copied;
}

static int query_array(struct amdxdna_drm_get_array *request)
{
    if (!interface_minor() || request->pad || !request->num_element || !request->element_size) return EINVAL;
    if (request->param == DRM_AMDXDNA_HW_CONTEXT_ALL) {
        if (request->element_size > sizeof contexts->entry) request->element_size = sizeof contexts->entry;
        request->num_element = copy_contexts(request->buffer, request->element_size, request->num_element);
    } else if (request->param == DRM_AMDXDNA_BO_USAGE) {
        struct context living[MAX_CONTEXTS];
        struct amdxdna_drm_bo_usage *usage = (void *)request->buffer;
        for (unsigned count = list_contexts(living); count--;)
            if (living[count].entry.pid == usage->pid) usage->total_usage = living[count].buffer_bytes;
    } else {
        request->num_element = 0;
    }
    return 0;
}

static struct buffer *lookup(uint64_t handle)
{
    return handle < MAX_BUFFERS && buffers[handle].type ? &buffers[handle] : NULL;
}

/* What the device sees at an address, if one buffer of that type holds all the bytes. */
static void *device_memory(uint32_t type, uint64_t address, uint64_t bytes)
{
    for (struct buffer *b = buffers; b < buffers + MAX_BUFFERS; b++)
        if (b->type == type && address >= b->address && address + bytes <= b->address + b->size)
            return (b->device ? b->device : b->host) + (address - b->address);
    return NULL;
}

static int execute(const struct packet *packet)
{
    char fault[32];
    if (lab_state("npu-aborts", fault, sizeof fault)) return STATE_ABORT;
    lab_state("npu-fault", fault, sizeof fault);
    while (!strcmp(fault, "hang")) pause();
    if (!strcmp(fault, "timeout")) return STATE_TIMEOUT;

    const struct program *program = device_memory(AMDXDNA_BO_DEV_HEAP, packet->instructions, sizeof *program);
    if ((packet->header >> 12 & 0x7ff) != PACKET_WORDS || packet->opcode != 3) return STATE_ERROR;
    if (!program || program->minor != 1 || program->bytes != packet->instruction_bytes) return STATE_ERROR;

    /* On hardware, too, another chip's kernel completes and computes nothing. So does a real one here. */
    bool is_npu1 = !strcmp(this_chip().architecture, "npu1");
    const struct design *design = design_named(program->design);
    if (!design || program->generation != (is_npu1 ? NPU1_GENERATION : NPU2_GENERATION)) return STATE_COMPLETED;

    void *data[3];
    for (int i = 0; i < design->buffers; i++)
        if (!(data[i] = device_memory(AMDXDNA_BO_SHARE, packet->data[i], design->bytes[i]))) return STATE_ERROR;
    design->run(data, is_npu1);

    bool is_wrong = !strcmp(fault, "wrong") || (!strcmp(fault, "glitch") && !commands)
                    || (!strcmp(fault, "wrong-whole-array") && program->columns > 1);
    if (is_wrong) memset(data[design->buffers - 1], 0, CACHE_LINE);
    has_stale_line = !strcmp(fault, "stale");
    return STATE_COMPLETED;
}

static int submit(struct amdxdna_drm_exec_cmd *request)
{
    struct buffer *command = lookup(request->cmd_handles);
    if (!command || !command->host) return ENOENT;
    int place = place_of(request->hwctx);
    if (place < 0) return EINVAL;
    contexts[place].entry.command_submissions++;
    publish(place);
    struct packet *packet = (struct packet *)command->host;
    packet->header = (packet->header & ~STATE_MASK) | execute(packet);
    request->seq = commands++;
    contexts[place].entry.command_completions++;
    return publish(place);
}

static int create_buffer(int fd, struct amdxdna_drm_create_bo *request)
{
    uint32_t handle = 1;
    while (lookup(handle)) handle++;
    if (handle == MAX_BUFFERS) return ENOMEM;
    uint64_t room = (request->size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct buffer b = {.type = request->type, .size = request->size};

    if (b.type == AMDXDNA_BO_DEV) { /* a part of the heap, with no mapping of its own */
        b.file_offset = AMDXDNA_INVALID_ADDR;
        b.address = HEAP_ADDRESS + heap_size;
        heap_size += room;
    } else {
        b.file_offset = file_size;
        file_size += room;
        if (ftruncate(fd, file_size)) return errno;
        b.host = mmap(NULL, b.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, b.file_offset);
        if (b.host == MAP_FAILED) return errno;
        b.address = b.type == AMDXDNA_BO_DEV_HEAP ? HEAP_ADDRESS : SHARED_ADDRESS + b.file_offset;
        if (b.type == AMDXDNA_BO_SHARE) b.device = calloc(1, b.size);
    }
    buffers[request->handle = handle] = b;
    return 0;
}

static int close_buffer(struct drm_gem_close *request)
{
    struct buffer *b = lookup(request->handle);
    if (!b) return ENOENT;
    if (b->host) munmap(b->host, b->size);
    free(b->device);
    memset(b, 0, sizeof *b);
    return 0;
}

static int describe_buffer(struct amdxdna_drm_get_bo_info *request)
{
    struct buffer *b = lookup(request->handle);
    if (!b) return ENOENT;
    request->map_offset = b->file_offset;
    request->xdna_addr = b->address;
    return 0;
}

static int sync_buffer(struct amdxdna_drm_sync_bo *request)
{
    struct buffer *b = lookup(request->handle);
    if (!b) return ENOENT;
    if (request->offset + request->size > b->size) return EINVAL;
    if (!b->device) return 0;
    char *host = b->host + request->offset, *device = b->device + request->offset;
    if (request->direction == SYNC_DIRECT_TO_DEVICE) {
        memcpy(device, host, request->size);
    } else {
        size_t missed = has_stale_line && request->size > CACHE_LINE ? CACHE_LINE : 0;
        memcpy(host + missed, device + missed, request->size - missed);
        has_stale_line = false;
    }
    return 0;
}

/* In /run, so that it is shared by all processes and lost at a reboot, as the driver's is. */
static const char POWER_MODE_FILE[] = "/run/lab-npu-power-mode";

static int power_mode(void)
{
    FILE *file = fopen(POWER_MODE_FILE, "re");
    int mode = file ? fgetc(file) : POWER_MODE_DEFAULT;
    if (file) fclose(file);
    return mode;
}

static int set_state(struct amdxdna_drm_set_state *request)
{
    if (request->param != DRM_AMDXDNA_SET_POWER_MODE) return EOPNOTSUPP;
    FILE *file = fopen(POWER_MODE_FILE, "we");
    if (!file) return EACCES;
    fputc(((struct amdxdna_drm_set_power_mode *)request->buffer)->power_mode, file);
    return fclose(file) ? EIO : 0;
}

static int query(struct amdxdna_drm_get_info *request)
{
#define ANSWER(type, ...) do { \
        struct type answer = {__VA_ARGS__}; \
        if (request->buffer_size < sizeof answer) return EINVAL; \
        memcpy((void *)request->buffer, &answer, sizeof answer); \
        return 0; \
    } while (0)

    struct chip chip = this_chip();
    unsigned *version = chip.firmware;
    switch (request->param) {
    case DRM_AMDXDNA_QUERY_AIE_METADATA:
        ANSWER(amdxdna_drm_query_aie_metadata, .col_size = 504, .cols = chip.columns, .rows = 6, .version = {1, 1},
               .core = {.row_count = 4, .row_start = 2}, .mem = {.row_count = 1, .row_start = 1}, .shim = {.row_count = 1});
    case DRM_AMDXDNA_QUERY_AIE_VERSION:
        ANSWER(amdxdna_drm_query_aie_version, .major = 1, .minor = 1);
    case DRM_AMDXDNA_QUERY_FIRMWARE_VERSION:
        ANSWER(amdxdna_drm_query_firmware_version, version[0], version[1], version[2], version[3]);
    case DRM_AMDXDNA_GET_POWER_MODE:
        ANSWER(amdxdna_drm_get_power_mode, .power_mode = power_mode());
    case DRM_AMDXDNA_QUERY_HW_CONTEXTS: { /* as Linux 7.3 does, it writes back the bytes left over */
        size_t size = sizeof(struct amdxdna_drm_query_hwctx);
        request->buffer_size -= size * copy_contexts(request->buffer, size, request->buffer_size / size);
        return 0;
    }
    }
    return EOPNOTSUPP;
}

/* XRT maps buffers through the descriptor, so the node gives way to a file in memory. */
static void begin_session(int fd)
{
    int memory = memfd_create("lab-npu", 0);
    dup2(memory, fd);
    close(memory);
    memset(buffers, 0, sizeof buffers);
    file_size = heap_size = 0;
}

/* Without this setting XRT flushes caches itself and never sends SYNC_BO. */
__attribute__((constructor)) static void ask_for_sync_ioctls(void) { setenv("Debug.force_driver_sync", "true", 1); }

int npu_ioctl(int fd, unsigned number, void *argument)
{
    if (opened_from(fd, "/dev/accel/")) begin_session(fd);
    switch (number) {
    case _IOC_NR(DRM_IOCTL_VERSION):
        *(struct drm_version *)argument = (struct drm_version){.version_major = 0, .version_minor = interface_minor()};
        return 0;
    case _IOC_NR(DRM_IOCTL_GEM_CLOSE): return close_buffer(argument);
    case _IOC_NR(DRM_IOCTL_AMDXDNA_GET_INFO): return query(argument);
    case _IOC_NR(DRM_IOCTL_AMDXDNA_SET_STATE): return set_state(argument);
    case _IOC_NR(DRM_IOCTL_AMDXDNA_CREATE_BO): return create_buffer(fd, argument);
    case _IOC_NR(DRM_IOCTL_AMDXDNA_GET_BO_INFO): return describe_buffer(argument);
    case _IOC_NR(DRM_IOCTL_AMDXDNA_SYNC_BO): return sync_buffer(argument);
    case _IOC_NR(DRM_IOCTL_AMDXDNA_EXEC_CMD): return submit(argument);
    case _IOC_NR(DRM_IOCTL_AMDXDNA_GET_ARRAY): return query_array(argument);
    case _IOC_NR(DRM_IOCTL_AMDXDNA_CREATE_HWCTX): return create_context(argument);
    case _IOC_NR(DRM_IOCTL_AMDXDNA_DESTROY_HWCTX): return destroy_context(argument);
    case _IOC_NR(DRM_IOCTL_AMDXDNA_CONFIG_HWCTX): return 0;
    }
    return EOPNOTSUPP;
}
