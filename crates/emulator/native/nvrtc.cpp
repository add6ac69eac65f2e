// The stand-in NVRTC: compiles CUDA source with g++, into the cubin that kernel.h describes.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "toolkit.h"

#define EXPORT extern "C" __attribute__((visibility("default"))) int

namespace {

using namespace emulator;
using std::string;
namespace fs = std::filesystem;

constexpr int SUCCESS = 0, ERROR_COMPILATION = 6;

constexpr char COMPILE[] =
    "g++ -std=c++17 -x c++ -nostdinc -O1 -ffp-contract=off -fno-math-errno -fno-exceptions -fPIC "
    "-fno-extern-tls-init -fvisibility=hidden -ffunction-sections -fdata-sections "
    "-fstack-clash-protection -w -fmax-errors=10 ";

struct Program {
  string name, source;
  std::vector<std::pair<string, string>> headers;
  string log, cubin;
};

struct Kernel {
  string name, launch_bounds;
};

std::vector<int> architectures() {
  if (own_release() < 12080) return {70, 75, 80, 86, 87, 89, 90};
  if (own_release() < 13000) return {70, 75, 80, 86, 87, 89, 90, 100, 101, 120};
  return {75, 80, 86, 87, 89, 90, 100, 103, 110, 120};
}

// The threads that a multiprocessor holds.
unsigned resident_threads(unsigned architecture) {
  if (architecture == 75) return 1024;
  return architecture == 80 || architecture / 10 == 9 || architecture / 10 == 10 ? 2048 : 1536;
}

// A temporary folder to compile in.
class Workshop {
 public:
  Workshop() {
    string pattern = fs::temp_directory_path() / "woodlot-nvrtc-XXXXXX";
    if (!mkdtemp(pattern.data())) throw std::runtime_error("could not make " + pattern);
    folder = pattern;
  }

  ~Workshop() {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  void write(const string& name, const string& text) {
    fs::create_directories((folder / name).parent_path());
    std::ofstream(folder / name) << text;
  }

  string read(const string& name) {
    std::ostringstream text;
    text << std::ifstream(folder / name).rdbuf();
    return text.str();
  }

  void run(const string& command) {
    string line = "cd '" + folder.string() + "' && " + command + " 2>log";
    if (system(line.c_str()) != 0) throw std::runtime_error(read("log"));
  }

 private:
  fs::path folder;
};

// Finds each `__global__ void [__launch_bounds__(...)] name(` in preprocessed source: those with a
// body, or those with none.
std::vector<Kernel> find_kernels(const string& text, bool with_body) {
  std::vector<Kernel> kernels;
  for (size_t at = 0; (at = text.find("__global__", at)) != string::npos;) {
    Kernel kernel;
    while (kernel.name.empty()) {
      size_t open = text.find('(', at);
      if (open == string::npos) return kernels;
      size_t end = text.find_last_not_of(" \n", open - 1) + 1;
      size_t start = text.find_last_of(" \n)", end - 1) + 1;
      at = open + 1;
      for (int depth = 1; depth > 0 && at < text.size(); at++) {
        depth += (text[at] == '(') - (text[at] == ')');
      }
      string word = text.substr(start, end - start);
      if (word == "__launch_bounds__") {
        kernel.launch_bounds = "," + text.substr(open + 1, at - open - 2);
      } else {
        kernel.name = word;
      }
    }
    if ((text[text.find_first_not_of(" \n", at)] != ';') == with_body) kernels.push_back(kernel);
  }
  return kernels;
}

template <class T>
string bytes_of(const T& value) {
  return string(reinterpret_cast<const char*>(&value), sizeof value);
}

string compile(const Program& program, const std::vector<string>& options) {
  unsigned architecture = 0;
  string defines;
  bool is_relocatable = false;
  for (const string& option : options) {
    if (sscanf(option.c_str(), "--gpu-architecture=sm_%u", &architecture) == 1) {
      defines += "#define __CUDA_ARCH__ " + std::to_string(architecture * 10) + "\n";
    } else if (option == "--relocatable-device-code=true") {
      is_relocatable = true;
    } else if (option != "--std=c++17" && option != "--fmad=false" &&
               option != "--generate-line-info") {
      throw std::runtime_error("the emulated NVRTC has no option " + option);
    }
  }

  // Preprocess, so that kernels made by macros or left out by conditions are seen as they are.
  Workshop shop;
  for (auto& [name, text] : program.headers) shop.write("include/" + name, text);
  shop.write("source.cu", "#include \"" PRELUDE "\"\n" + defines + "#line 1 \"" + program.name +
                              "\"\n" + program.source);
  shop.run(COMPILE + string("-Iinclude -E source.cu -o whole.cu"));
  string text = shop.read("whole.cu");
  for (size_t at; is_relocatable && (at = text.find("<<<")) != string::npos;) {
    text.replace(text.find(">>>", at), 3, ")").replace(at, 3, " * emulator::Chevrons(");
  }

  // The address of a kernel from another file is that of its name.
  std::vector<Kernel> kernels = find_kernels(text, true);
  for (const Kernel& declared : find_kernels(text, false)) {
    const string& name = declared.name;
    const auto is_it = [&](const Kernel& kernel) { return kernel.name == name; };
    if (std::any_of(kernels.begin(), kernels.end(), is_it)) continue;
    text +=
        "asm(\".pushsection .rodata; " + name + ": .asciz \\\"" + name + "\\\"; .popsection\");\n";
  }
  for (auto& [name, bounds] : kernels) {
    text += "extern \"C\" __attribute__((visibility(\"default\"))) constexpr emulator::Entry " +
            ("emulator_kernel_" + name) + " = emulator::entry<" + name + ">(" + name + bounds +
            ");\n";
    // NVIDIA's compiler only warns of this, and drops the bound.
    text += "static_assert(emulator::fits(" + std::to_string(resident_threads(architecture)) +
            bounds + "), \"" + name + " asks for more threads than a multiprocessor has\");\n";
  }
  shop.write("whole.cu", text);
  shop.run(COMPILE + string("-D__global__= '-D__launch_bounds__(...)=' -c whole.cu -o whole.o"));

  // Link each kernel alone, which leaves it only the shared memory that it uses.
  string cubin =
      bytes_of(CubinHeader{CUBIN_MAGIC, own_release(), architecture, unsigned(kernels.size())});
  for (auto& [name, bounds] : kernels) {
    shop.write("exports", "{ global: emulator_kernel_" + name + "; local: *; };");
    shop.run(
        "g++ -shared -nostdlib -Wl,--gc-sections,--version-script=exports,--no-undefined "
        "whole.o -lm -lgcc -lc -o kernel.so");
    string library = shop.read("kernel.so");
    cubin += bytes_of(KernelHeader{unsigned(name.size()), unsigned(library.size())});
    cubin += name + library;
  }
  return cubin;
}

}  // namespace

EXPORT nvrtcVersion(int* major, int* minor) {
  *major = own_release() / 1000;
  *minor = own_release() % 1000 / 10;
  return SUCCESS;
}

EXPORT nvrtcGetNumSupportedArchs(int* count) {
  *count = architectures().size();
  return SUCCESS;
}

EXPORT nvrtcGetSupportedArchs(int* list) {
  for (int architecture : architectures()) *list++ = architecture;
  return SUCCESS;
}

EXPORT nvrtcCreateProgram(Program** program, const char* source, const char* name, int headers,
                          const char* const* texts, const char* const* names) {
  *program = new Program{name, source, {}, {}, {}};
  for (int i = 0; i < headers; i++) (*program)->headers.emplace_back(names[i], texts[i]);
  return SUCCESS;
}

EXPORT nvrtcDestroyProgram(Program** program) {
  delete *program;
  *program = nullptr;
  return SUCCESS;
}

EXPORT nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  try {
    program->cubin = compile(*program, {options, options + count});
    return SUCCESS;
  } catch (const std::exception& error) {
    program->log = error.what();
    return ERROR_COMPILATION;
  }
}

EXPORT nvrtcGetProgramLogSize(Program* program, size_t* size) {
  *size = program->log.size() + 1;
  return SUCCESS;
}

EXPORT nvrtcGetProgramLog(Program* program, char* log) {
  strcpy(log, program->log.c_str());
  return SUCCESS;
}

EXPORT nvrtcGetCUBINSize(Program* program, size_t* size) {
  *size = program->cubin.size();
  return SUCCESS;
}

EXPORT nvrtcGetCUBIN(Program* program, char* cubin) {
  memcpy(cubin, program->cubin.data(), program->cubin.size());
  return SUCCESS;
}
