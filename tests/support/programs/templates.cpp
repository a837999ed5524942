// Template-heavy work for the tests and the benchmark. Usage: templates SECONDS [THREADS]
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <regex>
#include <set>
#include <string>
#include <thread>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

namespace work
{
volatile std::size_t sink;

template <class Key> Key make_key(unsigned value)
{
    if constexpr (std::is_same_v<Key, std::string>)
        return std::to_string(value) + "-key";
    else if constexpr (std::is_arithmetic_v<Key>)
        return static_cast<Key>(value);
    else
        return Key{value % 7, value};
}

template <class Key, int Size> struct Containers {
    static void run(std::mt19937 &random)
    {
        std::vector<Key> keys;
        std::generate_n(std::back_inserter(keys), Size, [&] { return make_key<Key>(random() % 4096); });
        std::map<Key, std::deque<int>> groups;
        for (const Key &key : keys)
            groups[key].push_back(Size);
        auto descending = [](const Key &a, const Key &b) { return b < a; };
        std::stable_sort(keys.begin(), keys.end(), descending);
        std::shuffle(keys.begin(), keys.end(), random);
        std::sort(keys.begin(), keys.end(), [](const auto &a, const auto &b) { return a < b; });
        std::set<Key> distinct(keys.begin(), std::unique(keys.begin(), keys.end()));
        sink = std::accumulate(groups.begin(), groups.end(), distinct.size(),
                               [](std::size_t sum, const auto &group) { return sum + group.second.size(); });
    }
};

using Value = std::variant<int, double, std::string>;

void visit_values(std::mt19937 &random)
{
    std::unordered_map<std::string, Value> values;
    for (int i = 0; i < 300; i++)
        values[make_key<std::string>(random() % 512)] = i % 3 ? Value(i * 0.5) : Value(std::string(i % 40, 'x'));
    for (const auto &entry : values)
        sink = std::visit([](const auto &value) { return sizeof value; }, entry.second);
}

void match_text(std::mt19937 &random)
{
    const std::regex pattern("([0-9]+)-(k[a-z]*)|x{2,}");
    for (int i = 0; i < 60; i++)
        sink = std::regex_search("text " + make_key<std::string>(random()), pattern);
}

template <class... Keys> void add_steps(std::vector<std::function<void(std::mt19937 &)>> &steps)
{
    (steps.emplace_back(Containers<Keys, 100>::run), ...);
    (steps.emplace_back([](std::mt19937 &random) { Containers<Keys, 400>::run(random); }), ...);
}

void run_for(double seconds, unsigned seed)
{
    std::vector<std::function<void(std::mt19937 &)>> steps{visit_values, match_text};
    add_steps<short, int, double, std::string, std::pair<unsigned, long>, std::tuple<unsigned, unsigned>>(steps);
    std::mt19937 random(seed);
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    while (std::chrono::steady_clock::now() < end)
        for (const auto &step : steps)
            step(random);
}
} // namespace work

int main(int count, char **words)
{
    const double seconds = count > 1 ? std::strtod(words[1], nullptr) : 1;
    std::vector<std::thread> threads;
    for (long i = 1; i < (count > 2 ? std::strtol(words[2], nullptr, 10) : 1); i++)
        threads.emplace_back([=] { work::run_for(seconds, static_cast<unsigned>(i)); });
    work::run_for(seconds, 0);
    for (std::thread &thread : threads)
        thread.join();
}
