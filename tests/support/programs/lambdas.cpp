// Every form of lambda that the manual names. The tests expect these line numbers.
#include <algorithm>
#include <functional>
#include <thread>
#include <vector>

volatile long sink;
// clang-format off
#define WORK(n) for (int i = 0; i < (n); i++) sink = sink + (n)

template <class F> __attribute__((noinline)) void call(F f) { auto copy = f; copy(); sink = 1; }
template <class F, class G> __attribute__((noinline)) void both(F f, G g) { g(); f(); sink = 2; }
template <class T> void scaled(T factor) { auto scale = [factor] { WORK(10 + factor); }; call(scale); }
auto global = [] { WORK(11); };

namespace app {
struct Engine {
    void run(int rounds);
};

void Engine::run(int rounds)
{
    auto first = [rounds] { WORK(12 + rounds); };
    first();
    call([] { WORK(13); });
    auto gen = [](auto value) { WORK(14 + value); };
    gen(rounds);
    gen(static_cast<char>(rounds));
    auto outer = [rounds] {
        auto inner = [rounds] { WORK(15 + rounds); };
        inner();
        call([] { WORK(16); });
        WORK(17);
    };
    outer();
    both([] { WORK(18); }, [] { WORK(19); });
    std::function<void()> wrapped = [] { WORK(20); };
    wrapped();
    std::thread worker([] { WORK(21); });
    worker.join();
    std::thread helper([] { WORK(22); });
    helper.join();
    std::vector<int> values(static_cast<unsigned>(rounds) + 40);
    const auto order = [](int a, int b) { WORK(23); return a < b; };
    std::sort(values.begin(), values.end(), order);
    struct { void operator()() const { WORK(24); } } functor;
    functor();
    void (*pointer)() = [] { WORK(25); };
    call(pointer);
}
} // namespace app

int main(int count, char **)
{
    app::Engine().run(count);
    scaled(count);
    scaled(static_cast<char>(count));
    global();
}
