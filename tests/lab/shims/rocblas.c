/* Stands in for both libamdhip64 and librocblas, on the CPU. It shows that the doctor's probe
 * passes its arguments as their headers declare them, and nothing about a GPU.
 * /lab/state/rocblas-fault may hold "wrong" or "crash". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NOT_TRANSPOSED = 111, INVALID = 1 };

int hipDeviceGetByPCIBusId(int *device, const char *address)
{
    *device = 7;
    return strcmp(address, "0000:c4:00.0") ? INVALID : 0;
}

int hipSetDevice(int device) { return device == 7 ? 0 : INVALID; }
int hipMalloc(void **pointer, size_t size) { return (*pointer = malloc(size)) ? 0 : INVALID; }
int hipMemcpy(void *to, const void *from, size_t size, int kind) { return memcpy(to, from, size) ? 0 : INVALID; }
int rocblas_create_handle(void **handle) { return hipMalloc(handle, 1); }

int rocblas_sgemm(void *handle, int trans_a, int trans_b, int m, int n, int k, const float *alpha,
                  const float *a, int lda, const float *b, int ldb, const float *beta, float *c, int ldc)
{
    if (!handle || trans_a != NOT_TRANSPOSED || trans_b != NOT_TRANSPOSED) return INVALID;
    for (int column = 0; column < n; column++)
        for (int row = 0; row < m; row++) {
            float sum = 0, *out = &c[column * ldc + row];
            for (int i = 0; i < k; i++) sum += a[i * lda + row] * b[column * ldb + i];
            *out = *alpha * sum + *beta * *out;
        }

    FILE *state = fopen("/lab/state/rocblas-fault", "re");
    int fault = state ? fgetc(state) : 0;
    if (fault == 'w') c[3] += 1;
    if (fault == 'c') {
        fputs("Memory access fault by GPU node-1 on address 0x7f00\n", stderr);
        abort();
    }
    return 0;
}
