// Classes and templates that need no headers or libraries, so they build for any target.
namespace shapes {

enum class Side : signed char { Left = -1, Right };

struct Base { int id; static constexpr int limit = 7; };

template <typename T> class Pair : public Base {
public:
    using Item = T;
    Pair(T first, T second) : first(first), second(second) {}
    T sum() const { return first + second; }
    T sum(T more) const { return sum() + more; }
    T first, second;
};

__attribute__((noinline)) long long weigh(Pair<long long> pair, Side side, int Base::*member, const double (&scales)[2][3]) {
    auto scaled = [&](int row) { return pair.sum(row) * (int)scales[row][1]; };
    return side == Side::Left ? scaled(0) : scaled(pair.*member & 1);
}

}

volatile int seed;
double scales[2][3];

extern "C" int start() { return shapes::weigh({seed, 2}, shapes::Side(seed), &shapes::Base::id, scales); }
