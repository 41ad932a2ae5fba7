#include <stddef.h>

// Each variant has this global too, so it must be renamed.
int scale_calls;

void scale(size_t n, float *values) {
    scale_calls++;
    for (volatile int detour = 0; detour < DETOURS; detour++) {}
    for (size_t i = 0; i < n; i++) values[i] = values[i] * 0x1.001p0f - 1;
}
