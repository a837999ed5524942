// Functions of many shapes that need no headers, so that the program can be built many times over.
extern "C" int rand();
volatile long sink;

#define INLINED inline __attribute__((always_inline))
#define APART __attribute__((noinline))

namespace geometry
{

INLINED long square(long x)
{
    sink = x;
    return x * x + sink;
}

template <typename T> INLINED T clamp(T value, T limit)
{
    sink = square(value);
    return value < limit ? value : limit;
}

struct Circle {
    long radius;
    INLINED long area() const
    {
        return 3 * square(radius);
    }
    APART long grow(int steps);
};

long Circle::grow(int steps)
{
    for (int i = 0; i < steps; i++)
        radius = clamp<long>(area() + rand(), 1000);
    return radius;
}

template <typename T> APART T fold(T count)
{
    T sum = 0;
    for (T i = 0; i < count; i++)
        sum += clamp<T>(i ^ sum, count);
    return sum;
}

} // namespace geometry

// The linker drops it, and its lines then cover the addresses of live code.
#define TEN(step) step step step step step step step step step step
void dropped(long n)
{
    TEN(TEN(TEN(sink = sink * n + 1;)))
}

int main(int count, char **)
{
    geometry::Circle circle{count};
    sink = circle.grow(count) + geometry::fold<int>(count) + geometry::fold<long>(sink);
    return circle.area() > 7;
}
