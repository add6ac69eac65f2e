// A library that calls CUDA for 2 s while it is being loaded, and so while it has the loader's
// lock.
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void start(void) {
  void* driver = dlopen(getenv("WOODLOT_CUDA_DRIVER"), RTLD_NOW);
  int (*allocate)(size_t*, size_t) = dlsym(driver, "cuMemAlloc_v2");
  for (size_t round = 0, address; round < 200; round++) {
    if (allocate(&address, 8) != 0) abort();
    usleep(10000);
  }
}
