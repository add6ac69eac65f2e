// The stand-in driver: the way from a call to a stream, which a graph can capture and a tool watch.
#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <utility>
#include <vector>

#include "driver.h"

namespace emulator {

using Graph = std::vector<std::pair<Operation, Work>>;

namespace {

std::atomic<const Tool*> tool{nullptr};
std::atomic<uint32_t> calls{0};

// One stream a thread can be captured.
thread_local Stream* captured;
thread_local Graph* capture;

uint64_t now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Tells the tool of a call and of its return.
struct Watched {
  Call call;
  const Tool* watcher = tool;
  uint32_t correlation = ++calls;

  explicit Watched(Call call) : call(call) {
    if (watcher) watcher->called(call, correlation, false);
  }

  ~Watched() {
    if (watcher) watcher->called(call, correlation, true);
  }

  Work timed(Operation operation, Stream* stream, Work work) const {
    if (!watcher) return work;
    operation.device = current_device();
    operation.stream = reinterpret_cast<uintptr_t>(stream);
    operation.correlation = correlation;
    return [watcher = watcher, ticket = watcher->queued(operation), work = std::move(work)] {
      uint64_t start = now();
      std::string failure = work();
      watcher->finished(ticket, start, now());
      return failure;
    };
  }
};

}  // namespace

void inject() {
  const char* path = getenv("CUDA_INJECTION64_PATH");
  void* library = path && *path ? dlopen(path, RTLD_NOW) : nullptr;
  void* initialize = library ? dlsym(library, "InitializeInjection") : nullptr;
  if (initialize) reinterpret_cast<int (*)()>(initialize)();
}

void announce_context() {
  if (const Tool* watcher = tool) watcher->context_created();
}

Status submit(const Operation& operation, Stream* stream, Work work) {
  TRY(need_context());
  Watched call(operation.call);
  if (!capture || stream != captured) {
    return enqueue(stream, call.timed(operation, stream, std::move(work)));
  }
  capture->emplace_back(operation, std::move(work));
  return SUCCESS;
}

void perform(const Operation& operation, Work work) {
  Watched(operation.call).timed(operation, nullptr, std::move(work))();
}

EXPORT Status cuStreamBeginCapture_v2(Stream* stream, int) {
  if (capture) return refuse(NOT_SUPPORTED, "this thread is already capturing a stream");
  captured = stream;
  capture = new Graph;
  return need_context();
}

EXPORT Status cuStreamEndCapture(Stream* stream, Graph** graph) {
  if (!capture || stream != captured) return refuse(INVALID_VALUE, "the stream is not captured");
  *graph = std::exchange(capture, nullptr);
  return need_context();
}

EXPORT Status cuGraphInstantiateWithFlags(Graph** ready, Graph* graph, unsigned long long) {
  *ready = new Graph(*graph);
  return need_context();
}

EXPORT Status cuGraphLaunch(Graph* graph, Stream* stream) {
  TRY(need_context());
  Watched call(Call::graph);
  for (auto& [operation, work] : *graph) TRY(enqueue(stream, call.timed(operation, stream, work)));
  return SUCCESS;
}

EXPORT void emulator_attach(const Tool* watcher) {
  const Tool* before = tool.exchange(watcher);
  if (before && before != watcher) die("two copies of CUPTI are in use");
}

}  // namespace emulator
