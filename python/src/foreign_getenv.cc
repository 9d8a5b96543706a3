#include "foreign_getenv.h"

// jpeglib.h needs FILE and size_t declared first.
#include <cstdio>
// Then the rest.
#include <arrow/type_fwd.h>
#include <dlfcn.h>
#include <jpeglib.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <span>
#include <string_view>

#include "interpreter.h"
#include "recordmill/hooks.h"

namespace recordmill::python {
namespace {

const char* SafeGetenv(const char* name) {
  return OnWorkerThread() || InsideExtension() ? CopiedVariable(name) : std::getenv(name);
}

const char* SafeSecureGetenv(const char* name) {
  return getauxval(AT_SECURE) != 0 ? nullptr : SafeGetenv(name);
}

/// The table entry may lie on a page that the dynamic linker has made read-only. The page stays
/// writable, since in a lazily bound library the linker still has to write to it.
void Overwrite(uintptr_t entry, decltype(&SafeGetenv) function) {
  const uintptr_t page = entry - entry % sysconf(_SC_PAGESIZE);
  // NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as integers.
  if (mprotect(reinterpret_cast<void*>(page), 1, PROT_READ | PROT_WRITE) != 0) return;
  *reinterpret_cast<decltype(&SafeGetenv)*>(entry) = function;
  // NOLINTEND(performance-no-int-to-ptr)
}

/// Redirects the shared library that holds `function`.
void RedirectIn(void* function) {
  Dl_info found{};
  link_map* library = nullptr;
  if (dladdr1(function, &found, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0) return;
  std::map<int64_t, uintptr_t> dynamic;
  for (const ElfW(Dyn)* tag = library->l_ld; tag->d_tag != DT_NULL; ++tag) {
    dynamic[tag->d_tag] = tag->d_un.d_ptr;
  }
  // NOLINTBEGIN(performance-no-int-to-ptr)
  const auto* const symbols = reinterpret_cast<const ElfW(Sym)*>(dynamic[DT_SYMTAB]);
  const auto* const names = reinterpret_cast<const char*>(dynamic[DT_STRTAB]);
  const auto table = [&](int64_t address_tag, int64_t size_tag) {
    return std::span(reinterpret_cast<const ElfW(Rela)*>(dynamic[address_tag]),
                     dynamic[size_tag] / sizeof(ElfW(Rela)));
  };
  // NOLINTEND(performance-no-int-to-ptr)

  // Calls usually go through the first table. Those of a library compiled with -fno-plt, as the
  // wheel's libjpeg is, go through the second, which starts with many entries that name no symbol.
  const auto through_plt = table(DT_JMPREL, DT_PLTRELSZ);
  const auto direct = table(DT_RELA, DT_RELASZ).subspan(dynamic[DT_RELACOUNT]);
  for (const auto imports : {through_plt, direct}) {
    for (const ElfW(Rela) & import : imports) {
      const std::string_view name = names + symbols[ELF64_R_SYM(import.r_info)].st_name;
      const uintptr_t entry = library->l_addr + import.r_offset;
      if (name == "getenv") Overwrite(entry, SafeGetenv);
      if (name == "secure_getenv") Overwrite(entry, SafeSecureGetenv);
    }
  }
}

}  // namespace

void RedirectForeignGetenv() {
  RedirectIn(reinterpret_cast<void*>(&jpeg_abort));
  RedirectIn(reinterpret_cast<void*>(&arrow::int64));
}

}  // namespace recordmill::python
