// The loops of kernels/src/more.rs and with_libm.rs.

#include "common.h"

uint32_t edit_distance(size_t m, size_t n, const uint8_t *restrict a, const uint8_t *restrict b,
                       uint32_t *restrict row) {
    for (size_t j = 0; j <= n; j++)
        row[j] = j;
    for (size_t i = 0; i < m; i++) {
        uint32_t corner = row[0];
        row[0] = i + 1;
        for (size_t j = 0; j < n; j++) {
            uint32_t above = row[j + 1], least = MIN(corner + (a[i] != b[j]), above + 1);
            row[j + 1] = MIN(least, row[j] + 1);
            corner = above;
        }
    }
    return row[n];
}

size_t levenshtein(size_t m, size_t n, const uint8_t *restrict a, const uint8_t *restrict b) {
    size_t *previous = malloc((n + 1) * sizeof(size_t)), *current = calloc(n + 1, sizeof(size_t));
    for (size_t j = 0; j <= n; j++)
        previous[j] = j;
    for (size_t i = 0; i < m; i++) {
        current[0] = i + 1;
        for (size_t j = 0; j < n; j++) {
            size_t least = MIN(previous[j] + (a[i] != b[j]), previous[j + 1] + 1);
            current[j + 1] = MIN(least, current[j] + 1);
        }
        size_t *old = previous;
        previous = current;
        current = old;
    }
    size_t distance = previous[n];
    free(previous);
    free(current);
    return distance;
}

int32_t smith_waterman(size_t m, size_t n, const uint8_t *restrict a, const uint8_t *restrict b, int32_t open,
                       int32_t extend) {
    int32_t *scores = calloc(n, sizeof(int32_t)), *gaps_above = calloc(n, sizeof(int32_t)), best = 0;
    for (size_t i = 0; i < m; i++) {
        int32_t corner = 0, left = 0, gap_left = 0;
        for (size_t j = 0; j < n; j++) {
            gaps_above[j] = MAX(gaps_above[j] - extend, scores[j] - open);
            gap_left = MAX(gap_left - extend, left - open);
            int32_t paired = corner + (a[i] == b[j] ? 2 : -3);
            left = MAX(paired, 0);
            left = MAX(left, gaps_above[j]);
            left = MAX(left, gap_left);
            corner = scores[j];
            scores[j] = left;
            best = MAX(best, left);
        }
    }
    free(scores);
    free(gaps_above);
    return best;
}

float time_warp(size_t m, size_t n, const float *restrict a, const float *restrict b, float *restrict cost) {
    size_t width = n + 1;
    for (size_t i = 1; i <= m; i++) {
        for (size_t j = 1; j <= n; j++) {
            size_t at = i * width + j;
            float least = MIN(cost[at - width - 1], cost[at - width]);
            cost[at] = fabsf(a[i - 1] - b[j - 1]) + MIN(least, cost[at - 1]);
        }
    }
    return cost[m * width + n];
}

void gauss_seidel(size_t n, size_t sweeps, double *restrict grid) {
    for (size_t sweep = 0; sweep < sweeps; sweep++) {
        for (size_t i = 1; i < n - 1; i++) {
            for (size_t j = 1; j < n - 1; j++) {
                size_t at = i * n + j;
                grid[at] = 0.25 * (grid[at - n] + grid[at + n] + grid[at - 1] + grid[at + 1]);
            }
        }
    }
}

void mandelbrot(size_t rows, size_t cols, uint32_t limit, uint32_t *restrict turns) {
    for (size_t row = 0; row < rows; row++) {
        for (size_t col = 0; col < cols; col++) {
            float re = 3.0f * col / cols - 2.0f, im = 2.4f * row / rows - 1.2f, x = 0, y = 0;
            uint32_t turn = 0;
            while (turn < limit && x * x + y * y <= 4.0f) {
                float next = x * x - y * y + re;
                y = 2.0f * x * y + im;
                x = next;
                turn++;
            }
            turns[row * cols + col] = turn;
        }
    }
}

ptrdiff_t position(size_t n, const uint8_t *restrict text, uint8_t wanted) {
    for (size_t i = 0; i < n; i++)
        if (text[i] == wanted)
            return i;
    return -1;
}

void prefix_sum(size_t n, int32_t *restrict x) {
    for (size_t i = 1; i < n; i++)
        x[i] = (uint32_t)x[i] + (uint32_t)x[i - 1];
}

void stereo_deltas(size_t n, const int16_t *restrict deltas, int16_t *restrict samples) {
    int16_t left = 0, right = 0;
    for (size_t frame = 0; frame < n / 2; frame++) {
        samples[2 * frame] = left += deltas[2 * frame];
        samples[2 * frame + 1] = right += deltas[2 * frame + 1];
    }
}

uint32_t polynomial_hash(size_t n, const uint8_t *restrict bytes) {
    uint32_t hash = 0;
    for (size_t i = 0; i < n; i++)
        hash = hash * 31 + bytes[i];
    return hash;
}

void moving_average(size_t n, float rate, const float *restrict x, float *restrict y) {
    float level = 0;
    for (size_t i = 0; i < n; i++)
        y[i] = level = rate * x[i] + (1 - rate) * level;
}

float maximum_or_nan(size_t n, const float *restrict x) {
    float largest = -INFINITY;
    for (size_t i = 0; i < n; i++)
        if (x[i] > largest || isnan(x[i]))
            largest = x[i];
    return largest;
}

void histogram(size_t n, const uint8_t *restrict pixels, uint32_t *restrict counts) {
    memset(counts, 0, 256 * sizeof *counts);
    for (size_t i = 0; i < n; i++)
        counts[pixels[i]]++;
}

void mul_mod_u64(size_t n, uint64_t modulus, const uint64_t *restrict a, const uint64_t *restrict b,
                 uint64_t *restrict out) {
    for (size_t i = 0; i < n; i++)
        out[i] = a[i] * b[i] % modulus;
}

void grey(size_t n, const uint8_t *restrict rgba, uint8_t *restrict luma) {
    for (size_t i = 0; i < n; i++)
        luma[i] = (77 * rgba[4 * i] + 150 * rgba[4 * i + 1] + 29 * rgba[4 * i + 2] + 128) >> 8;
}

void average(size_t n, const uint8_t *restrict a, const uint8_t *restrict b, uint8_t *restrict out) {
    for (size_t i = 0; i < n; i++)
        out[i] = (a[i] + b[i] + 1) >> 1;
}

void powf_each(size_t n, float exponent, const float *restrict x, float *restrict y) {
    for (size_t i = 0; i < n; i++)
        y[i] = powf(x[i], exponent);
}

void log2_each(size_t n, const float *restrict x, float *restrict y) {
    for (size_t i = 0; i < n; i++)
        y[i] = log2f(x[i]);
}

void exp2_each(size_t n, const float *restrict x, float *restrict y) {
    for (size_t i = 0; i < n; i++)
        y[i] = exp2f(x[i]);
}

void atan2_each(size_t n, const float *restrict y, const float *restrict x, float *restrict angle) {
    for (size_t i = 0; i < n; i++)
        angle[i] = atan2f(y[i], x[i]);
}

void erf_each(size_t n, const double *restrict x, double *restrict y) {
    for (size_t i = 0; i < n; i++)
        y[i] = erf(x[i]);
}

void sin_of_large(size_t n, const float *restrict x, float *restrict y) {
    for (size_t i = 0; i < n; i++)
        y[i] = sinf(x[i]);
}

float parallel_dot(size_t n, const float *restrict a, const float *restrict b) {
    float sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}
