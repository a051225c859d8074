// A small program of the usual kind, for the page of `view`.
#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

struct Item { std::string name; int count; };

static inline __attribute__((always_inline)) int weight(const Item &item) {
    return item.count * 37 + int(item.name.size());
}

__attribute__((noinline)) void report(const char *name, volatile int *total) {
    std::printf("%s %d\n", name, *total); // </script><img src=x id=planted><!-- and then enough words to need a scroll to the side in any pane
}

__attribute__((noinline)) int tally(std::vector<Item> &items) {
    std::map<std::string, int> counts;
    volatile int total = 0;
    std::sort(items.begin(), items.end(), [](const Item &a, const Item &b) { return a.count < b.count; });
    for (const Item &item : items) {
        counts[item.name] += item.count;
        total = total + weight(item);
    }
    for (const auto &[name, count] : counts)
        report(name.c_str(), &total);
    return total;
}

int main(int count, char **words) {
    std::vector<Item> items;
    for (int index = 0; index < count; index++)
        items.push_back({words[index], index});
    return tally(items);
}
