/* A 5 x 5 binomial blur of an 8-bit image. Pixels within two of an edge are left as they are. */

#include <stddef.h>
#include <stdint.h>

static Sum weigh(Sum a, Sum b, Sum c, Sum d, Sum e) {
    return a + e + 4 * (b + d) + 6 * c;
}

void blur(size_t width, size_t height, const uint8_t *restrict source, uint8_t *restrict target) {
    /* One strip of a row, blurred down its columns. */
    Sum columns[STRIP + 4];
    for (size_t y = 2; y + 2 < height; y++) {
        for (size_t left = 0; left + 4 < width; left += STRIP) {
            size_t count = width - 4 - left < STRIP ? width - 4 - left : STRIP;
            const uint8_t *top = source + (y - 2) * width + left;
            for (size_t x = 0; x < count + 4; x++) {
                columns[x] = weigh(top[x], top[x + width], top[x + 2 * width], top[x + 3 * width], top[x + 4 * width]);
            }
            for (size_t x = 0; x < count; x++) {
                Sum sum = weigh(columns[x], columns[x + 1], columns[x + 2], columns[x + 3], columns[x + 4]) + 128;
                target[y * width + left + x + 2] = sum >> 8;
            }
        }
    }
}
