// The stand-in CUPTI. Like the real one it serves one subscriber, keeps a buffer until it is full
// or flushed and its records are finished, and must not be flushed in a forked child.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <mutex>

#include "tool.h"

#define EXPORT extern "C" __attribute__((visibility("default"))) int

namespace emulator {

namespace {

enum { SUCCESS, INVALID_PARAMETER, INVALID_OPERATION = 7, NO_MORE = 12, SUBSCRIBED = 39 };
enum Kind : uint32_t { COPY = 1, MEMSET = 2, KERNEL = 10, PEER_COPY = 22 };
enum : uint8_t { PAGEABLE = 1, PINNED, DEVICE };
constexpr uint32_t DRIVER_DOMAIN = 1, RESOURCE_DOMAIN = 3, CALLS = 1024;
constexpr uint32_t CONTEXT_CREATED = 1, MODULE_LOADED = 6;
constexpr size_t RECORD_BYTES = 208;

using Request = void (*)(uint8_t** buffer, size_t* size, size_t* most_records);
using Complete = void (*)(void*, uint32_t, uint8_t* buffer, size_t size, size_t filled);
using Callback = void (*)(void*, uint32_t domain, uint32_t id, const void* data);

struct Buffer {
  uint8_t* bytes = nullptr;
  size_t size = 0, filled = 0, unfinished = 0;

  bool is_full() const { return filled + RECORD_BYTES > size; }
};

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = getenv(name);
  return text ? strtoull(text, nullptr, 10) : otherwise;
}

struct State {
  std::recursive_mutex mutex;
  pid_t owner = 0;
  Request request = nullptr;
  Complete complete = nullptr;
  std::atomic<Callback> subscriber{nullptr};
  std::atomic<bool> callbacks[RESOURCE_DOMAIN + 1][CALLS] = {};
  bool kinds[PEER_COPY + 1] = {};
  std::list<Buffer> buffers;
  // The buffer and the record of each ticket.
  std::map<uint64_t, std::pair<Buffer*, uint8_t*>> unfinished;
  uint64_t tickets = 0, dropped = 0;
  const uint64_t drop_every = setting("WOODLOT_EMULATOR_CUPTI_DROP", UINT64_MAX);
};

// Never destroyed, since exit handlers flush.
State& state = *new State;

template <class T>
void put(uint8_t* record, size_t offset, T value) {
  memcpy(record + offset, &value, sizeof value);
}

void write(uint8_t* record, Kind kind, const Operation& operation) {
  put(record, 0, kind);
  put(record, kind == KERNEL ? 40 : 32, operation.device);
  put(record, kind == KERNEL ? 48 : 40, operation.stream);
  put(record, kind == KERNEL ? 92 : kind == PEER_COPY ? 60 : 44, operation.correlation);
  if (kind == KERNEL) {
    put(record, 52, operation.blocks);
    put(record, 144, uint64_t{operation.is_in_graph});
    return put(record, 104, operation.kernel);
  }
  put(record, 8, operation.bytes);
  static const struct {
    Call call;
    uint8_t kinds[3];
  } COPIES[] = {{Call::pageable_to_device, {1, PAGEABLE, DEVICE}},
                {Call::to_device, {1, PINNED, DEVICE}},
                {Call::pageable_to_host, {2, DEVICE, PAGEABLE}},
                {Call::to_host, {2, DEVICE, PINNED}},
                {Call::to_peer, {10, DEVICE, DEVICE}}};
  for (auto& copy : COPIES) {
    if (copy.call == operation.call) memcpy(record + 4, copy.kinds, sizeof copy.kinds);
  }
}

template <class Wanted>
void hand_over(Wanted wanted) {
  state.buffers.remove_if([&](const Buffer& buffer) {
    if (!wanted(buffer)) return false;
    state.complete(nullptr, 0, buffer.bytes, buffer.size, buffer.filled);
    return true;
  });
}

uint64_t queued(const Operation& operation) {
  Kind kind = operation.call == Call::kernel    ? KERNEL
              : operation.call == Call::memset  ? MEMSET
              : operation.call == Call::to_peer ? PEER_COPY
                                                : COPY;
  std::lock_guard lock(state.mutex);
  if (!state.kinds[kind] || !state.request) return 0;
  if (state.buffers.empty() || state.buffers.back().is_full()) {
    Buffer buffer;
    size_t most_records;
    state.request(&buffer.bytes, &buffer.size, &most_records);
    if (buffer.bytes) state.buffers.push_back(buffer);
  }
  if (++state.tickets % state.drop_every == 0 || state.buffers.empty() ||
      state.buffers.back().is_full()) {
    state.dropped++;
    return 0;
  }
  Buffer& buffer = state.buffers.back();
  auto* record = static_cast<uint8_t*>(memset(buffer.bytes + buffer.filled, 0, RECORD_BYTES));
  write(record, kind, operation);
  buffer.filled += RECORD_BYTES;
  buffer.unfinished++;
  state.unfinished[state.tickets] = {&buffer, record};
  return state.tickets;
}

void finished(uint64_t ticket, uint64_t start, uint64_t end) {
  std::lock_guard lock(state.mutex);
  auto found = state.unfinished.extract(ticket);
  if (!found) return;
  auto [buffer, record] = found.mapped();
  put(record, 16, start);
  put(record, 24, end);
  if (--buffer->unfinished > 0) return;
  hand_over([](const Buffer& buffer) { return buffer.is_full() && buffer.unfinished == 0; });
}

void call_back(uint32_t domain, uint32_t id, const void* data) {
  Callback subscriber = state.subscriber;
  if (subscriber && state.callbacks[domain][id]) subscriber(nullptr, domain, id, data);
}

void called(Call call, const CallData& data) {
  call_back(DRIVER_DOMAIN, static_cast<uint32_t>(call), &data);
}

void context_created(uintptr_t context) {
  const uintptr_t data[3] = {context};
  call_back(RESOURCE_DOMAIN, CONTEXT_CREATED, data);
}

void module_loaded(const char* cubin, size_t bytes) {
  const uintptr_t module[3] = {0, bytes, reinterpret_cast<uintptr_t>(cubin)};
  const void* data[3] = {nullptr, nullptr, module};
  call_back(RESOURCE_DOMAIN, MODULE_LOADED, data);
}

void attach() {
  static const Tool tool{context_created, module_loaded, called, queued, finished};
  state.owner = getpid();
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  reinterpret_cast<void (*)(const Tool*)>(dlsym(driver, "emulator_attach"))(&tool);
}

int enable(uint32_t kind, bool on) {
  std::lock_guard lock(state.mutex);
  if (kind != KERNEL && kind != COPY && kind != MEMSET && kind != PEER_COPY) {
    return INVALID_PARAMETER;
  }
  state.kinds[kind] = on;
  return SUCCESS;
}

}  // namespace

EXPORT cuptiGetVersion(uint32_t* version) {
  *version = setting("WOODLOT_EMULATOR_CUPTI", 18);
  return SUCCESS;
}

EXPORT cuptiGetResultString(int, const char** name) {
  *name = "CUPTI_ERROR_EMULATED";
  return SUCCESS;
}

EXPORT cuptiGetCallbackName(uint32_t, Call call, const char** name) {
  static const std::map<Call, const char*> NAMES = {
      {Call::memset, "cuMemsetD8Async"},
      {Call::pageable_to_device, "cuMemcpyHtoD_v2"},
      {Call::to_device, "cuMemcpyHtoDAsync_v2"},
      {Call::pageable_to_host, "cuMemcpyDtoH_v2"},
      {Call::to_host, "cuMemcpyDtoHAsync_v2"},
      {Call::kernel, "cuLaunchKernel"},
      {Call::to_peer, "cuMemcpyPeerAsync"},
      {Call::graph, "cuGraphLaunch"},
      {Call::allocate, "cuMemAlloc_v2"},
      {Call::free, "cuMemFree_v2"},
      {Call::allocate_pinned, "cuMemHostAlloc"},
      {Call::allocate_managed, "cuMemAllocManaged"},
      {Call::share, "cuIpcGetMemHandle"},
      {Call::cooperative_kernel, "cuLaunchCooperativeKernel"},
      {Call::extended_kernel, "cuLaunchKernelEx"},
      {Call::begin_capture, "cuStreamBeginCapture_v2"},
      {Call::end_capture, "cuStreamEndCapture"},
      {Call::add_memory_node, "cuGraphAddMemAllocNode"},
      {Call::add_node, "cuGraphAddNode_v2"},
      {Call::free_to_pool, "cuMemFreeAsync"},
      {Call::allocate_from_pool, "cuMemAllocFromPoolAsync"}};
  if (!NAMES.count(call)) return INVALID_PARAMETER;
  *name = NAMES.at(call);
  return SUCCESS;
}

EXPORT cuptiSubscribe(void** handle, Callback callback, void*) {
  std::lock_guard lock(state.mutex);
  if (state.subscriber) return SUBSCRIBED;
  attach();
  state.subscriber = callback;
  *handle = &state;
  return SUCCESS;
}

EXPORT cuptiUnsubscribe(void*) {
  for (auto& domain : state.callbacks) {
    for (auto& callback : domain) callback = false;
  }
  return state.subscriber.exchange(nullptr) ? SUCCESS : INVALID_PARAMETER;
}

EXPORT cuptiEnableCallback(uint32_t on, void* handle, uint32_t domain, uint32_t id) {
  if (handle != &state || domain > RESOURCE_DOMAIN || id >= CALLS) return INVALID_PARAMETER;
  state.callbacks[domain][id] = on;
  return SUCCESS;
}

EXPORT cuptiActivityRegisterCallbacks(Request request, Complete complete) {
  std::lock_guard lock(state.mutex);
  attach();
  state.request = request;
  state.complete = complete;
  return SUCCESS;
}

EXPORT cuptiActivityEnable(uint32_t kind) { return enable(kind, true); }

EXPORT cuptiActivityDisable(uint32_t kind) { return enable(kind, false); }

EXPORT cuptiActivityFlushAll(uint32_t forced) {
  if (state.owner && state.owner != getpid()) {
    fputs("emulated CUPTI: a flush in a forked child would hang\n", stderr);
    abort();
  }
  std::lock_guard lock(state.mutex);
  if (!state.complete) return INVALID_OPERATION;
  if (forced) state.unfinished.clear();
  hand_over([=](const Buffer& buffer) { return forced || buffer.unfinished == 0; });
  return SUCCESS;
}

EXPORT cuptiActivityGetNextRecord(uint8_t* buffer, size_t filled, uint8_t** record) {
  *record = *record ? *record + RECORD_BYTES : buffer;
  return *record < buffer + filled ? SUCCESS : NO_MORE;
}

EXPORT cuptiActivityGetNumDroppedRecords(void*, uint32_t, size_t* dropped) {
  std::lock_guard lock(state.mutex);
  *dropped = state.dropped;
  state.dropped = 0;
  return SUCCESS;
}

// Whether launches are calling the subscriber, which on a real card slows them down.
EXPORT emulator_watches_launches() {
  return state.callbacks[DRIVER_DOMAIN][static_cast<uint32_t>(Call::kernel)];
}

}  // namespace emulator
