// As much of CUDA's driver as Triton's launcher calls. A launch is handed to `on_launch`.
#include <stdint.h>

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
} LaunchConfig;

void (*on_launch)(const unsigned* grid_and_block, void* stream, void* function, void** parameters);

int cuLaunchKernelEx(const LaunchConfig* config, void* function, void** parameters, void** extra) {
  if (on_launch) on_launch(config->grid, config->stream, function, parameters);
  return 0;
}

// A kernel's handle is the address of its binary, which tells the caller what was launched.
int cuModuleLoadData(const void** module, const void* binary) {
  *module = binary;
  return 0;
}

int cuModuleGetFunction(void** function, void* module, const char* name) {
  *function = module;
  return 0;
}

#define ANSWERS(name, Type, value, ...)   \
  int name(Type* answer, ##__VA_ARGS__) { \
    *answer = value;                      \
    return 0;                             \
  }

ANSWERS(cuCtxGetCurrent, uintptr_t, 1)
ANSWERS(cuCtxGetDevice, int, 0)
ANSWERS(cuDeviceGet, int, ordinal, int ordinal)
ANSWERS(cuDeviceGetAttribute, int, 48 << 10, int attribute, int device)
ANSWERS(cuDriverGetVersion, int, 12080)
ANSWERS(cuFuncGetAttribute, int, attribute ? 0 : 1024, int attribute, void* function)  // threads
ANSWERS(cuPointerGetAttribute, uintptr_t, pointer, int attribute, uintptr_t pointer)

#define IGNORES(name) \
  int name() { return 0; }

IGNORES(cuCtxGetLimit)
IGNORES(cuCtxSetCurrent)
IGNORES(cuCtxSetLimit)
IGNORES(cuDevicePrimaryCtxRetain)
IGNORES(cuFuncSetAttribute)
IGNORES(cuFuncSetCacheConfig)
IGNORES(cuGetErrorString)
IGNORES(cuModuleUnload)
IGNORES(cuStreamIsCapturing)
