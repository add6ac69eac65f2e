// The stand-in driver: streams and events.
//
// Work runs as late as it may, on the thread that waits for it. So the host gets wrong data if it
// reads a result, reuses pinned memory or crosses streams without waiting first.
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <set>

#include "driver.h"

namespace emulator {

namespace {

using Clock = std::chrono::steady_clock;

class Queue {
 public:
  // Returns the number of pieces of work queued so far.
  uint64_t push(Work work) {
    std::lock_guard lock(mutex);
    pending.push_back(std::move(work));
    return done + pending.size();
  }

  // Runs work until `count` pieces are done. After one fails, the rest are skipped.
  Status run_until(uint64_t count) {
    std::lock_guard lock(mutex);
    for (; done < count && !pending.empty(); done++, pending.pop_front()) {
      if (failure.empty()) failure = pending.front()();
    }
    return failure.empty() ? SUCCESS : refuse(LAUNCH_FAILED, failure);
  }

 private:
  std::mutex mutex;
  std::deque<Work> pending;
  uint64_t done = 0;
  std::string failure;
};

// The queue of every live stream.
std::mutex queues_mutex;
auto& queues = *new std::set<std::shared_ptr<Queue>>;

Status need_stream(Stream* stream) {
  TRY(need_context());
  return stream ? SUCCESS : refuse(NOT_SUPPORTED, "the default stream is not emulated");
}

}  // namespace

struct Stream {
  // An event may outlive its stream.
  std::shared_ptr<Queue> queue = std::make_shared<Queue>();
};

struct Event {
  bool timed;
  std::shared_ptr<Queue> queue;
  uint64_t count;
  std::shared_ptr<Clock::time_point> reached;
};

Status enqueue(Stream* stream, Work work) {
  TRY(need_stream(stream));
  stream->queue->push(std::move(work));
  return SUCCESS;
}

Status finish(Stream* stream) {
  TRY(need_stream(stream));
  return stream->queue->run_until(UINT64_MAX);
}

EXPORT Status cuStreamCreate(Stream** stream, unsigned) {
  TRY(need_context());
  *stream = new Stream;
  std::lock_guard lock(queues_mutex);
  queues.insert((*stream)->queue);
  return SUCCESS;
}

EXPORT Status cuStreamSynchronize(Stream* stream) { return finish(stream); }

EXPORT Status cuCtxSynchronize() {
  TRY(need_context());
  if (is_capturing()) die("a context was waited for, which breaks a capture");
  std::unique_lock lock(queues_mutex);
  auto live = queues;
  lock.unlock();
  for (auto& queue : live) TRY(queue->run_until(UINT64_MAX));
  return SUCCESS;
}

EXPORT Status cuStreamDestroy_v2(Stream* stream) {
  Status status = finish(stream);
  std::lock_guard lock(queues_mutex);
  queues.erase(stream->queue);
  delete stream;
  return status;
}

EXPORT Status cuEventCreate(Event** event, unsigned flags) {
  constexpr unsigned DISABLE_TIMING = 2;
  TRY(need_context());
  *event = new Event{!(flags & DISABLE_TIMING), nullptr, 0, nullptr};
  return SUCCESS;
}

EXPORT Status cuEventDestroy_v2(Event* event) {
  delete event;
  return need_context();
}

EXPORT Status cuEventRecord(Event* event, Stream* stream) {
  TRY(need_stream(stream));
  event->queue = stream->queue;
  event->reached = std::make_shared<Clock::time_point>();
  event->count = stream->queue->push([reached = event->reached] {
    *reached = Clock::now();
    return "";
  });
  return SUCCESS;
}

// A real fault ends the whole context. Here it ends one stream, so that later tests can go on: an
// event reports it once, and is then free for use on another.
EXPORT Status cuEventSynchronize(Event* event) {
  TRY(need_context());
  std::shared_ptr<Queue> queue = std::move(event->queue);
  return queue ? queue->run_until(event->count) : SUCCESS;
}

EXPORT Status cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  TRY(need_context());
  for (Event* event : {start, end}) {
    if (!event->timed || !event->reached || *event->reached == Clock::time_point()) {
      return refuse(INVALID_VALUE, "the event is untimed, or has not been reached");
    }
  }
  *milliseconds = std::chrono::duration<float, std::milli>(*end->reached - *start->reached).count();
  return SUCCESS;
}

}  // namespace emulator
