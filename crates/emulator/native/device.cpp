// The stand-in driver: start-up, errors, devices and contexts.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <vector>

#include "driver.h"

namespace emulator {

namespace {

// The process that called cuInit.
std::atomic<pid_t> owner{0};
// A bit for each device whose primary context has been retained.
std::atomic<uint64_t> retained{0};

// A context is its device's number plus one. These are plain data, since a thread's destructors
// may drop buffers.
constexpr int MAX_CONTEXTS = 64;
thread_local uintptr_t contexts[MAX_CONTEXTS];
thread_local int context_depth;
thread_local char last_reason[1024];

// The card of each device. CUDA_VISIBLE_DEVICES may list them, by index only.
const std::vector<int>& cards() {
  static const auto& cards = *[] {
    auto* cards = new std::vector<int>;
    int count = setting("DEVICES", 1), card, length;
    const char* list = getenv("CUDA_VISIBLE_DEVICES");
    for (card = 0; !list && card < count; card++) cards->push_back(card);
    while (list && sscanf(list, "%d%n", &card, &length) == 1 && card >= 0 && card < count) {
      cards->push_back(card);
      list += length + (list[length] == ',');
    }
    return cards;
  }();
  return cards;
}

int device_count() { return cards().size(); }

Status need_init() {
  if (owner == 0) return refuse(NOT_INITIALIZED, "cuInit was not called");
  if (owner != getpid()) die("a forked child called the driver");
  return SUCCESS;
}

Status need_device(int device) {
  TRY(need_init());
  return device >= 0 && device < device_count() ? SUCCESS : refuse(INVALID_DEVICE, "no such GPU");
}

}  // namespace

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = getenv(("WOODLOT_EMULATOR_" + std::string(name)).c_str());
  return text ? strtoull(text, nullptr, 10) : otherwise;
}

unsigned driver_version() {
  static const unsigned version = setting("DRIVER", 12000);
  return version;
}

unsigned capability() {
  static const unsigned capability = setting("CAPABILITY", 75);
  return capability;
}

bool has_pools() {
  static const bool has_pools = setting("POOLS", 1);
  return has_pools;
}

Status refuse(Status status, const std::string& reason) {
  snprintf(last_reason, sizeof last_reason, "%s", reason.c_str());
  return status;
}

void die(const std::string& reason) {
  fprintf(stderr, "emulated GPU: %s\n", reason.c_str());
  abort();
}

Status need_context() {
  return context_depth > 0 ? SUCCESS : refuse(INVALID_CONTEXT, "this thread has no context");
}

int current_device() { return contexts[context_depth - 1] - 1; }

uintptr_t current_context() { return context_depth > 0 ? contexts[context_depth - 1] : 0; }

EXPORT Status cuInit(unsigned) {
  if (device_count() == 0) return refuse(NO_DEVICE, "no CUDA-capable device is detected");
  pid_t first = 0;
  if (!owner.compare_exchange_strong(first, getpid()) && first != getpid()) {
    return refuse(NOT_INITIALIZED, "initialization error");
  }
  static std::once_flag injected;
  std::call_once(injected, inject);
  return SUCCESS;
}

EXPORT Status cuDriverGetVersion(int* version) {
  *version = driver_version();
  return SUCCESS;
}

EXPORT Status cuGetErrorName(Status, const char** name) {
  *name = "emulated";
  return SUCCESS;
}

EXPORT Status cuGetErrorString(Status, const char** words) {
  *words = last_reason;
  return SUCCESS;
}

EXPORT Status cuDeviceGetCount(int* count) {
  *count = device_count();
  return need_init();
}

EXPORT Status cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return need_device(ordinal);
}

EXPORT Status cuDeviceGetName(char* name, int bytes, int device) {
  snprintf(name, bytes, "Emulated GPU");
  return need_device(device);
}

// As the stand-in NVML gives it.
EXPORT Status cuDeviceGetUuid(char* uuid, int device) {
  TRY(need_device(device));
  memset(uuid, cards()[device] + 1, 16);
  return SUCCESS;
}

EXPORT Status cuDeviceTotalMem_v2(size_t* bytes, int device) {
  *bytes = total_memory();
  return need_device(device);
}

EXPORT Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76, SHARED_OPT_IN = 97, POOLS = 115;
  constexpr int FLOAT64_RATIO = 87, PAGEABLE_ACCESS = 88;
  const std::pair<int, int> values[] = {{MULTIPROCESSORS, 2},
                                        {FLOAT64_RATIO, 2},
                                        {MAJOR, capability() / 10},
                                        {MINOR, capability() % 10},
                                        {SHARED_OPT_IN, MAX_SHARED_BYTES},
                                        {POOLS, has_pools()},
                                        {PAGEABLE_ACCESS, setting("PAGEABLE_ACCESS", 0)}};
  for (auto [known, answer] : values) {
    *value = answer;
    if (known == attribute) return need_device(device);
  }
  return refuse(INVALID_VALUE, "that device attribute is not emulated");
}

EXPORT Status cuDevicePrimaryCtxRetain(uintptr_t* context, int device) {
  TRY(need_device(device));
  *context = device + 1;
  retained |= uint64_t(1) << device;
  announce_context(*context);
  return SUCCESS;
}

EXPORT Status cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  TRY(need_device(device));
  *flags = 0;
  *active = retained >> device & 1;
  return SUCCESS;
}

EXPORT Status cuCtxPushCurrent_v2(uintptr_t context) {
  TRY(need_device(context - 1));
  if (context_depth == MAX_CONTEXTS) die("contexts are pushed and never popped");
  contexts[context_depth++] = context;
  return SUCCESS;
}

EXPORT Status cuCtxPopCurrent_v2(uintptr_t* context) {
  TRY(need_context());
  *context = contexts[--context_depth];
  return SUCCESS;
}

EXPORT Status cuCtxGetCurrent(uintptr_t* context) {
  *context = current_context();
  return need_init();
}

EXPORT Status cuCtxSetCurrent(uintptr_t context) {
  context_depth -= context_depth > 0;
  return cuCtxPushCurrent_v2(context);
}

EXPORT Status cuCtxGetDevice(int* device) {
  TRY(need_context());
  *device = current_device();
  return SUCCESS;
}

}  // namespace emulator
