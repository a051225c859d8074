// Enough of the standard library to give a compiler's usual output: templates, inlining, unions and empty members.
#include <complex>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <regex>
#include <sstream>
#include <variant>

thread_local int calls = 3;

int main(int count, char **words) {
    std::map<std::string, std::variant<int, double, std::string>> values;
    std::stringstream text;
    text << count;
    values[text.str()] = 1.5;
    std::optional<long long> large;
    if (count > 2) large = count * 77777777777LL;
    auto number = std::make_unique<std::complex<double>>(count, 2);
    std::function<int(int)> add = [&](int more) { return more + count + calls++; };
    text << std::regex_match(words[0], std::regex("a+")) << add(2) << large.value_or(1) << *number;
    return values.size();
}
