// The values of an everyday C++ program.
#include <array>
#include <atomic>
#include <coroutine>
#include <deque>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <set>
#include <span>
#include <stack>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>
#ifndef HEADERS_ONLY
#include <sstream>
#endif

extern "C" void stop();

namespace { struct Hidden { int h; }; }

struct Shape { virtual ~Shape() {} int id = 1; };
struct Named { virtual const char *name() { return "named"; } int letters = 5; };
struct Disc : Shape { double radius = 2.5; };
namespace shapes {
template <class T> struct Label : Shape, Named { T text; Label(T text) : text(text) {} };
}
namespace { struct Secret : Shape { int code = 42; }; }

struct Part { virtual ~Part() {} int serial = 7; };
struct Left : virtual Part { int left = 8; };
struct Right : virtual Part { int right = 9; };
struct Both : Left, Right { int both = 10; };
struct Deep : virtual Left { int deep = 11; };

void classes() {
    Disc disc;
    shapes::Label<const char *> label("hi");
    Secret secret;
    Shape plain, *shape = &disc, *labelled = &label, *hidden = &secret, *same = &plain;
    Named *second = &label;
    Shape &reference = disc;
    std::unique_ptr<Shape> owned = std::make_unique<Disc>();
    Both both;
    Left alone, *left = &both;
    Right *right = &both;
    Part *part = &both;
    Deep deep;
#ifndef HEADERS_ONLY
    std::ostringstream stream;
    stream.precision(11);
    stream << "text " << 12;
    std::runtime_error error("it broke");
#endif
    stop();
}

int twice(int number) { return 2 * number; }

void containers() {
    std::string text = "hello", lengthy(40, 'x');
    std::wstring wide = L"wide";
    std::string_view view(lengthy.data(), 3);
    std::array<int, 3> array{1, 2, 3};
    std::vector<Hidden> vector{{4}, {5}};
    std::vector<bool> bits(70);
    bits[1] = bits[69] = true;
    std::deque<int> deque;
    for (int i = 0; i < 3000; i++) deque.push_back(i);
    for (int i = 0; i < 5; i++) deque.pop_front();
    std::list<std::string> list{"one", "two"};
    std::forward_list<short> forward{6, 7};
    std::map<std::string, Hidden> map{{"a", {1}}, {"b", {2}}};
    std::multimap<int, int> multimap{{1, 2}, {1, 3}};
    std::set<int> set{30, 10, 20};
    std::multiset<char> multiset{'x', 'x'};
    std::unordered_map<int, int> hashed{{1, 11}, {2, 22}};
    std::unordered_map<std::string, Hidden> by_name{{"key", {3}}};
    std::unordered_multimap<int, double> hashed_many{{1, 0.5}};
    std::unordered_set<long long> hashed_set{77};
    std::unordered_multiset<int> hashed_bag{5, 5};
    std::stack<int> stack({1, 2});
    std::queue<int> queue({3, 4});
    std::priority_queue<int> heap;
    heap.push(1), heap.push(9);
    std::span<int> span(array.data(), 2);
    std::span<int, 3> fixed(array);
    auto in_vector = vector.begin() + 1;
    auto in_deque = deque.begin() + 2;
    auto in_list = list.begin();
    auto in_forward = forward.begin();
    auto in_map = map.find("b");
    auto in_set = set.begin();
    auto in_hashed = hashed.find(2);
    auto in_hashed_set = hashed_set.begin();
    std::optional<Hidden> some = Hidden{6};
    std::optional<int> none;
    std::variant<int, std::string, Hidden> variant = "chosen", first = 3;
    std::tuple<int, std::string, Hidden> tuple{1, "two", {3}};
    std::atomic<int> atomic{12};
    std::atomic<bool> flag{true};
    int captured = 5;
    std::function<int(int)> function = twice, closure = [captured](int more) { return captured + more; }, unset;
    std::unique_ptr<int[]> unique_array(new int[2]{1, 2});
    std::shared_ptr<int[]> shared_array(new int[2]{3, 4});
    auto shared = std::make_shared<Hidden>(Hidden{8});
    std::weak_ptr<Hidden> weak = shared;
    std::vector<int> no_vector, large(5000000, 3);
    std::deque<int> no_deque;
    std::list<int> no_list;
    std::forward_list<int> no_forward;
    std::map<int, int> no_map;
    std::unordered_map<int, int> no_hashed;
    stop();
}

// What the stack holds before the constructors have run.
struct Everything {
    std::string text;
    std::vector<int> vector;
    std::vector<bool> bits;
    std::deque<int> deque;
    std::list<int> list;
    std::forward_list<int> forward;
    std::map<int, int> map;
    std::unordered_map<int, int> hashed;
    std::variant<int, double> variant;
    std::optional<int> optional;
    std::shared_ptr<int> shared;
};

void uninitialised() {
    alignas(Everything) unsigned char bytes[sizeof(Everything)];
    for (unsigned i = 0; i < sizeof bytes; i++) bytes[i] = 0xcd + 37 * i;
    Everything &garbage = *reinterpret_cast<Everything *>(bytes);
    stop();
}

struct Task {
    struct promise_type {
        Task get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
};

Task coroutine(int argument) {
    int local = argument + 1;
    std::string kept = "kept";
    co_await std::suspend_never{};
    stop();
    twice(local + argument);
}

int main() {
    classes();
    containers();
    uninitialised();
    int by_value = 21, by_reference = 22;
    std::string word = "word";
    [by_value, &by_reference, word] { stop(); twice(by_value + by_reference); }();
    coroutine(30);
}

// >>> g
// >>> .frame 1
// ??? shape->radius = 2.500000
// >>> dx *labelled
// === [Type: shapes::Label<char const *>]
// === "hi"
// >>> dx *second
// === id : 1
// === "hi"
// ??? hidden->code = 42
// >>> dx *same
// === [Type: Shape]
// ??? reference.radius = 2.500000
// ??? owned.radius = 2.500000
// >>> dx both
// === left : 8
// === right : 9
// === both : 10
// === serial : 7
// ??? both.serial = 7
// ??? alone.serial = 7
// ??? left->serial = 7
// ??? right->serial = 7
// ??? right->both = 10
// ??? part->serial = 7
// ??? part->both = 10
// >>> dx -r2 deep
// === deep : 11
// === left : 8
// === serial : 7
// ???[libstdc++] stream._M_precision = 11
// ???[libstdc++] stream._M_stringbuf = "text 12"
// ???[libstdc++] error = "it broke"
// >>> g
// >>> .frame 1
// >>> dv
// === hashed = { size=2 }
// === no_hashed = { size=0 }
// ??? text = "hello"
// ??? lengthy = "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
// ??? wide = "wide"
// ??? view = "xxx"
// ??? array = { size=3 }
// ??? array[2] = 3
// ??? vector[1].h = 5
// ??? bits = { size=70 }
// ??? bits[68] = false
// ??? bits[69] = true
// ??? deque = { size=2995 }
// ??? deque[0] = 5
// ??? deque[2994] = 2999
// ??? list = { size=2 }
// ??? list[1] = "two"
// ??? forward = { 6, ... }
// ??? forward[1] = 7
// ??? map[1].first = "b"
// ??? map[1].second.h = 2
// ??? multimap[1] = (1, 3)
// ??? set[2] = 30
// ??? multiset = { size=2 }
// >>> dx hashed
// === (1, 11)
// >>> dx hashed
// === (2, 22)
// ??? by_name[0].second.h = 3
// ??? hashed_many[0] = (1, 0.500000)
// ??? hashed_set[0] = 77
// ??? hashed_bag[1] = 5
// ??? stack[1] = 2
// ??? queue[0] = 3
// ??? heap[0] = 9
// ??? span = { size=2 }
// ??? span[1] = 2
// ??? fixed = { size=3 }
// ??? fixed[2] = 3
// ??? in_vector.value.h = 5
// ??? in_deque = 7
// ??? in_list = "one"
// ??? in_forward = 6
// ??? in_map.value.second.h = 2
// ??? in_set = 10
// ??? in_hashed = (2, 22)
// ??? in_hashed_set = 77
// ??? some.value.h = 6
// ??? none = nullopt
// ??? variant = { index=1, value="chosen" }
// ??? first.value = 3
// ??? tuple = (1, "two", {...})
// ??? tuple._2.h = 3
// ??? atomic = 12
// ??? flag = true
// >>> dx -r2 function
// === target
// >>> dx closure
// === state
// ??? unset = empty
// ??? unique_array.get[1] = 2
// ??? shared_array.get[1] = 4
// >>> dx shared
// === [owners] : 1
// === h : 8
// ??? weak.h = 8
// ??? no_vector = { size=0 }
// ??? no_deque = { size=0 }
// ??? no_list = { size=0 }
// ??? no_forward = { size=0 }
// ??? no_map = { size=0 }
// ??? large = { size=5000000 }
// ??? large[4999999] = 3
// >>> g
// >>> .frame 1
// >>> dx -r3 garbage
// === text : invalid
// === vector : invalid
// === bits : invalid
// === deque : invalid
// === list : invalid
// === forward : invalid
// === map : invalid
// === hashed : invalid
// === variant : valueless
// === optional : invalid
// === shared : invalid
// !!! [0x0]
// >>> g
// >>> .frame 1
// ??? by_value = 21
// ??? by_reference = 22
// ??? word = "word"
// >>> g
// >>> .frame 1
// ??? argument = 30
// ??? local = 31
// ??? kept = "kept"
