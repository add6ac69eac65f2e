// The stand-in driver: what a kernel's library holds, and the ELF cubin that would say the same.
#include <link.h>

#include <cstring>

#include "driver.h"

namespace emulator {

namespace {

template <class T>
T read(const std::string& file, size_t offset, size_t place = 0) {
  T value;
  memcpy(&value, file.data() + offset + place * sizeof value, sizeof value);
  return value;
}

template <class T>
void append(std::string& file, const T& value) {
  file.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

Symbols symbols_of(const std::string& library) {
  Symbols symbols;
  const auto header = read<Elf64_Ehdr>(library, 0);
  const auto section = [&](size_t at) { return read<Elf64_Shdr>(library, header.e_shoff, at); };
  for (size_t at = 0; at < header.e_shnum; at++) {
    const Elf64_Shdr table = section(at);
    for (size_t place = 0;
         table.sh_type == SHT_SYMTAB && place < table.sh_size / table.sh_entsize;) {
      const auto symbol = read<Elf64_Sym>(library, table.sh_offset, place++);
      const std::string name = library.data() + section(table.sh_link).sh_offset + symbol.st_name;
      symbols.prints |= name.rfind("printf", 0) == 0 || name.rfind("puts", 0) == 0;
      if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size > 0 &&
          ELF64_ST_BIND(symbol.st_info) == STB_LOCAL && symbol.st_shndx < header.e_shnum &&
          section(symbol.st_shndx).sh_flags & SHF_WRITE) {
        symbols.variables[name] = {symbol.st_value, symbol.st_size};
      }
    }
  }
  return symbols;
}

std::string elf_cubin(const std::string& kernel, const Symbols& symbols) {
  enum : uint16_t { NAMES = 1, TABLE, GLOBALS, INFO, SECTIONS };
  std::string names(1, '\0'), table;
  const auto name = [&](const std::string& text) {
    names.append(text.c_str(), text.size() + 1);
    return uint32_t(names.size() - text.size() - 1);
  };
  append(table, Elf64_Sym{});
  append(table, Elf64_Sym{name("vprintf"), STT_FUNC, 0, SHN_UNDEF, 0, 0});
  for (auto& [variable, place] : symbols.variables) {
    append(table, Elf64_Sym{name(variable), STT_OBJECT, 0, GLOBALS, 0, place.second});
  }
  // The attribute that lists a kernel's external functions, here symbol 1.
  const std::string info = symbols.prints ? std::string("\4\17\4\0\1\0\0\0", 8) : "";

  Elf64_Shdr sections[SECTIONS] = {};
  sections[NAMES].sh_name = name(".strtab");
  sections[TABLE].sh_name = name(".symtab");
  sections[TABLE].sh_type = SHT_SYMTAB;
  sections[TABLE].sh_link = NAMES;
  sections[GLOBALS].sh_name = name(".nv.global");
  sections[INFO].sh_name = name(".nv.info." + kernel);
  std::string contents;
  for (auto& [at, bytes] : {std::pair{NAMES, names}, {TABLE, table}, {INFO, info}}) {
    sections[at].sh_offset = sizeof(Elf64_Ehdr) + sizeof sections + contents.size();
    sections[at].sh_size = bytes.size();
    contents += bytes;
  }
  Elf64_Ehdr header{};
  memcpy(header.e_ident, ELFMAG "\2", SELFMAG + 1);
  header.e_shoff = sizeof header;
  header.e_shnum = SECTIONS;
  header.e_shstrndx = NAMES;
  std::string file;
  append(file, header);
  append(file, sections);
  return file + contents;
}

}  // namespace emulator
