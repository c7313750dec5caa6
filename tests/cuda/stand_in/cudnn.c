// A stand-in for cuDNN: it needs no workspace, and has one engine for every convolution.

#include <stdint.h>
#include <stdlib.h>

enum { INT64 = 3, DESCRIPTOR = 15, BEHAVIOUR_NOTE = 23 };             // cudnnBackendAttributeType_t
enum { HEURISTIC_MODE = 200, KNOB_CHOICES = 302, ENGINE_COUNT = 802 };  // cudnnBackendAttributeName_t
enum { EXECUTION_PLAN = 5 };                                            // cudnnBackendDescriptorType_t

long convolution_plans;

size_t cudnnGetVersion(void) { return 91400; }
const char *cudnnGetErrorString(int status) { return "stand-in"; }

int cudnnBackendCreateDescriptor(int type, void **descriptor) {
    convolution_plans += type == EXECUTION_PLAN;
    return *descriptor = malloc(1), 0;
}

int cudnnGetReductionIndicesSize(void *handle, void *reduction, void *a, void *c, size_t *size) {
    return *size = 0;
}

int cudnnGetReductionWorkspaceSize(void *handle, void *reduction, void *a, void *c, size_t *size) {
    return *size = 0;
}

int cudnnBackendGetAttribute(void *descriptor, int name, int type, int64_t room, int64_t *count, void *values) {
    int has_one = type == DESCRIPTOR || name == HEURISTIC_MODE || name == ENGINE_COUNT;
    if (count) *count = has_one && name != KNOB_CHOICES;
    if (values && type == BEHAVIOUR_NOTE) *(int *)values = 0;
    if (values && type == INT64 && room == 1) *(int64_t *)values = name == ENGINE_COUNT;
    return 0;
}
