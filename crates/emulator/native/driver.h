// What the parts of the stand-in driver share. It exports only functions that CUDA 12.0 has, and
// cuFuncGetParamInfo, which works if the driver's version is 12.4 or later.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "kernel.h"
#include "tool.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

// Returns from the calling function if `status` is an error.
#define TRY(status) \
  if (Status failure = (status)) return failure

namespace emulator {

// CUresult.
enum Status : int {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NOT_INITIALIZED = 3,
  NO_DEVICE = 100,
  INVALID_DEVICE = 101,
  INVALID_IMAGE = 200,
  INVALID_CONTEXT = 201,
  NOT_FOUND = 500,
  LAUNCH_FAILED = 719,
  NOT_SUPPORTED = 801,
};

// Fresh device and shared memory holds this, so that reading it before writing shows.
constexpr unsigned char POISON = 0xcd;

// device.cpp

// The value of WOODLOT_EMULATOR_<name>.
uint64_t setting(const char* name, uint64_t otherwise);
unsigned driver_version();
unsigned capability();
bool has_pools();
// Returns `status`, and has cuGetErrorString give `reason` on this thread.
Status refuse(Status status, const std::string& reason);
// Ends the process, for a fault that a real device would not report.
[[noreturn]] void die(const std::string& reason);
Status need_context();
int current_device();
// 0 if there is none.
uintptr_t current_context();

// memory.cpp

uint64_t total_memory();
// Makes a module's variable count as device memory.
void add_variable(uint64_t address, size_t bytes);

// stream.cpp

struct Stream;
// Returns the reason that it failed, or nothing.
using Work = std::function<std::string()>;
Status enqueue(Stream* stream, Work work);
Status finish(Stream* stream);

// submit.cpp

// Starts the tool that CUDA_INJECTION64_PATH names.
void inject();
void announce_context(uintptr_t context);
// `cubin` is asked for only if a tool is watching.
void announce_module(const std::function<std::string()>& cubin);
bool is_capturing();

// Tells the tool of a call, and of its return.
class Watched {
 public:
  Watched(Call call, const void* arguments = nullptr, const char* kernel = nullptr);
  ~Watched();
  // Notes what the call returns.
  Status give(Status answer) { return Status(status = answer); }
  // Queues an operation of this call, or adds it to the graph that is capturing the stream.
  Status submit(const Operation& operation, Stream* stream, Work work);
  Work timed(Operation operation, Stream* stream, Work work) const;

 private:
  Call call;
  const Tool* watcher;
  int status = SUCCESS;
  CallData data;
};

// The same, for a call that is one operation.
Status submit(const Operation& operation, Stream* stream, Work work);
// Does an operation at once.
void perform(const Operation& operation, Work work);

// variables.cpp

struct Symbols {
  // The offset in the library, and the bytes, of each.
  std::map<std::string, std::pair<size_t, size_t>> variables;
  bool prints = false;
};

Symbols symbols_of(const std::string& library);
std::string elf_cubin(const std::string& kernel, const Symbols& symbols);

// block.cpp

struct Function {
  std::string name;
  const Entry* entry;
  void* library;
  size_t thread_local_bytes;
  // The kernel of that name in the same module, if it can have that much dynamic shared memory.
  std::function<const Function*(const std::string& name, unsigned shared_bytes)> sibling;
};

struct Launch {
  const Function* function;
  Index blocks, threads;
  unsigned shared_bytes;
  const void* args;
};

// Runs every block in turn, and returns the reason that one failed, or nothing.
std::string run(const Launch& launch);

}  // namespace emulator
