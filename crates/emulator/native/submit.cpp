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
std::atomic<uint32_t> calls{0}, captures{0};

// One stream a thread can be captured.
thread_local Stream* captured;
thread_local Graph* capture;

uint64_t now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

Watched::Watched(Call call, const void* arguments, const char* kernel)
    : call(call),
      watcher(tool),
      data{false, "", arguments, &status, kernel, current_context(), {}, ++calls} {
  if (watcher) watcher->called(call, data);
}

Watched::~Watched() {
  data.is_return = true;
  if (watcher) watcher->called(call, data);
}

Status Watched::submit(const Operation& operation, Stream* stream, Work work) {
  if (Status failure = need_context()) return give(failure);
  if (!capture || stream != captured) {
    return give(enqueue(stream, timed(operation, stream, std::move(work))));
  }
  capture->emplace_back(operation, std::move(work)).first.is_in_graph = true;
  return SUCCESS;
}

Work Watched::timed(Operation operation, Stream* stream, Work work) const {
  if (!watcher) return work;
  operation.device = current_device();
  operation.stream = reinterpret_cast<uintptr_t>(stream);
  operation.correlation = data.correlation;
  return [watcher = watcher, ticket = watcher->queued(operation), work = std::move(work)] {
    uint64_t start = now();
    std::string failure = work();
    watcher->finished(ticket, start, now());
    return failure;
  };
}

void inject() {
  const char* path = getenv("CUDA_INJECTION64_PATH");
  void* library = path && *path ? dlopen(path, RTLD_NOW) : nullptr;
  void* initialize = library ? dlsym(library, "InitializeInjection") : nullptr;
  if (initialize) reinterpret_cast<int (*)()>(initialize)();
}

void announce_context(uintptr_t context) {
  if (const Tool* watcher = tool) watcher->context_created(context);
}

void announce_module(const std::function<std::string()>& cubin) {
  if (const Tool* watcher = tool) {
    const std::string file = cubin();
    watcher->module_loaded(file.data(), file.size());
  }
}

bool is_capturing() { return captures > 0; }

Status submit(const Operation& operation, Stream* stream, Work work) {
  return Watched(operation.call).submit(operation, stream, std::move(work));
}

void perform(const Operation& operation, Work work) {
  Watched(operation.call).timed(operation, nullptr, std::move(work))();
}

EXPORT Status cuStreamBeginCapture_v2(Stream* stream, int) {
  if (capture) return refuse(NOT_SUPPORTED, "this thread is already capturing a stream");
  Watched call(Call::begin_capture);
  captures++;
  captured = stream;
  capture = new Graph;
  return need_context();
}

EXPORT Status cuStreamEndCapture(Stream* stream, Graph** graph) {
  if (!capture || stream != captured) return refuse(INVALID_VALUE, "the stream is not captured");
  Watched call(Call::end_capture);
  captures--;
  *graph = std::exchange(capture, nullptr);
  return need_context();
}

// A tool sees these two calls, but their nodes do nothing.
EXPORT Status cuGraphAddMemAllocNode(void*, Graph*, const void*, size_t, void*) {
  return Watched(Call::add_memory_node).give(need_context());
}

EXPORT Status cuGraphAddNode_v2(void* node, Graph* graph, const void* before, const void* edges,
                                size_t count, void* parameters) {
  const void* const arguments[] = {node, graph, before, edges, (void*)count, parameters};
  return Watched(Call::add_node, arguments).give(need_context());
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
