// One template-heavy unit. The benchmark links many copies, each under another name than `copy0000`.
#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

namespace copy0000 {

template <int N> struct Item {
    int key;
    double weight[N + 1];
    std::string label;
    bool operator<(const Item &other) const { return key < other.key; }
};

template <int N> struct Store {
    std::vector<Item<N>> items;
    std::map<std::string, Item<N>> by_label;
    std::unordered_map<int, std::shared_ptr<Item<N>>> by_key;
    std::deque<std::variant<int, Item<N>>> queue;

    __attribute__((noinline)) double add(int key, const std::string &label) {
        Item<N> item{key, {key * 0.5}, label};
        items.push_back(item);
        by_label[label] = item;
        by_key[key] = std::make_shared<Item<N>>(item);
        queue.emplace_back(item);
        std::stable_sort(items.begin(), items.end());
        std::function<double(const Item<N> &)> weigh = [key](const Item<N> &it) { return it.weight[0] * key; };
        return weigh(items.front()) + std::set<Item<N>>(items.begin(), items.end()).size();
    }
};

template <int... N> double fill(int key, std::integer_sequence<int, N...>) {
    std::ostringstream label;
    label << key;
    return (Store<N>().add(key, label.str()) + ...);
}

double run(int key) { return fill(key, std::make_integer_sequence<int, 6>()); }

}
