// libFuzzer's entry. FUZZ_TARGET names the target.
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_target *target = find_fuzz_target(getenv("FUZZ_TARGET"));
    if (!target)
        abort();
    target(bytes, size);
    return 0;
}
