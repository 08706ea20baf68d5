#include "driver.h"
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libcuda.so.1"
enum { JIT_ERROR_LOG_BUFFER = 5, JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6 };

#define CALLS(X)                                                                                                       \
  X(cuInit, unsigned flags)                                                                                            \
  X(cuDriverGetVersion, int *version)                                                                                  \
  X(cuDeviceGet, int *device, int ordinal)                                                                             \
  X(cuDeviceGetName, char *name, int size, int device)                                                                 \
  X(cuDevicePrimaryCtxRetain, void **context, int device)                                                              \
  X(cuCtxSetCurrent, void *context)                                                                                    \
  X(cuCtxSynchronize, void)                                                                                            \
  X(cuModuleLoadDataEx, void **module, const void *image, unsigned count, int *options, void **values)                 \
  X(cuModuleGetFunction, void **function, void *module, const char *name)                                              \
  X(cuModuleUnload, void *module)                                                                                      \
  X(cuMemAlloc_v2, u64 *address, size_t bytes)                                                                         \
  X(cuMemcpyHtoD_v2, u64 to, const void *from, size_t bytes)                                                           \
  X(cuMemcpyDtoH_v2, void *to, u64 from, size_t bytes)                                                                 \
  X(cuLaunchKernel, void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,         \
    unsigned z, unsigned shared_bytes, void *stream, void **parameters, void **extra)

#define DECLARE(name, ...) static int (*name)(__VA_ARGS__);
CALLS(DECLARE)
static int (*cuGetErrorName)(int status, const char **name); // optional

static u64 device_inputs, device_outputs;

static char *failure(const char *call, int status) {
  const char *name = NULL;
  if (cuGetErrorName) cuGetErrorName(status, &name);
  return text("%s failed with error %d (%s)", call, status, name ? name : "no name");
}

#define MUST(call, ...)                                                                                                \
  do {                                                                                                                 \
    int status = call(__VA_ARGS__);                                                                                    \
    if (status) die("%s", failure(#call, status));                                                                     \
  } while (0)

Device open_device(void) {
  void *library = dlopen(LIBRARY, RTLD_NOW), *context;
  if (!library) die("no CUDA driver: %s\nRun this under `wavesim run --gpu h100`, or on an NVIDIA GPU.", dlerror());
#define FIND(name, ...) if (!(name = dlsym(library, #name))) die(LIBRARY " lacks " #name);
  CALLS(FIND)
  cuGetErrorName = dlsym(library, "cuGetErrorName");
  Device device = {0};
  int handle;
  MUST(cuInit, 0);
  MUST(cuDriverGetVersion, &device.driver_version);
  MUST(cuDeviceGet, &handle, 0);
  MUST(cuDeviceGetName, device.name, sizeof device.name - 1, handle);
  MUST(cuDevicePrimaryCtxRetain, &context, handle);
  MUST(cuCtxSetCurrent, context);
  MUST(cuMemAlloc_v2, &device_inputs, MAX_LANES * sizeof(Row));
  MUST(cuMemAlloc_v2, &device_outputs, MAX_LANES * sizeof(Row));
  return device;
}

static char *load_module(const Form *f, void **module) {
  char log[2048] = "", *ptx = module_text(f);
  int options[] = {JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(sizeof log - 1)};
  int status = cuModuleLoadDataEx(module, ptx, LENGTH(options), options, values);
  free(ptx);
  if (!status) return NULL;
  char *error = failure("cuModuleLoadDataEx", status);
  if (*log) append(&error, ": %s", log);
  return error;
}

static char *launch(const Form *f, void *module) {
  void *function;
  int status = cuModuleGetFunction(&function, module, KERNEL_NAME);
  if (status) return failure("cuModuleGetFunction", status);
  uint8_t table[TABLE_BYTES];
  for (int i = 0; i < TABLE_BYTES; i++) table[i] = table_byte(i);
  void *parameters[] = {&device_inputs, &device_outputs, f->takes_table ? table : NULL};
  bool shaped = f->recipe.three_dimensions;
  const unsigned *grid = shaped ? GRID_SHAPE : (unsigned[]){f->lanes / TEAM, 1, 1};
  const unsigned *team = shaped ? TEAM_SHAPE : (unsigned[]){TEAM, 1, 1};
  status = cuLaunchKernel(function, grid[0], grid[1], grid[2], team[0], team[1], team[2],
                          shaped ? DYNAMIC_SHARED_BYTES : 0, NULL, parameters, NULL);
  if (!status) status = cuCtxSynchronize();
  if (!status) return NULL;
  // After a fault a real driver fails every call, and blaming each later form would only hide this one.
  if (cuCtxSynchronize()) die("`%s` left the device unusable: %s", f->name, failure("its launch", status));
  return failure("the launch", status);
}

char *run_kernel(const Form *f, const Lane *lanes, Row *outputs) {
  static Row inputs[MAX_LANES];
  size_t bytes = f->lanes * sizeof(Row);
  void *module;
  char *error = load_module(f, &module);
  if (error) return error;
  for (int i = 0; i < f->lanes; i++) memcpy(inputs[i], lanes[i].in, sizeof(Row));
  memset(outputs, 0xa5, bytes); // or a lane that wrote nothing could pass on the last form's result
  MUST(cuMemcpyHtoD_v2, device_inputs, inputs, bytes);
  MUST(cuMemcpyHtoD_v2, device_outputs, outputs, bytes);
  error = launch(f, module);
  if (!error) MUST(cuMemcpyDtoH_v2, outputs, device_outputs, bytes);
  MUST(cuModuleUnload, module);
  return error;
}
