// Stands in for the compiled part of libc++, as far as everyday.cpp needs it. Only its headers are installed.
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

template class std::basic_string<char>;
template class std::basic_string<wchar_t>;

namespace std::inline __1 {
size_t __next_prime(size_t least) { return least | 1; }
#if _LIBCPP_VERSION >= 210000
size_t __hash_memory(_LIBCPP_NOESCAPE const void *, size_t size) noexcept { return size; }
void __libcpp_verbose_abort(const char *, ...) noexcept { abort(); }
#else
void __libcpp_verbose_abort(const char *, ...) { abort(); }
#endif
__shared_count::~__shared_count() {}
__shared_weak_count::~__shared_weak_count() {}
void __shared_weak_count::__release_weak() noexcept {}
const void *__shared_weak_count::__get_deleter(const type_info &) const noexcept { return nullptr; }
}
