// A Windows program that needs no library. It is only ever linked and looked into, never run.
#define APART __attribute__((noinline))

volatile int sink;

namespace shop
{
template <class T> struct Box {
    __attribute__((always_inline)) T twice(T value)
    {
        sink = value; // in twice
        return value * 2 + sink;
    }
    APART T get(int count)
    {
        return twice(count) + 1; // calls twice
    }
    APART T get(char *text)
    {
        return *text + sink;
    }
};
} // namespace shop

extern "C" __declspec(dllexport) APART int __stdcall exported(int value);

static APART int hidden(int value)
{
    sink = value; // in hidden
    return sink * 3;
}

int __stdcall exported(int value)
{
    return hidden(value) + 1;
}

static APART int unexported(int value)
{
    return hidden(value) + hidden(sink);
}

__declspec(dllexport) APART int decorated(int value)
{
    return unexported(value) + 2;
}

extern "C" int start()
{
    shop::Box<int> box;
    char letter = (char)sink;
    return box.get(sink) + box.get(&letter) + exported(2) + decorated(3);
}
