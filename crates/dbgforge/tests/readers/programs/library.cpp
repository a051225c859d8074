// The built-in natvis for libstdc++.
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

extern "C" void stop();

struct Point { int x; long long y; };

int main() {
    std::string text = "hello", nothing, lengthy(40, 'x');
    std::wstring wide = L"wide";
    std::vector<int> numbers = {4, 5, 6};
    std::vector<bool> flags = {true, false};
    std::vector<std::string> words = {"one", "two"};
    std::map<std::string, unsigned long long> counts = {{"a", 1}, {"b", 2}, {"c", 3}};
    std::map<int, long double> wide_values = {{1, 2.5L}};
    std::set<int> primes = {3, 2};
    auto unique = std::make_unique<Point>(Point{1, 2});
    std::unique_ptr<int> none;
    auto shared = std::make_shared<int>(8);
    std::shared_ptr<int> unshared;
    std::weak_ptr<int> weak = shared;
    stop();
}
// >>> g
// >>> .frame 1
// ??? text = "hello"
// ??? nothing = ""
// ??? lengthy = "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
// ??? wide = "wide"
// >>> dx numbers
// === { size=3 }
// === [2] : 6
// >>> dx flags
// === [0x0] : true
// === [0x1] : false
// >>> dx words
// === [1] : "two"
// >>> dx counts
// === { size=3 }
// === ("a", 0x1)
// === ("b", 0x2)
// === ("c", 0x3)
// >>> dx wide_values
// === (1, 2.500000)
// >>> dx primes
// === : 2
// === : 3
// >>> dx unique
// === y : 2
// ??? none = empty
// ??? shared = shared_ptr 8
// ??? unshared = empty
// ??? weak = weak_ptr 8
