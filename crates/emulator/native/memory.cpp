// The stand-in driver: device memory, which is host memory between two guard zones, and copies.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "driver.h"

namespace emulator {

namespace {

constexpr size_t ALIGNMENT = 256;
constexpr size_t GUARD_BYTES = 4096;

// The start and size of each allocation.
using Ranges = std::map<uint64_t, size_t>;

struct Memory {
  std::mutex mutex;
  // Managed memory is among the device's too, and is never freed.
  Ranges device, pinned, managed;
  // The device of each allocation, and its context unless it came from the pool.
  std::map<uint64_t, std::pair<int, uint64_t>> owners;
  uint64_t total = setting("MEMORY", uint64_t{2} << 30);
  uint64_t used = 0;
  // Freed bytes that the pool has not handed back.
  uint64_t kept = 0;
  uint64_t allocations = 0;
  uint64_t failing_allocation = setting("FAIL_ALLOCATION", 0);
};

// Never destroyed: other threads may still free buffers while the process exits.
Memory& memory = *new Memory;

bool covers(const Ranges& ranges, uint64_t address, size_t bytes) {
  auto after = ranges.upper_bound(address);
  if (after == ranges.begin()) return false;
  auto [start, size] = *--after;
  return bytes <= size && address - start <= size - bytes;
}

Status need_device_range(uint64_t address, size_t bytes) {
  std::lock_guard lock(memory.mutex);
  if (covers(memory.device, address, bytes)) return SUCCESS;
  return refuse(INVALID_VALUE, std::to_string(bytes) + " bytes reach outside a device allocation");
}

Status need_pinned_range(const void* address, size_t bytes) {
  std::lock_guard lock(memory.mutex);
  if (covers(memory.pinned, reinterpret_cast<uint64_t>(address), bytes)) return SUCCESS;
  return refuse(NOT_SUPPORTED, "a copy reaches outside pinned memory");
}

Status need_pools() {
  TRY(need_context());
  return has_pools() ? SUCCESS : refuse(NOT_SUPPORTED, "this device has no memory pools");
}

Status allocate(uint64_t* address, size_t bytes, bool from_pool) {
  if (bytes == 0) return refuse(INVALID_VALUE, "an allocation of no bytes");
  std::lock_guard lock(memory.mutex);
  void* start;
  if (++memory.allocations == memory.failing_allocation ||
      bytes > memory.total - std::min(memory.total, memory.used) ||
      posix_memalign(&start, ALIGNMENT, bytes + 2 * GUARD_BYTES) != 0) {
    return refuse(OUT_OF_MEMORY, "out of memory");
  }
  memset(start, POISON, bytes + 2 * GUARD_BYTES);
  *address = reinterpret_cast<uint64_t>(start) + GUARD_BYTES;
  memory.device[*address] = bytes;
  memory.owners[*address] = {current_device(), from_pool ? 0 : current_device() + 1};
  memory.used += bytes;
  memory.kept -= std::min<uint64_t>(memory.kept, bytes);
  return SUCCESS;
}

void release(uint64_t address, bool to_pool) {
  std::lock_guard lock(memory.mutex);
  auto found = memory.device.find(address);
  if (found == memory.device.end()) die("an address was freed that is not allocated");
  size_t bytes = found->second;
  memory.device.erase(found);
  memory.owners.erase(address);
  memory.used -= bytes;
  if (to_pool) memory.kept += bytes;

  auto* start = reinterpret_cast<unsigned char*>(address);
  for (unsigned char* guard : {start - GUARD_BYTES, start + bytes}) {
    auto* hit = std::find_if(guard, guard + GUARD_BYTES, [](auto byte) { return byte != POISON; });
    if (hit != guard + GUARD_BYTES) {
      die("a kernel wrote outside an allocation of " + std::to_string(bytes) +
          " bytes, at offset " + std::to_string(hit - start));
    }
  }
  explicit_bzero(start, bytes);
  free(start - GUARD_BYTES);
}

Work copy(void* to, const void* from, size_t bytes) {
  return [=] {
    memcpy(to, from, bytes);
    return "";
  };
}

}  // namespace

uint64_t total_memory() {
  std::lock_guard lock(memory.mutex);
  return memory.total;
}

void add_variable(uint64_t address, size_t bytes) {
  std::lock_guard lock(memory.mutex);
  memory.device[address] = bytes;
  memory.owners[address] = {current_device(), current_context()};
}

EXPORT Status cuMemGetInfo_v2(size_t* free, size_t* total) {
  std::lock_guard lock(memory.mutex);
  *total = memory.total;
  *free = memory.total - std::min(memory.total, memory.used + memory.kept);
  return need_context();
}

EXPORT Status cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  TRY(need_context());
  const std::pair arguments{address, bytes};
  Watched call(Call::allocate, &arguments);
  return call.give(allocate(address, bytes, false));
}

EXPORT Status cuMemAllocManaged(uint64_t* address, size_t bytes, unsigned) {
  TRY(need_context());
  const std::pair arguments{address, bytes};
  Watched call(Call::allocate_managed, &arguments);
  TRY(call.give(allocate(address, bytes, false)));
  std::lock_guard lock(memory.mutex);
  memory.managed[*address] = bytes;
  return SUCCESS;
}

EXPORT Status cuMemFree_v2(uint64_t address) {
  TRY(need_context());
  Watched call(Call::free, &address);
  release(address, false);
  return SUCCESS;
}

// No other process can use the handle.
EXPORT Status cuIpcGetMemHandle(void* handle, uint64_t address) {
  const std::pair arguments{handle, address};
  Watched call(Call::share, &arguments);
  return call.give(need_device_range(address, 1));
}

// An address that CUDA does not know is no error, and has zeros for answers.
EXPORT Status cuPointerGetAttributes(unsigned count, int* asked, void** answers, uint64_t address) {
  enum { CONTEXT = 1, TYPE, ON_GPU, MANAGED = 8, ORDINAL, BYTES = 12, MAPPED, ACCESS = 16 };
  constexpr int ON_HOST = 1, ON_DEVICE = 2, READ_AND_WRITE = 3;
  std::lock_guard lock(memory.mutex);
  const bool is_device = covers(memory.device, address, 1);
  const bool is_known = is_device || covers(memory.pinned, address, 1);
  std::pair<int, uint64_t> owner{};
  if (is_device) owner = (--memory.owners.upper_bound(address))->second;
  const Ranges& ranges = is_device ? memory.device : memory.pinned;
  const std::map<int, uint64_t> words = {
      {CONTEXT, owner.second},
      {ON_GPU, is_known ? address : 0},
      {BYTES, is_known ? (--ranges.upper_bound(address))->second : 0}};
  const std::map<int, int> numbers = {{TYPE, is_device ? ON_DEVICE : is_known * ON_HOST},
                                      {MANAGED, covers(memory.managed, address, 1)},
                                      {ORDINAL, owner.first},
                                      {MAPPED, is_known},
                                      {ACCESS, is_known * READ_AND_WRITE}};
  for (unsigned i = 0; i < count; i++) {
    if (words.count(asked[i])) {
      *static_cast<uint64_t*>(answers[i]) = words.at(asked[i]);
    } else if (numbers.count(asked[i])) {
      *static_cast<int*>(answers[i]) = numbers.at(asked[i]);
    } else {
      return refuse(INVALID_VALUE, "not an emulated attribute");
    }
  }
  return SUCCESS;
}

// Every pool is the one pool.
EXPORT Status cuMemPoolCreate(void** pool, const int* properties) {
  constexpr int PINNED = 1, ON_DEVICE = 1, WORDS = 22;
  if (properties[0] != PINNED || properties[2] != ON_DEVICE ||
      std::any_of(properties + 4, properties + WORDS, [](int word) { return word != 0; })) {
    return refuse(INVALID_VALUE, "the pool's properties are wrong");
  }
  *pool = &memory;
  return need_pools();
}

EXPORT Status cuMemPoolSetAttribute(void*, int attribute, uint64_t*) {
  constexpr int RELEASE_THRESHOLD = 4;
  if (attribute != RELEASE_THRESHOLD) return refuse(INVALID_VALUE, "not an emulated attribute");
  return need_pools();
}

EXPORT Status cuMemPoolGetAttribute(void*, int attribute, uint64_t* value) {
  constexpr int RESERVED = 5, USED = 7;
  if (attribute != RESERVED && attribute != USED) {
    return refuse(INVALID_VALUE, "not an emulated attribute");
  }
  std::lock_guard lock(memory.mutex);
  *value = memory.used + (attribute == RESERVED ? memory.kept : 0);
  return need_pools();
}

EXPORT Status cuMemPoolTrimTo(void*, size_t keep) {
  std::lock_guard lock(memory.mutex);
  memory.kept = std::min(memory.kept, keep - std::min<uint64_t>(keep, memory.used));
  return need_pools();
}

EXPORT Status cuMemAllocFromPoolAsync(uint64_t* address, size_t bytes, void*, Stream*) {
  TRY(need_pools());
  const std::pair arguments{address, bytes};
  Watched call(Call::allocate_from_pool, &arguments);
  return call.give(allocate(address, bytes, true));
}

EXPORT Status cuMemFreeAsync(uint64_t address, Stream* stream) {
  TRY(need_pools());
  Watched call(Call::free_to_pool, &address);
  Status status = finish(stream);
  release(address, true);
  return status;
}

EXPORT Status cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  TRY(need_context());
  const std::pair arguments{address, bytes};
  Watched call(Call::allocate_pinned, &arguments);
  if (posix_memalign(address, ALIGNMENT, bytes) != 0)
    return call.give(refuse(OUT_OF_MEMORY, "out of memory"));
  std::lock_guard lock(memory.mutex);
  memory.pinned[reinterpret_cast<uint64_t>(*address)] = bytes;
  return SUCCESS;
}

EXPORT Status cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t bytes, Stream* stream) {
  TRY(need_device_range(to, bytes));
  TRY(need_pinned_range(from, bytes));
  return submit({Call::to_device, bytes}, stream, copy(reinterpret_cast<void*>(to), from, bytes));
}

EXPORT Status cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes, Stream* stream) {
  TRY(need_device_range(from, bytes));
  TRY(need_pinned_range(to, bytes));
  return submit({Call::to_host, bytes}, stream, copy(to, reinterpret_cast<void*>(from), bytes));
}

EXPORT Status cuMemcpyHtoD_v2(uint64_t to, const void* from, size_t bytes) {
  TRY(need_context());
  TRY(need_device_range(to, bytes));
  perform({Call::pageable_to_device, bytes}, copy(reinterpret_cast<void*>(to), from, bytes));
  return SUCCESS;
}

EXPORT Status cuMemcpyDtoH_v2(void* to, uint64_t from, size_t bytes) {
  TRY(need_context());
  TRY(need_device_range(from, bytes));
  perform({Call::pageable_to_host, bytes}, copy(to, reinterpret_cast<void*>(from), bytes));
  return SUCCESS;
}

EXPORT Status cuMemcpyPeerAsync(void* to, void*, void* from, void*, size_t bytes, Stream* stream) {
  for (void* side : {to, from}) TRY(need_device_range(reinterpret_cast<uint64_t>(side), bytes));
  return submit({Call::to_peer, bytes}, stream, copy(to, from, bytes));
}

EXPORT Status cuMemsetD8Async(uint64_t to, unsigned char byte, size_t bytes, Stream* stream) {
  TRY(need_device_range(to, bytes));
  return submit({Call::memset, bytes}, stream, [=] {
    memset(reinterpret_cast<void*>(to), byte, bytes);
    return "";
  });
}

// The controls of controls.rs.

EXPORT uint64_t emulator_fail_allocation(uint64_t nth) {
  std::lock_guard lock(memory.mutex);
  return memory.failing_allocation = memory.allocations + nth;
}

EXPORT uint64_t emulator_set_memory(uint64_t bytes) {
  std::lock_guard lock(memory.mutex);
  memory.kept = 0;
  return memory.total = bytes;
}

EXPORT uint64_t emulator_allocations(uint64_t) {
  std::lock_guard lock(memory.mutex);
  return memory.allocations;
}

EXPORT uint64_t emulator_live_allocations(uint64_t) {
  std::lock_guard lock(memory.mutex);
  return memory.device.size();
}

}  // namespace emulator
