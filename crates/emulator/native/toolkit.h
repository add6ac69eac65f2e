// What the stand-ins for NVRTC, nvJitLink and the driver's linker share.
#pragma once
#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <string>

#include "kernel.h"

namespace emulator {

// A library takes its release from the end of its file's name, so a copy can play another. A link
// to it plays the same.
inline unsigned own_release() {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(own_release), &self);
  std::error_code ignored;
  std::string name = std::filesystem::weakly_canonical(self.dli_fname, ignored).filename();
  unsigned major = 0, minor = 0;
  sscanf(name.c_str(), "%*[^.].so.%u.%u", &major, &minor);
  return 1000 * major + 10 * minor;
}

// The device runtime is in the prelude, so linking only puts the cubins' kernels together. A linker
// refuses the code of a later release than its own.
inline bool link(std::string& linked, const char* cubin, size_t size, unsigned linker_release) {
  CubinHeader header, earlier{};
  memcpy(&header, cubin, sizeof header);
  if (header.magic != CUBIN_MAGIC || header.release > linker_release) return false;
  linked.copy(reinterpret_cast<char*>(&earlier), sizeof earlier);
  header.kernels += earlier.kernels;
  linked.replace(0, sizeof header, reinterpret_cast<const char*>(&header), sizeof header);
  linked.append(cubin + sizeof header, size - sizeof header);
  return true;
}

}  // namespace emulator
