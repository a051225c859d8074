// The usual values of C++, for a minidump.
#include <string>
#include <string_view>
#include <vector>

extern "C" void stop();

struct Named { const char *name = "unnamed"; virtual ~Named() {} };
struct Shared { int common = 9; };
struct Shape { int sides = 4; virtual ~Shape() {} };
namespace round_ones { struct Disc : Named, Shape, virtual Shared { double radius = 2.5; }; }

int use(Shape *shape, const Shape &same) {
    std::string brief = "short", lengthy(300, 'x');
    std::wstring wide = L"wid\u00e9";
    std::string_view view = std::string_view(brief).substr(1, 3);
    std::vector<int> numbers = {1, 2, 3}, many(1000, 7);
    std::vector<std::string> words = {"one", "two"};
    int grid[2][2] = {{1, 2}, {3, 4}};
    void (*function)() = stop;
    stop();
    return shape->sides + same.sides + grid[1][1];
}

int main() {
    round_ones::Disc disc;
    return use(&disc, disc);
}
