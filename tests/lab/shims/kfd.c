/* Enough of /dev/kfd and libdrm_amdgpu for the real ROCm runtime to list its agents.
 * No GPU code can run on it. */
#include <linux/kfd_ioctl.h>
#include <stdint.h>
#include <unistd.h>

#include "lab.h"

enum { GPU_ID = 4242 }; /* as in sysfs.py */

static void describe_apertures(struct kfd_ioctl_get_process_apertures_new_args *request)
{
    struct kfd_process_device_apertures *gpu = (void *)request->kfd_process_device_apertures_ptr;
    request->num_of_nodes = 1;
    if (!gpu) return;
    gpu->gpu_id = GPU_ID;
    gpu->gpuvm_base = 1ull << 24;
    gpu->gpuvm_limit = (1ull << 47) - 1;
    gpu->lds_base = 1ull << 48;
    gpu->lds_limit = gpu->lds_base + UINT32_MAX;
    gpu->scratch_base = 2ull << 48;
    gpu->scratch_limit = gpu->scratch_base + UINT32_MAX;
}

int kfd_ioctl(unsigned number, void *argument)
{
    static uint32_t allocations, events;
    struct kfd_ioctl_get_version_args *version = argument;
    struct kfd_ioctl_alloc_memory_of_gpu_args *allocation = argument;
    struct kfd_ioctl_create_event_args *event = argument;
    struct kfd_ioctl_wait_events_args *wait = argument;

    if (number == _IOC_NR(AMDKFD_IOC_GET_VERSION)) {
        version->major_version = 1;
        version->minor_version = 14;
    } else if (number == _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW)) {
        describe_apertures(argument);
    } else if (number == _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU)) {
        allocation->handle = ++allocations;
        allocation->mmap_offset = 0;
    } else if (number == _IOC_NR(AMDKFD_IOC_CREATE_EVENT)) {
        event->event_id = event->event_slot_index = ++events % KFD_SIGNAL_EVENT_LIMIT;
    } else if (number == _IOC_NR(AMDKFD_IOC_WAIT_EVENTS)) {
        usleep(1000);
        wait->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
    }
    return 0;
}

static int render_node = -1;

int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, void **device)
{
    render_node = dup(fd); /* the caller closes its own */
    *major = 3;
    *minor = 57;
    *device = &render_node;
    return 0;
}

int amdgpu_device_get_fd(void *device) { return render_node; }
int amdgpu_device_deinitialize(void *device) { return 0; }
int amdgpu_query_gpu_info(void *device, void *info) { return 0; }
int amdgpu_query_info(void *device, unsigned id, unsigned size, void *value) { return 0; }
const char *amdgpu_get_marketing_name(void *device) { return "Simulated Radeon"; }
