// A stand-in for the driver of a machine with two GPUs.

int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int *count) { return *count = 2, 0; }
