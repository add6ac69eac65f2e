// The stand-in nvJitLink. Its handle is the cubin so far.
#include <unistd.h>

#include "toolkit.h"

#define EXPORT extern "C" __attribute__((visibility("default"))) int

using namespace emulator;
using std::string;

constexpr int SUCCESS = 0, MISSING_ARCH = 2, INVALID_INPUT = 3;
constexpr int INPUT_CUBIN = 1, INPUT_LIBRARY = 6;

EXPORT nvJitLinkVersion(unsigned* major, unsigned* minor) {
  *major = own_release() / 1000;
  *minor = own_release() % 1000 / 10;
  return SUCCESS;
}

EXPORT nvJitLinkCreate(string** linked, unsigned count, const char** options) {
  unsigned architecture;
  if (count != 1 || sscanf(options[0], "-arch=sm_%u", &architecture) != 1) return MISSING_ARCH;
  *linked = new string;
  return SUCCESS;
}

EXPORT nvJitLinkDestroy(string** linked) {
  delete *linked;
  return SUCCESS;
}

EXPORT nvJitLinkAddData(string* linked, int type, const char* data, size_t size) {
  return type == INPUT_CUBIN && link(*linked, data, size, own_release()) ? SUCCESS : INVALID_INPUT;
}

EXPORT nvJitLinkAddFile(string*, int type, const char* path) {
  return type == INPUT_LIBRARY && access(path, R_OK) == 0 ? SUCCESS : INVALID_INPUT;
}

EXPORT nvJitLinkComplete(string*) { return SUCCESS; }

EXPORT nvJitLinkGetLinkedCubinSize(string* linked, size_t* size) {
  *size = linked->size();
  return SUCCESS;
}

EXPORT nvJitLinkGetLinkedCubin(string* linked, char* cubin) {
  linked->copy(cubin, linked->size());
  return SUCCESS;
}

EXPORT nvJitLinkGetErrorLogSize(string*, size_t* size) {
  *size = 0;
  return SUCCESS;
}

EXPORT nvJitLinkGetErrorLog(string*, char*) { return SUCCESS; }
