// Runs a launch, one block after another, with a fiber for each CUDA thread.
//
// A thread runs until it must wait, and then hands over to another of its warp if one can run. So
// a warp goes all the way to the next barrier before the following one starts, and a missing
// barrier gives a wrong answer. Odd blocks take their warps and lanes from last to first.
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

#include "driver.h"
#include "fiber.h"

namespace emulator {

namespace {

std::atomic<uint64_t> grids{0};

constexpr size_t STACK_BYTES = 128 << 10;
constexpr unsigned long long POISON_WORD = 0x0101010101010101ull * POISON;

// The members of a set of lanes or warps, lowest first.
#define EACH(member, set)                                                           \
  for (unsigned rest = (set), member; rest && (member = __builtin_ctz(rest), true); \
       rest &= rest - 1)

struct Thread {
  Fiber fiber;
  Index index;
  // The warp call that it waits in.
  WarpCall call;
  unsigned mask, source;
  unsigned long long value, result;
};

// Sets of lanes. One that is alive and in none of the others is running.
struct Warp {
  unsigned alive, ready, in_call, at_barrier;
};

class Block;
thread_local Block* running;

class Block : BlockView {
 public:
  Block() : stack_stride(STACK_BYTES + getpagesize()) {
    warp_call = [](BlockView* view, auto... call) { return self(view).join_call(call...); };
    barrier = [](BlockView* view, bool vote) { return self(view).join_barrier(vote); };
    fail = [](BlockView* view, const char* reason) { self(view).give_up(reason); };
    launch_child = [](BlockView* view, const Child& child) { return self(view).adopt(child); };
    // Only the stacks are made writable, which leaves a guard page below each.
    void* memory = mmap(nullptr, MAX_THREADS * stack_stride, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) die("no memory for the threads' stacks");
    stacks = static_cast<char*>(memory) + getpagesize();
  }

  // Runs a launch, then those that it made, and so on. A tail launch waits for all the others.
  std::string run(const Launch& root) {
    children.clear();
    tails.clear();
    std::string reason = run_grid(root);
    for (size_t i = 0; reason.empty() && i < children.size() + tails.size(); i++) {
      if (i == children.size()) {
        children.clear();
        children.push_back(std::move(tails.front()));
        tails.pop_front();
        i = 0;
      }
      reason = run_grid(children[i].first);
    }
    return reason;
  }

  std::string run_grid(const Launch& next) {
    grids++;
    begin(next);
    for (block.z = 0; block.z < blocks.z; block.z++) {
      for (block.y = 0; block.y < blocks.y; block.y++) {
        for (block.x = 0; block.x < blocks.x; block.x++) {
          run_block();
          if (!failure.empty()) return place() + ": " + failure;
        }
      }
    }
    return "";
  }

  std::string place() const {
    return "in block (" + std::to_string(block.x) + ", " + std::to_string(block.y) + ") of " +
           launch.function->name;
  }

  unsigned current;

 private:
  static Block& self(BlockView* view) { return *static_cast<Block*>(view); }

  // A grid is pending until all its descendants end, so at worst none ends before a tail starts.
  bool adopt(const Child& child) {
    const Function& parent = *launch.function;
    const char* name = parent.entry->is(child.kernel) ? parent.name.c_str()
                                                      : reinterpret_cast<const char*>(child.kernel);
    const Function* function = parent.sibling(name, child.shared_bytes);
    if (!function || child.blocks == 0 || child.threads - 1 >= function->entry->max_threads)
      return false;
    if (children.size() + tails.size() >= setting("PENDING_LAUNCHES", 2048)) return false;
    auto* args = static_cast<const char*>(child.args);
    std::vector copy(args, args + function->entry->args_bytes);
    const Launch next{
        function, {child.blocks, 1, 1}, {child.threads, 1, 1}, child.shared_bytes, copy.data()};
    (child.is_tail ? tails : children).emplace_back(next, std::move(copy));
    return true;
  }

  void begin(const Launch& next) {
    launch = next;
    blocks = launch.blocks;
    threads = launch.threads;
    count = threads.x * threads.y * threads.z;
    failure.clear();
    for (; stacks_made < count; stacks_made++) {
      if (mprotect(stacks + stacks_made * stack_stride, STACK_BYTES, PROT_READ | PROT_WRITE) != 0) {
        die("no memory for the threads' stacks");
      }
    }
    for (unsigned i = 0; i < count; i++) {
      all[i].index = {i % threads.x, i / threads.x % threads.y, i / threads.x / threads.y};
    }
    // Binding makes the loader allocate this host thread's storage.
    dynamic_shared = launch.function->entry->bind(this);
    dlinfo(launch.function->library, RTLD_DI_TLS_DATA, &all_shared);
  }

  void run_block() {
    memset(all_shared, POISON, launch.function->thread_local_bytes);
    launch.function->entry->bind(this);
    std::fill(std::begin(warps), std::end(warps), Warp{});
    for (unsigned i = 0; i < count; i++) {
      // Staggered tops keep the stacks out of each other's cache sets.
      all[i].fiber.prepare(stacks + i * stack_stride, STACK_BYTES - i % 16 * 256, thread_main);
      warps[i / WARP_SIZE].ready = warps[i / WARP_SIZE].alive |= 1u << i % WARP_SIZE;
    }
    std::fill_n(launch_failed, count, false);
    alive = count;
    arrived = {};
    backwards = block.x % 2;
    current = backwards ? count - 1 : 0;
    hand_over(host);

    unsigned char* guard = dynamic_shared + launch.shared_bytes;
    if (guard[0] != POISON || memcmp(guard, guard + 1, SHARED_GUARD_BYTES - 1) != 0) {
      failure = "it wrote past its " + std::to_string(launch.shared_bytes) +
                " bytes of dynamic shared memory";
    }
  }

  static void thread_main() {
    Block& block = *running;
    block.launch.function->entry->run(block.launch.args);
    block.leave();
  }

  // A thread that has ended counts as arrived wherever others wait for it.
  void leave() {
    Warp& warp = warps[current / WARP_SIZE];
    warp.alive &= ~(1u << current % WARP_SIZE);
    alive--;
    EACH(lane, warp.in_call) {
      if (warp.in_call >> lane & 1) try_call(current / WARP_SIZE * WARP_SIZE + lane);
    }
    try_barrier();
    hand_over(all[current].fiber);
  }

  // Switches from `from` to a thread that can run, or to the host when all have ended.
  void hand_over(Fiber& from) {
    unsigned number = current / WARP_SIZE;
    for (unsigned tried = 0; !warps[number].ready; tried++) {
      if (alive == 0) return from.switch_to(host);
      if (tried == WARP_SIZE) give_up(describe_deadlock());
      number = (number + (backwards ? -1 : 1)) % WARP_SIZE;
    }
    unsigned& ready = warps[number].ready;
    unsigned lane = backwards ? 31 - __builtin_clz(ready) : __builtin_ctz(ready);
    ready &= ~(1u << lane);
    current = number * WARP_SIZE + lane;
    thread = all[current].index;
    if (&all[current].fiber != &from) from.switch_to(all[current].fiber);
  }

  void give_up(const char* reason) {
    failure = reason;
    all[current].fiber.switch_to(host);
  }

  // Threads that all wait at the barrier would have passed it, so one is in a warp call.
  const char* describe_deadlock() {
    Warp* warp = std::find_if(warps, warps + WARP_SIZE, [](Warp& warp) { return warp.in_call; });
    unsigned waiter = (warp - warps) * WARP_SIZE + __builtin_ctz(warp->in_call);
    const char* calls[] = {"__syncwarp", "a shuffle", "a vote", "a match"};
    snprintf(deadlock, sizeof deadlock,
             "deadlock: thread %u waits in %s for lanes %08x, but lanes %08x are at __syncthreads, "
             "and lanes %08x are in warp calls that do not all agree",
             waiter, calls[unsigned(all[waiter].call)], all[waiter].mask, warp->at_barrier,
             warp->in_call);
    return deadlock;
  }

  unsigned long long join_call(WarpCall call, unsigned mask, unsigned long long value,
                               unsigned source) {
    Thread& own = all[current];
    unsigned bit = 1u << current % WARP_SIZE;
    if (!(mask & bit)) give_up("a lane made a warp call with a mask that leaves it out");
    own.call = call;
    own.mask = mask;
    own.value = value;
    own.source = source;
    warps[current / WARP_SIZE].in_call |= bit;
    try_call(current);
    hand_over(own.fiber);
    return own.result;
  }

  // Completes the call that `waiter` is in, if every live lane of its mask is in the same one.
  void try_call(unsigned waiter) {
    Warp& warp = warps[waiter / WARP_SIZE];
    const Thread& own = all[waiter];
    unsigned group = own.mask & warp.alive;
    if (group & ~warp.in_call) return;
    Thread* lanes = all + waiter / WARP_SIZE * WARP_SIZE;
    unsigned votes = 0;
    EACH(lane, group) {
      if (lanes[lane].mask != own.mask || lanes[lane].call != own.call) return;
      votes |= unsigned(lanes[lane].value != 0) << lane;
    }
    EACH(lane, group) {
      Thread& member = lanes[lane];
      if (own.call == WarpCall::shuffle) {
        member.result = group >> member.source & 1 ? lanes[member.source].value : POISON_WORD;
      } else if (own.call == WarpCall::match) {
        member.result = matches(lanes, group, member.value);
      } else {
        member.result = votes;
      }
    }
    warp.in_call &= ~group;
    warp.ready |= group;
  }

  static unsigned matches(const Thread* lanes, unsigned group, unsigned long long value) {
    unsigned equal = 0;
    EACH(lane, group) equal |= unsigned(lanes[lane].value == value) << lane;
    return equal;
  }

  Votes join_barrier(bool vote) {
    warps[current / WARP_SIZE].at_barrier |= 1u << current % WARP_SIZE;
    arrived.yes += vote;
    arrived.all++;
    try_barrier();
    hand_over(all[current].fiber);
    return passed;
  }

  void try_barrier() {
    if (arrived.all == 0 || arrived.all < alive) return;
    passed = std::exchange(arrived, {});
    for (Warp& warp : warps) warp.ready = std::exchange(warp.at_barrier, 0);
  }

  const size_t stack_stride;
  char* stacks;
  unsigned stacks_made = 0;

  Launch launch;
  // Launches made by kernels, each with its arguments.
  std::deque<std::pair<Launch, std::vector<char>>> children, tails;
  unsigned count;
  void* all_shared;
  unsigned char* dynamic_shared;
  std::string failure;
  char deadlock[256];

  Fiber host;
  Thread all[MAX_THREADS];
  Warp warps[MAX_THREADS / WARP_SIZE];
  unsigned alive;
  bool backwards;
  Votes arrived, passed;
};

// Names the kernel that made a bad access, and then lets the earlier handler have the fault.
void report_faults() {
  static struct sigaction earlier;
  struct sigaction action = {};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int) {
    if (running) {
      // The signal stack is too small for fprintf.
      std::string text = "emulated GPU: thread " + std::to_string(running->current) +
                         " made a bad memory access " + running->place() + "\n";
      [[maybe_unused]] ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    }
    sigaction(SIGSEGV, &earlier, nullptr);
  };
  sigaction(SIGSEGV, &action, &earlier);
}

}  // namespace

std::string run(const Launch& launch) {
  // Stacks are costly to make, so host threads share the idle ones.
  static std::mutex mutex;
  static auto& idle = *(report_faults(), new std::vector<Block*>);
  {
    std::lock_guard lock(mutex);
    if (idle.empty()) idle.push_back(new Block);
    running = idle.back();
    idle.pop_back();
  }
  std::string failure = running->run(launch);
  std::lock_guard lock(mutex);
  idle.push_back(std::exchange(running, nullptr));
  return failure;
}

EXPORT uint64_t emulator_grids(uint64_t) { return grids; }

}  // namespace emulator
