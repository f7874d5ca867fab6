#include <ds2p/io/tables/arrow_module.h>

#include <stdexcept>

#include <dlfcn.h>
#include <fmt/format.h>

namespace ds2p::internal {

const ArrowModule& arrow_module() {
  static const ArrowModule* loaded = [] {
    void* module = ::dlopen("libds2p_arrow.so", RTLD_LAZY);
    if (module == nullptr)  // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own message.
      throw std::runtime_error(fmt::format("the module that reads tables did not load: {}", ::dlerror()));
    return reinterpret_cast<decltype(&ds2p_arrow_module)>(::dlsym(module, "ds2p_arrow_module"))();
  }();
  return *loaded;
}

}  // namespace ds2p::internal
