// The loops of kernels/src/dependent.rs.

#include "common.h"

void pull_forward(size_t n, float *restrict level, const float *restrict inflow) {
    for (size_t i = n - 1; i-- > 0;)
        level[i + 1] = 0.5f * level[i] + inflow[i];
}

void leapfrog(size_t n, float *restrict place, float *restrict speed, const float *restrict force) {
    for (size_t i = 1; i < n - 1; i++) {
        place[i] = speed[i - 1] * 0.1f - force[i];
        speed[i] = speed[i + 1] + 0.1f * force[i];
    }
}

void spill(size_t n, float *restrict tank, const float *restrict limit, float *restrict lost) {
    float excess;
    for (size_t i = 0; i < n; i++) {
        if (tank[i] > limit[i]) {
            excess = tank[i] - limit[i];
            lost[i] += excess;
            tank[i] -= excess;
        }
    }
}

void mix_by_three(size_t n, float gain, const float *restrict from, float *restrict to) {
    for (size_t i = 0; i < n; i += 3) {
        to[i] += gain * from[i];
        to[i + 1] += gain * from[i + 1];
        to[i + 2] += gain * from[i + 2];
    }
}

float fade(size_t n, const float *restrict from, float *restrict left, float *restrict right) {
    float energy = 0;
    for (size_t i = 0; i < n; i++) {
        left[i] = from[i] * (float)i;
        energy += left[i];
        right[i] = from[i] * (float)(n - i);
        energy += right[i];
    }
    return energy;
}

size_t keep_positive(size_t n, const float *restrict all, float *restrict kept) {
    size_t count = 0;
    for (size_t i = 0; i < n; i++)
        if (all[i] > 0)
            kept[count++] = all[i];
    return count;
}

void integral_image(size_t rows, size_t cols, const uint8_t *restrict pixels, uint32_t *restrict sums) {
    for (size_t y = 1; y < rows; y++) {
        uint32_t along = 0;
        for (size_t x = 0; x < cols; x++) {
            along += pixels[y * cols + x];
            sums[y * cols + x] = sums[(y - 1) * cols + x] + along;
        }
    }
}

void cheapest_path(size_t m, size_t n, const float *restrict toll, float *restrict cost) {
    for (size_t i = 1; i < m; i++)
        for (size_t j = 1; j < n; j++)
            cost[i * n + j] = toll[i * n + j] + MIN(cost[i * n + j - 1], cost[(i - 1) * n + j]);
}

void diffuse(size_t n, size_t steps, float *restrict now, float *restrict next) {
    for (size_t step = 0; step < steps; step++) {
        for (size_t i = 1; i < n - 1; i++) {
            for (size_t j = 1; j < n - 1; j++) {
                size_t at = i * n + j;
                next[at] = 0.25f * (now[at - 1] + now[at + 1] + now[at - n] + now[at + n]);
            }
        }
        float *old = now;
        now = next;
        next = old;
    }
}

void halvings(size_t n, const uint16_t *restrict x, uint32_t *restrict turns) {
    for (size_t i = 0; i < n; i++) {
        float value = x[i] + 1.0f, guess = value;
        turns[i] = 0;
        while (fabsf(guess * guess - value) > 1e-3f * value) {
            guess = 0.5f * (guess + value / guess);
            turns[i]++;
        }
    }
}

ptrdiff_t last_clipped(size_t n, const float *restrict x) {
    ptrdiff_t found = -1;
    for (size_t i = 0; i < n; i++)
        if (fabsf(x[i]) > 0.99f)
            found = i;
    return found;
}

bool valid(size_t n, const uint32_t *restrict ids, uint32_t limit) {
    for (size_t i = 0; i < n; i++)
        if (ids[i] >= limit)
            return false;
    return true;
}

void remap(size_t n, const uint8_t *restrict table, uint8_t *restrict bytes) {
    for (size_t i = 0; i < n; i++)
        bytes[i] = table[bytes[i]];
}

void whole(size_t n, const double *restrict xs, int32_t *restrict out) {
    for (size_t i = 0; i < n; i++) {
        double x = xs[i] * 1e9;
        out[i] = isnan(x) ? 0 : x < INT32_MIN ? INT32_MIN : x > INT32_MAX ? INT32_MAX : (int32_t)x;
    }
}

void mul_mod(size_t n, uint32_t modulus, const uint16_t *restrict factor, uint16_t *restrict acc) {
    for (size_t i = 0; i < n; i++)
        acc[i] = (uint32_t)acc[i] * factor[i] % modulus;
}

int64_t count(size_t n, int64_t start, const bool *restrict flags) {
    int64_t total = start;
    for (size_t i = 0; i < n; i++) {
        total += 1;
        if (flags[i])
            total -= 3;
    }
    return total;
}

void undo(size_t n, const uint8_t *restrict above, uint8_t *restrict row) {
    uint8_t corner[4] = {0};
    for (size_t pixel = 0; pixel < n / 4; pixel++) {
        for (size_t k = 0; k < 4; k++)
            row[4 * pixel + k] += corner[k];
        memcpy(corner, above + 4 * pixel, 4);
    }
}

void grow(size_t rows, size_t cols, const float *restrict src, float *restrict dst) {
    for (size_t r = 1; r < rows - 1; r++) {
        float mid = src[r * cols], right = src[r * cols + 1];
        for (size_t c = 1; c < cols - 1; c++) {
            float left = mid, up = src[(r - 1) * cols + c], down = src[(r + 1) * cols + c];
            mid = right;
            right = src[r * cols + c + 1];
            float most = MAX(left, mid);
            most = MAX(most, right);
            most = MAX(most, up);
            dst[r * cols + c] = MAX(most, down);
        }
    }
}
