// Containers whose elements a debugger cannot find by their type's name or size.
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>
extern "C" void stop();

struct alignas(64) Slot {
    int v;
    bool operator<(const Slot &other) const { return v < other.v; }
};
struct Line { char bytes[64]; };
namespace { struct Hidden { int h = 5; }; }
template <class T, int N> struct Box { T item[N]; };

int main() {
    std::map<int, Slot> aligned{{1, {77}}};
    std::set<Slot> slots{{3}, {1}, {2}};
    std::set<int> numbers{30, 10, 20};
    std::map<int, Hidden> hidden{{1, {}}};
    std::vector<short> shorts{8, 9};
    std::string cut("ab\0cd", 5), whole("abcd");
    std::wstring wide(L"ab\0cd", 5);
    std::string_view view(cut), part(whole.data(), 2);
    std::unique_ptr<int[]> array(new int[2]{1, 2});
    auto owned = std::make_unique<Hidden>();
    std::unique_ptr<int, void (*)(int *)> deleted(new int(6), [](int *p) { delete p; });
    Box<const char *, 1> texts{{"one"}};
    Box<double, 2> reals{{1.5, 2.5}};
    std::function<void()> stored = [&] { stop(); };
    stored();
    stop();
}

// >>> g
// >>> kc 2
// === app!main::<lambda>::operator()
// >>> g
// >>> .frame 1
// >>> dx -r3 aligned
// === first : 1
// === v : 77
// >>> dx -r2 slots
// === v : 1
// === v : 2
// === v : 3
// >>> dx numbers
// === : 10
// === : 20
// === : 30
// >>> dx -r3 hidden
// === h : 5
// >>> dx shorts
// === [1] : 9
// >>> dx cut
// === "ab"... (length 5, with a zero inside)
// === [4] : 100 'd'
// >>> dx wide
// === (length 5, with a zero inside)
// >>> dx view
// === (length 5, with a zero inside)
// >>> dx whole
// === "abcd" [Type
// !!! [0]
// >>> dx part
// === "ab" [Type
// ??? array = unique_ptr 1
// ??? deleted = unique_ptr 6
// >>> dx owned
// === h : 5
// >>> dx -r2 texts
// === [Type: Box<char const *,1>]
// === "one"
// >>> dx -r2 reals
// === [Type: Box<double,2>]
// === [1] : 2.5
