// A pool of threads that runs many instances of a few templates, all in one large unit. Usage: pipeline SECONDS THREADS
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <queue>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

namespace pipeline
{
std::atomic<std::size_t> sink;

template <int Kind> struct Row {
    unsigned key;
    std::array<float, Kind % 4 + 1> values;
    bool operator<(const Row &other) const
    {
        return std::tie(key, values) < std::tie(other.key, other.values);
    }
};

template <class Item> struct Stream {
    std::vector<Item> items;

    template <class Test> Stream filter(Test test) const
    {
        Stream kept;
        std::copy_if(items.begin(), items.end(), std::back_inserter(kept.items), test);
        return kept;
    }

    template <class Key> auto group(Key key) const
    {
        std::unordered_map<decltype(key(items[0])), std::list<Item>> groups;
        for (const Item &item : items)
            groups[key(item)].push_back(item);
        return groups;
    }
};

template <int Kind> std::size_t stage(std::minstd_rand &random)
{
    Stream<Row<Kind>> rows;
    std::generate_n(std::back_inserter(rows.items), 200 + 10 * Kind, [&] {
        return Row<Kind>{static_cast<unsigned>(random() % 1000), {static_cast<float>(random() % 64)}};
    });
    std::sort(rows.items.begin(), rows.items.end());
    const auto kept = rows.filter([](const auto &row) { return row.key % 3 != Kind % 3; });
    std::map<std::string, std::shared_ptr<Row<Kind>>> largest;
    for (const auto &[key, members] : kept.group([](const auto &row) { return row.key / 32; })) {
        std::ostringstream name;
        name << "group " << key;
        largest[name.str()] = std::make_shared<Row<Kind>>(*std::max_element(members.begin(), members.end()));
    }
    std::priority_queue<Row<Kind>> queue(kept.items.begin(), kept.items.end());
    while (queue.size() > largest.size())
        queue.pop();
    return queue.size();
}

using Stage = std::function<std::size_t(std::minstd_rand &)>;

template <int... Kinds> std::vector<Stage> stages(std::integer_sequence<int, Kinds...>)
{
    return {stage<Kinds>...};
}

void work(double seconds, unsigned seed)
{
    const auto all = stages(std::make_integer_sequence<int, 24>());
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    for (std::minstd_rand random(seed); std::chrono::steady_clock::now() < end;)
        sink += all[random() % all.size()](random);
}
} // namespace pipeline

int main(int count, char **words)
{
    std::vector<std::thread> threads;
    for (long i = 1; count > 2 && i <= std::strtol(words[2], nullptr, 10); i++)
        threads.emplace_back(pipeline::work, std::strtod(words[1], nullptr), static_cast<unsigned>(i));
    for (std::thread &thread : threads)
        thread.join();
}
