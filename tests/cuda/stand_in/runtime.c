// A stand-in for the CUDA runtime. Its memory is the host's and its kernels do nothing, so it
// computes no numbers. It counts what onnxruntime asks of it, and ctypes reads the counters.

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver_types.h"

long device_bytes, device_allocations, captures, replays;
long uploaded_bytes, downloaded_bytes;
long forbidden_in_capture;  // allocations, waits and copies to the host
long stale_replays;         // that would copy other bytes from the host than their capture did
long bad_launches;          // with a grid that a real device would refuse

enum { MOST_BLOCKS = 1 << 16, MAJOR = 8, WARP = 32, PROCESSORS = 108, BLOCK_THREADS = 1024 };
static const size_t MEMORY = 16UL << 30;

struct Block { char *start; size_t size; enum cudaMemoryType type; };
static struct Block blocks[MOST_BLOCKS];
static int block_count;
static bool capturing;

struct Upload { const void *source, *content; size_t size; struct Upload *next; };
static struct Upload *uploads;  // of the graph being captured, whose handle points at them

// Each process that loads CUDA leaves a file, which holds the GPUs that it was allowed to see.
__attribute__((constructor)) static void note_process(void) {
    char name[32], *visible = getenv("CUDA_VISIBLE_DEVICES");
    sprintf(name, "%d.gpus", getpid());
    FILE *file = fopen(name, "w");
    fputs(visible ? visible : "all", file);
    fclose(file);
}

static cudaError_t new_handle(void **handle) {
    *handle = malloc(1);
    return cudaSuccess;
}

static cudaError_t not_in_capture(void) {
    forbidden_in_capture += capturing;
    return cudaSuccess;
}

// Memory. Pages that are never touched cost nothing, so large requests can be counted.

static cudaError_t allocate(void **start, size_t size, enum cudaMemoryType type) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    *start = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, flags, -1, 0);
    blocks[block_count++] = (struct Block){*start, size, type};
    if (type == cudaMemoryTypeDevice) device_bytes += size, device_allocations++;
    return not_in_capture();
}

static struct Block *block_of(const char *address) {
    for (struct Block *block = blocks; block < blocks + block_count; block++)
        if (block->start <= address && address <= block->start + block->size) return block;
    return NULL;
}

cudaError_t cudaFree(void *start) {
    struct Block *block = block_of(start);
    if (block) {
        if (block->type == cudaMemoryTypeDevice) device_bytes -= block->size;
        munmap(block->start, block->size + 1);
        *block = blocks[--block_count];
    }
    return not_in_capture();
}

cudaError_t cudaFreeHost(void *start) { return cudaFree(start); }
cudaError_t cudaMalloc(void **start, size_t size) { return allocate(start, size, cudaMemoryTypeDevice); }
cudaError_t cudaMallocHost(void **start, size_t size) { return allocate(start, size, cudaMemoryTypeHost); }
cudaError_t cudaHostAlloc(void **start, size_t size, unsigned flags) { return cudaMallocHost(start, size); }

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *address) {
    struct Block *block = block_of(address);
    *attributes = (struct cudaPointerAttributes){block ? block->type : cudaMemoryTypeUnregistered};
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, void *stream) {
    if (kind == cudaMemcpyDeviceToDevice) return cudaSuccess;
    memmove(to, from, size);
    if (kind == cudaMemcpyDeviceToHost) return downloaded_bytes += size, not_in_capture();
    if (!block_of(from)) uploaded_bytes += size;  // a kernel's arguments come from pinned blocks
    if (capturing) {
        struct Upload *upload = malloc(sizeof *upload);
        *upload = (struct Upload){from, memcpy(malloc(size), from, size), size, uploads};
        uploads = upload;
    }
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
    not_in_capture();
    return cudaMemcpyAsync(to, from, size, kind, NULL);
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    *free = MEMORY - device_bytes, *total = MEMORY;
    return cudaSuccess;
}

// The device: one that looks like an A100.

cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int *device) { return *device = 0, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int *version) { return *version = 13000, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int *version) { return cudaDriverGetVersion(version); }
const char *cudaGetErrorName(cudaError_t error) { return "stand-in"; }
const char *cudaGetErrorString(cudaError_t error) { return "stand-in"; }

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    *properties = (struct cudaDeviceProp){
        .name = "stand-in",
        .major = MAJOR,
        .warpSize = WARP,
        .multiProcessorCount = PROCESSORS,
        .maxThreadsPerBlock = BLOCK_THREADS,
        .maxThreadsPerMultiProcessor = 2 * BLOCK_THREADS,
        .maxThreadsDim = {BLOCK_THREADS, BLOCK_THREADS, 64},
        .maxGridSize = {__INT_MAX__, 65535, 65535},
        .sharedMemPerBlock = 48 << 10,
        .totalGlobalMem = MEMORY,
    };
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    switch (attribute) {
        case cudaDevAttrComputeCapabilityMajor: *value = MAJOR; break;
        case cudaDevAttrComputeCapabilityMinor: *value = 0; break;
        case cudaDevAttrWarpSize: *value = WARP; break;
        case cudaDevAttrMultiProcessorCount: *value = PROCESSORS; break;
        case cudaDevAttrMaxGridDimX: *value = __INT_MAX__; break;
        default: *value = BLOCK_THREADS;
    }
    return cudaSuccess;
}

// Streams and graphs.

cudaError_t cudaStreamCreate(void **stream) { return new_handle(stream); }
cudaError_t cudaStreamCreateWithFlags(void **stream) { return new_handle(stream); }
cudaError_t cudaStreamCreateWithPriority(void **stream) { return new_handle(stream); }
cudaError_t cudaEventCreate(void **event) { return new_handle(event); }
cudaError_t cudaEventCreateWithFlags(void **event) { return new_handle(event); }
cudaError_t cudaStreamSynchronize(void *stream) { return not_in_capture(); }
cudaError_t cudaDeviceSynchronize(void) { return not_in_capture(); }

cudaError_t cudaStreamBeginCapture(void *stream) { return capturing = true, captures++, cudaSuccess; }
cudaError_t cudaStreamIsCapturing(void *stream, int *status) { return *status = capturing, cudaSuccess; }
cudaError_t cudaGraphInstantiate(void **executable, void *graph) { return *executable = graph, cudaSuccess; }

cudaError_t cudaStreamEndCapture(void *stream, struct Upload ***graph) {
    *graph = malloc(sizeof uploads);
    **graph = uploads;
    uploads = NULL, capturing = false;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(struct Upload **graph) {
    for (struct Upload *upload = *graph; upload; upload = upload->next)
        stale_replays += memcmp(upload->source, upload->content, upload->size) != 0;
    return replays++, cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(void *stream, void (*call)(void *), void *data) { return call(data), cudaSuccess; }

// Kernels.

static __thread dim3 next_grid, next_block;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block) { return next_grid = grid, next_block = block, 0; }

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream) {
    *grid = next_grid, *block = next_block, *shared = 0, *stream = NULL;
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(void *kernel, dim3 grid, dim3 block) {
    unsigned threads = block.x * block.y * block.z;
    bool empty = !grid.x || !grid.y || !grid.z || !threads;
    bad_launches += empty || grid.y > 65535 || grid.z > 65535 || threads > BLOCK_THREADS;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(void *kernel, dim3 grid, dim3 block) { return cudaLaunchKernel(kernel, grid, block); }
cudaError_t __cudaGetKernel(void **kernel, void *function) { return *kernel = function, cudaSuccess; }
void *__cudaRegisterFatBinary(void *binary) { return malloc(sizeof(void *)); }
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *count) { return *count = 2, cudaSuccess; }

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes) {
    *attributes = (struct cudaFuncAttributes){
        .ptxVersion = 10 * MAJOR, .binaryVersion = 10 * MAJOR, .maxThreadsPerBlock = BLOCK_THREADS};
    return cudaSuccess;
}
