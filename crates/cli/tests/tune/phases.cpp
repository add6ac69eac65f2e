// A program with two NVTX ranges, for the stand-ins. Its argument is the locked clock. At 900 MHz
// "stream" takes as long and draws less, while "compute" takes longer and so uses more in all.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

template <class... Arguments>
void call(const char* variable, const char* name, Arguments... arguments) {
  void* function = dlsym(dlopen(getenv(variable), RTLD_NOW), name);
  ((int (*)(Arguments...))function)(arguments...);
}

// NVTX hands a tool its tables of functions, by module, to fill in.
constexpr int CORE = 1, PUSH = 9, POP = 11, SLOTS = 16;
void (*functions[7][SLOTS])(const char*);

int get_table(unsigned module, void*** table, unsigned* count) {
  *count = SLOTS;
  *table = new void*[SLOTS];
  for (int slot = 0; slot < SLOTS; slot++) (*table)[slot] = &functions[module][slot];
  return 1;
}

const void* get_export(unsigned id) {
  static const uintptr_t callbacks[2] = {sizeof callbacks, (uintptr_t)get_table};
  return id == 1 ? callbacks : nullptr;
}

int main(int, char** words) {
  const bool is_slow = atoi(words[1]) == 900, is_traced = getenv("NVTX_INJECTION64_PATH");
  if (!is_traced) return usleep(250000);

  const char* const DRIVER = "WOODLOT_CUDA_DRIVER";
  void *context, *memory, *stream;
  call("NVTX_INJECTION64_PATH", "InitializeInjectionNvtx2", get_export);
  call(DRIVER, "cuInit", 0);
  call(DRIVER, "cuDevicePrimaryCtxRetain", &context, 0);
  call(DRIVER, "cuCtxPushCurrent_v2", context);
  call(DRIVER, "cuStreamCreate", &stream, 1);
  call(DRIVER, "cuMemAlloc_v2", &memory, size_t{64});
  auto phase = [&](const char* name, double watts, int milliseconds) {
    functions[CORE][PUSH](name);
    call("WOODLOT_NVML", "emulator_draw", 0, watts);
    call(DRIVER, "cuMemsetD8Async", memory, 0, size_t{64}, stream);
    call(DRIVER, "cuCtxSynchronize");
    usleep(1000 * milliseconds);
    functions[CORE][POP](nullptr);
  };
  phase("stream", is_slow ? 150 : 400, 400);
  phase("compute", is_slow ? 300 : 400, is_slow ? 900 : 300);
  call("WOODLOT_NVML", "emulator_draw", 0, 100.0);
}
