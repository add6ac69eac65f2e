// What a compiled kernel and the stand-in driver know of each other.
//
// A "cubin" here is a CubinHeader, then for each kernel a KernelHeader, its name, and a shared
// library that holds it alone. That library's thread-local storage is the kernel's shared memory.
#pragma once

namespace emulator {

constexpr unsigned WARP_SIZE = 32;
constexpr unsigned MAX_THREADS = 1024;
constexpr unsigned DEFAULT_SHARED_BYTES = 48 << 10;
constexpr unsigned MAX_SHARED_BYTES = 64 << 10;
// Bytes after a block's dynamic shared memory, which it must leave alone.
constexpr unsigned SHARED_GUARD_BYTES = 4 << 10;

struct Index {
  unsigned x, y, z;
};

enum class WarpCall : unsigned { sync, shuffle, ballot, match };

struct Votes {
  unsigned yes, all;
};

// A launch that a kernel makes. Any kernel but itself is one that its file only declares, and whose
// address is that of its name.
struct Child {
  void (*kernel)();
  unsigned blocks, threads, shared_bytes;
  bool is_tail;
  const void* args;
};

// The running block, as its threads see it.
struct BlockView {
  Index thread, block, threads, blocks;
  // Waits for the lanes in `mask`. Only a shuffle reads `source`, the lane to take a value from.
  unsigned long long (*warp_call)(BlockView*, WarpCall, unsigned mask, unsigned long long value,
                                  unsigned source);
  // Waits for the block, and counts the votes.
  Votes (*barrier)(BlockView*, bool vote);
  // Ends the launch with an error, and never returns.
  void (*fail)(BlockView*, const char* reason);
  // Queues a launch, and says whether there was room for it.
  bool (*launch_child)(BlockView*, const Child&);
  // What cudaGetLastError gives each thread.
  bool launch_failed[MAX_THREADS];
};

// A kernel's one thread-local variable that is not shared memory.
struct alignas(16) Binding {
  BlockView* view;
};

// What a kernel's library exports, as emulator_kernel_<name>.
struct Entry {
  void (*run)(const void* args);
  // Gives this host thread's kernel its block, and returns its dynamic shared memory.
  unsigned char* (*bind)(BlockView*);
  // Lays the parameters out as `run` takes them, in `args_bytes`.
  void (*pack)(void* args, void* const* parameters);
  unsigned args_bytes;
  // The bytes of each parameter, and then 0.
  const unsigned* parameter_bytes;
  unsigned max_threads;
  bool (*is)(void (*kernel)());
};

constexpr unsigned CUBIN_MAGIC = 0x756d6521;

// `release` is the compiler's, as cuDriverGetVersion would give it.
struct CubinHeader {
  unsigned magic, release, architecture, kernels;
};

struct KernelHeader {
  unsigned name_bytes, library_bytes;
};

}  // namespace emulator
