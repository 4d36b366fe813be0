/* Prints what Linux's own headers make of the numbers and structures that we parse, a line each.
 * A structure is printed in hexadecimal, with a value of its own in each field that we read. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <drm/amdxdna_accel.h>
#include <linux/nsfs.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
#include "kgd_pp_interface.h"

#define NUMBER(name) printf(#name " %llu\n", (unsigned long long)name)
#define FILLED(type, ...) do { \
        static const struct type value = {__VA_ARGS__}; \
        printf(#type " "); \
        for (size_t i = 0; i < sizeof value; i++) printf("%02x", ((const u8 *)&value)[i]); \
        puts(""); \
    } while (0)
#define SIZE(type) printf(#type " %zu\n", sizeof(struct type))
#define FIELD(type, field) printf(#type "." #field " %zu %zu\n", offsetof(struct type, field), sizeof((struct type *)0)->field)
#define CONTEXT .context_id = 1, .start_col = 2, .num_col = 3, .pid = -4, .command_submissions = 5ULL << 40, .command_completions = 6ULL << 40

int main(void)
{
    NUMBER(DRM_IOCTL_VERSION);
    NUMBER(DRM_IOCTL_AMDXDNA_GET_INFO);
    NUMBER(DRM_IOCTL_AMDXDNA_GET_ARRAY);
    NUMBER(DRM_AMDXDNA_QUERY_AIE_METADATA);
    NUMBER(DRM_AMDXDNA_QUERY_FIRMWARE_VERSION);
    NUMBER(DRM_AMDXDNA_GET_POWER_MODE);
    NUMBER(DRM_AMDXDNA_QUERY_SENSORS);
    NUMBER(DRM_AMDXDNA_QUERY_HW_CONTEXTS);
    NUMBER(DRM_AMDXDNA_HW_CONTEXT_ALL);
    NUMBER(DRM_AMDXDNA_BO_USAGE);
    NUMBER(AMDXDNA_SENSOR_TYPE_POWER);
    NUMBER(AMDXDNA_SENSOR_TYPE_COLUMN_UTILIZATION);
    NUMBER(PID_NS_INIT_INO);

    FILLED(drm_version, .version_major = 1, .version_minor = 2);
    FILLED(amdxdna_drm_get_info, .param = 1, .buffer_size = 2, .buffer = 3ULL << 40);
    FILLED(amdxdna_drm_get_array, .param = 1, .element_size = 2, .num_element = 3, .buffer = 4ULL << 40);
    FILLED(amdxdna_drm_query_hwctx, CONTEXT);
    FILLED(amdxdna_drm_hwctx_entry, CONTEXT);
    FILLED(amdxdna_drm_query_sensor, .input = 1 << 20, .unitm = -3, .type = 2);
    FILLED(amdxdna_drm_bo_usage, .pid = -1, .total_usage = 2ULL << 40);
    FILLED(amdxdna_drm_query_aie_metadata, .cols = 8, .rows = 6, .core.row_count = 4);
    FILLED(amdxdna_drm_query_firmware_version, .major = 1, .minor = 2, .patch = 3, .build = 4);
    FILLED(amdxdna_drm_get_power_mode, .power_mode = POWER_MODE_TURBO);
    FILLED(metrics_table_header, .structure_size = 264, .format_revision = 3, .content_revision = 1);
#include "gpu_metrics_fields.h" /* which the test writes from the parser's own table */
}
