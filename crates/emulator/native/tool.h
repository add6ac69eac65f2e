// What the stand-in driver tells the stand-in CUPTI.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernel.h"

namespace emulator {

// The driver's functions that a tool can watch, by CUPTI's numbers for them.
enum class Call : uint32_t {
  memset = 216,
  allocate = 243,
  free = 245,
  allocate_pinned = 271,
  pageable_to_device = 276,
  to_device = 277,
  pageable_to_host = 278,
  to_host = 279,
  kernel = 307,
  to_peer = 319,
  share = 328,
  allocate_managed = 371,
  cooperative_kernel = 477,
  end_capture = 497,
  graph = 514,
  begin_capture = 539,
  free_to_pool = 600,
  allocate_from_pool = 611,
  add_memory_node = 638,
  extended_kernel = 652,
  add_node = 723,
};

struct Operation {
  Call call;
  uint64_t bytes = 0;
  const char* kernel = nullptr;
  Index blocks = {};
  bool is_in_graph = false;
  uint32_t device = 0, stream = 0;
  // The number of the call that launched it, which a graph's operations share.
  uint32_t correlation = 0;
};

// CUpti_CallbackData.
struct CallData {
  uint32_t is_return;
  const char* function;
  const void* arguments;
  const int* status;
  const char* kernel;
  uintptr_t context;
  uint64_t unused[2];
  uint32_t correlation;
};

struct Tool {
  void (*context_created)(uintptr_t context);
  void (*module_loaded)(const char* cubin, size_t bytes);
  void (*called)(Call, const CallData&);
  // Returns a ticket for `finished`, or 0.
  uint64_t (*queued)(const Operation&);
  void (*finished)(uint64_t ticket, uint64_t start, uint64_t end);
};

}  // namespace emulator
