// The stand-in driver: modules, kernels, and the limits on a launch.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "driver.h"
#include "toolkit.h"

namespace emulator {

namespace {

std::atomic<uint64_t> launches{0};

struct Module;

struct Kernel : Function {
  Module* module;
  // The kernel's shared library, which is loaded on first use.
  std::string image;
  unsigned static_shared_bytes;
  std::atomic<unsigned> max_dynamic_shared_bytes;
};

template <class T>
T take(const char*& bytes) {
  T value;
  memcpy(&value, bytes, sizeof value);
  bytes += sizeof value;
  return value;
}

size_t thread_local_bytes(const std::string& image) {
  const char* at = image.data();
  auto file = take<ElfW(Ehdr)>(at);
  at = image.data() + file.e_phoff;
  for (int i = 0; i < file.e_phnum; i++) {
    if (auto segment = take<ElfW(Phdr)>(at); segment.p_type == PT_TLS) return segment.p_memsz;
  }
  die("a kernel's library has no thread-local storage");
}

Status load(Kernel& kernel) {
  // The loader knows a library by its path, so no path is used twice.
  static std::atomic<unsigned> loaded{0};
  const char* folder = getenv("TMPDIR");
  std::string path = std::string(folder ? folder : "/tmp") + "/woodlot-" + kernel.name + "-" +
                     std::to_string(loaded++) + "-XXXXXX";
  int file = mkstemp(path.data());
  if (file < 0) return refuse(INVALID_IMAGE, "could not make " + path);
  bool written =
      write(file, kernel.image.data(), kernel.image.size()) == ssize_t(kernel.image.size());
  close(file);
  kernel.library = written ? dlopen(path.c_str(), RTLD_NOW) : nullptr;
  unlink(path.c_str());
  if (!kernel.library)
    return refuse(INVALID_IMAGE, written ? dlerror() : "could not write " + path);

  kernel.thread_local_bytes = thread_local_bytes(kernel.image);
  kernel.static_shared_bytes =
      kernel.thread_local_bytes - sizeof(Binding) - MAX_SHARED_BYTES - SHARED_GUARD_BYTES;
  if (kernel.static_shared_bytes > DEFAULT_SHARED_BYTES) {
    return refuse(INVALID_IMAGE, kernel.name + " has more than 48 KiB of static shared memory");
  }
  kernel.max_dynamic_shared_bytes = DEFAULT_SHARED_BYTES - kernel.static_shared_bytes;
  kernel.entry =
      static_cast<const Entry*>(dlsym(kernel.library, ("emulator_kernel_" + kernel.name).c_str()));
  return SUCCESS;
}

struct Module {
  std::mutex mutex;
  std::map<std::string, Kernel> kernels;

  Status find(const std::string& name, Kernel** kernel) {
    std::lock_guard lock(mutex);
    auto found = kernels.find(name);
    if (found == kernels.end()) return refuse(NOT_FOUND, "named symbol not found");
    *kernel = &found->second;
    return (*kernel)->entry ? SUCCESS : load(**kernel);
  }
};

bool within(Index shape, Index limit) {
  return shape.x - 1 < limit.x && shape.y - 1 < limit.y && shape.z - 1 < limit.z;
}

// The start of a CUlaunchConfig.
struct Config {
  Index blocks, threads;
  unsigned shared_bytes;
  Stream* stream;
};

// Those of cuLaunchKernel, as CUPTI lays them out.
struct Arguments {
  Kernel* kernel;
  Config config;
  void **parameters, **extra;
};

Status check(const Kernel* kernel, const Config& config) {
  const auto& [blocks, threads, shared_bytes, stream] = config;
  if (!within(blocks, {0x7fffffff, 65535, 65535}) ||
      !within(threads, {MAX_THREADS, MAX_THREADS, 64})) {
    return refuse(INVALID_VALUE, "the grid is outside the device's limits");
  }
  if (threads.x * threads.y * threads.z > kernel->entry->max_threads) {
    return refuse(INVALID_VALUE, "more threads than its launch bounds allow");
  }
  if (shared_bytes > kernel->max_dynamic_shared_bytes) {
    return refuse(INVALID_VALUE, "more dynamic shared memory than it was allowed");
  }
  return SUCCESS;
}

// `shown` is what a tool sees of the arguments.
Status launch(Call kind, const void* shown, const Arguments& arguments) {
  const Kernel* kernel = arguments.kernel;
  const Config config = arguments.config;
  Watched call(kind, shown, kernel->name.c_str());
  TRY(call.give(check(kernel, config)));
  launches++;
  std::vector<char> args(kernel->entry->args_bytes);
  kernel->entry->pack(args.data(), arguments.parameters);
  return call.submit({Call::kernel, 0, kernel->name.c_str(), config.blocks}, config.stream, [=] {
    return run({kernel, config.blocks, config.threads, config.shared_bytes, args.data()});
  });
}

}  // namespace

EXPORT Status cuLinkCreate_v2(unsigned, int*, void**, std::string** state) {
  TRY(need_context());
  *state = new std::string;
  return SUCCESS;
}

EXPORT Status cuLinkAddData_v2(std::string* state, int, const char* data, size_t size) {
  if (link(*state, data, size, driver_version())) return SUCCESS;
  return refuse(INVALID_IMAGE, "the input is newer than the driver");
}

EXPORT Status cuLinkAddFile_v2(std::string*, int, const char* path) {
  return access(path, R_OK) == 0 ? SUCCESS : refuse(NOT_FOUND, "file not found");
}

EXPORT Status cuLinkComplete(std::string* state, const char** cubin, size_t* size) {
  *cubin = state->data();
  *size = state->size();
  return SUCCESS;
}

EXPORT Status cuLinkDestroy(std::string* state) {
  delete state;
  return SUCCESS;
}

EXPORT Status cuModuleLoadData(Module** module, const char* cubin) {
  TRY(need_context());
  auto header = take<CubinHeader>(cubin);
  if (header.magic != CUBIN_MAGIC || header.release / 1000 > driver_version() / 1000 ||
      !setting("MODULES", 1)) {
    return refuse(INVALID_IMAGE, "device kernel image is invalid");
  }
  const bool is_jetsons = header.architecture == 87 || header.architecture == 101;
  if (header.architecture / 10 != capability() / 10 || header.architecture > capability() ||
      (is_jetsons && header.architecture != capability())) {
    return refuse(INVALID_IMAGE, "no kernel image is available for execution on the device");
  }
  *module = new Module;
  for (unsigned i = 0; i < header.kernels; i++) {
    auto [name_bytes, library_bytes] = take<KernelHeader>(cubin);
    std::string name(cubin, name_bytes);
    Kernel& kernel = (*module)->kernels[name];
    kernel.name = name;
    kernel.module = *module;
    kernel.sibling = [all = *module](const std::string& name, unsigned shared_bytes) {
      Kernel* other;
      if (all->find(name, &other) != SUCCESS)
        die("a kernel launched " + name + ", which its module lacks");
      return shared_bytes <= other->max_dynamic_shared_bytes ? other : nullptr;
    };
    kernel.image.assign(cubin + name_bytes, library_bytes);
    cubin += name_bytes + library_bytes;
    announce_module([&] { return elf_cubin(name, symbols_of(kernel.image)); });
  }
  return SUCCESS;
}

// CUPTI's records may still name its kernels, so it stays.
EXPORT Status cuModuleUnload(Module*) { return need_context(); }

// Each kernel has its own copy of the variables that it uses, and this finds the first.
EXPORT Status cuModuleGetGlobal_v2(uint64_t* address, size_t* bytes, Module* module,
                                   const char* name) {
  TRY(need_context());
  for (auto& [own, listed] : module->kernels) {
    const Symbols symbols = symbols_of(listed.image);
    if (!symbols.variables.count(name)) continue;
    Kernel* kernel;
    TRY(module->find(own, &kernel));
    link_map* library;
    dlinfo(kernel->library, RTLD_DI_LINKMAP, &library);
    *address = library->l_addr + symbols.variables.at(name).first;
    *bytes = symbols.variables.at(name).second;
    add_variable(*address, *bytes);
    return SUCCESS;
  }
  return refuse(NOT_FOUND, "named symbol not found");
}

EXPORT Status cuKernelGetFunction(Kernel**, void*) {
  return refuse(NOT_SUPPORTED, "libraries are not emulated");
}

EXPORT Status cuFuncGetModule(Module** module, Kernel* kernel) {
  *module = kernel->module;
  return need_context();
}

// It gives no offsets, since arguments cannot be passed in one buffer.
EXPORT Status cuFuncGetParamInfo(Kernel* kernel, size_t place, size_t* offset, size_t* bytes) {
  if (driver_version() < 12040) die("cuFuncGetParamInfo came with CUDA 12.4");
  for (size_t at = 0; at <= place; at++) {
    *bytes = kernel->entry->parameter_bytes[at];
    if (*bytes == 0) return refuse(INVALID_VALUE, "the kernel has fewer parameters");
  }
  *offset = 0;
  return need_context();
}

EXPORT Status cuModuleGetFunction(Kernel** kernel, Module* module, const char* name) {
  TRY(need_context());
  return module->find(name, kernel);
}

EXPORT Status cuFuncGetAttribute(int* value, int attribute, Kernel* kernel) {
  constexpr int STATIC_SHARED_BYTES = 1;
  if (attribute != STATIC_SHARED_BYTES) return refuse(INVALID_VALUE, "not an emulated attribute");
  *value = kernel->static_shared_bytes;
  return need_context();
}

EXPORT Status cuFuncSetAttribute(Kernel* kernel, int attribute, int value) {
  constexpr int MAX_DYNAMIC_SHARED_BYTES = 8;
  if (attribute != MAX_DYNAMIC_SHARED_BYTES) {
    return refuse(INVALID_VALUE, "not an emulated attribute");
  }
  if (value < 0 || value + kernel->static_shared_bytes > MAX_SHARED_BYTES) {
    return refuse(INVALID_VALUE, "more shared memory than a block can have");
  }
  kernel->max_dynamic_shared_bytes = value;
  return need_context();
}

EXPORT Status cuLaunchKernel(Kernel* kernel, unsigned blocks_x, unsigned blocks_y,
                             unsigned blocks_z, unsigned threads_x, unsigned threads_y,
                             unsigned threads_z, unsigned shared_bytes, Stream* stream,
                             void** parameters, void**) {
  const Config config{
      {blocks_x, blocks_y, blocks_z}, {threads_x, threads_y, threads_z}, shared_bytes, stream};
  const Arguments arguments{kernel, config, parameters, nullptr};
  return launch(Call::kernel, &arguments, arguments);
}

// Blocks still run in turn, so they cannot wait for each other.
EXPORT Status cuLaunchCooperativeKernel(Kernel* kernel, unsigned x, unsigned y, unsigned z,
                                        unsigned a, unsigned b, unsigned c, unsigned shared_bytes,
                                        Stream* stream, void** parameters) {
  const Arguments arguments{
      kernel, {{x, y, z}, {a, b, c}, shared_bytes, stream}, parameters, nullptr};
  return launch(Call::cooperative_kernel, &arguments, arguments);
}

// Attributes are ignored.
EXPORT Status cuLaunchKernelEx(const Config* config, Kernel* kernel, void** parameters, void**) {
  const void* shown[] = {config, kernel, parameters, nullptr};
  return launch(Call::extended_kernel, shown, {kernel, *config, parameters, nullptr});
}

EXPORT uint64_t emulator_launches(uint64_t) { return launches; }

}  // namespace emulator
