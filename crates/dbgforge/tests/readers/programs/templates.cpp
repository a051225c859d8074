// Brings in much of the standard library's code, for the compiler to inline.
#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <unordered_map>

int main(int count, char **words) {
    std::map<std::string, std::vector<int>> places;
    std::unordered_map<std::string, std::shared_ptr<std::deque<int>>> queues;
    const std::regex pattern("([a-z]+)=([0-9]+)");
    std::function<void(const std::string &)> add = [&](const std::string &word) {
        std::smatch parts;
        if (!std::regex_search(word, parts, pattern)) return;
        places[parts[1]].push_back(std::stoi(parts[2]));
        queues.emplace(parts[1], std::make_shared<std::deque<int>>(count));
    };
    std::for_each(words, words + count, add);
    std::ostringstream out;
    for (auto &[name, numbers] : places) {
        std::stable_sort(numbers.begin(), numbers.end(), [](int a, int b) { return a % 7 < b % 7; });
        out << std::regex_replace(name, pattern, "$2") << numbers.front();
    }
    return out.str().size();
}
