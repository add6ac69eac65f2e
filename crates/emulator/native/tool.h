// What the stand-in driver tells the stand-in CUPTI.
#pragma once

#include <cstdint>

namespace emulator {

// The driver's functions that give a GPU work, by CUPTI's numbers for them.
enum class Call : uint32_t {
  memset = 216,
  pageable_to_device = 276,
  to_device = 277,
  to_host = 279,
  kernel = 307,
  to_peer = 319,
  graph = 514,
};

struct Operation {
  Call call;
  uint64_t bytes = 0;
  const char* kernel = nullptr;
  uint32_t device = 0, stream = 0;
  // The number of the call that launched it, which a graph's operations share.
  uint32_t correlation = 0;
};

struct Tool {
  void (*context_created)();
  void (*called)(Call, uint32_t correlation, bool is_return);
  // Returns a ticket for `finished`, or 0.
  uint64_t (*queued)(const Operation&);
  void (*finished)(uint64_t ticket, uint64_t start, uint64_t end);
};

}  // namespace emulator
