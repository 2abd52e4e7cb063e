/* A high-pass of the valid pixels of a grey image, normalised for brightness and contrast. */
#include <math.h>

#include "kernels.h"

/* A valid pixel is packed as its value above a count of one, so that one sum gives a mean over the valid pixels. */
enum { COUNT_BITS = 10, MAX_VALUE = 4095, NEUTRAL = 128 };
static const float DARK = 16;      /* added to the brightness, which keeps the noise of dark corners down */
static const float PRECISION = 4000; /* of a packed detail */

/* The means over squares around the pixels of row y. Rows are taken in order, with the same zeroed `columns`. */
INLINE void local_means(const Plane *packed, int y, int radius, uint32_t *restrict columns, float *restrict means) {
    const int width = packed->width, side = 2 * radius + 1;
    for (int row = y ? y + radius : 0; row <= y + radius && row < packed->height; row++) {
        const uint32_t *entering = row_of(packed, row);
        for (int x = 0; x < width; x++) columns[x] += entering[x];
    }
    if (y > radius) {
        const uint32_t *leaving = row_of(packed, y - radius - 1);
        for (int x = 0; x < width; x++) columns[x] -= leaving[x];
    }
    uint32_t before[width + side], sum = 0;
    for (int x = 0; x <= radius; x++) before[x] = 0;
    for (int x = 0; x < width; x++) before[x + radius + 1] = sum += columns[x];
    for (int x = width + radius + 1; x < width + side; x++) before[x] = sum;
    for (int x = 0; x < width; x++) {
        const uint32_t square = before[x + side] - before[x];
        means[x] = (int)(square >> COUNT_BITS) / ((int)(square & ((1 << COUNT_BITS) - 1)) + 1e-3f);
    }
}

/* `packed` and `detail` are scratch. The contrast is that of the whole image if `contrast_radius` is 0. */
KERNEL void texture(const Plane *grey, const Plane *valid, int radius, int contrast_radius, const Plane *packed, const Plane *detail, const Plane *out) {
    const int width = grey->width, height = grey->height;
    uint32_t columns[width];
    float means[width];
    for (int y = 0; y < height; y++) {
        const uint8_t *restrict values = row_of(grey, y), *restrict counts = row_of(valid, y);
        uint32_t *restrict to = row_of(packed, y);
        for (int x = 0; x < width; x++) to[x] = (values[x] << COUNT_BITS | 1) * (counts[x] != 0);
    }

    memset(columns, 0, sizeof columns);
    for (int y = 0; y < height; y++) {
        const uint8_t *restrict values = row_of(grey, y), *restrict counts = row_of(valid, y);
        float *restrict to = row_of(detail, y);
        local_means(packed, y, radius, columns, means);
        for (int x = 0; x < width; x++) to[x] = (values[x] - means[x]) / (means[x] + DARK) * (counts[x] != 0);
    }

    double total = 0, count = 1e-3;
    for (int y = 0; y < height; y++) {
        const float *restrict values = row_of(detail, y);
        uint32_t *restrict to = row_of(packed, y), row_total = 0, row_count = 0;
        for (int x = 0; x < width; x++) to[x] = least((int)(fabsf(values[x]) * PRECISION + 0.5f), MAX_VALUE) << COUNT_BITS | (to[x] & 1);
        for (int x = 0; x < width; x++) row_total += to[x] >> COUNT_BITS, row_count += to[x] & 1;
        total += row_total, count += row_count;
    }

    /* The least contrast that is assumed keeps the noise of blank tissue from being raised to a texture. */
    const float gain = 20 / fmax(total / count / PRECISION, 0.005);
    memset(columns, 0, sizeof columns);
    for (int y = 0; y < height; y++) {
        const float *restrict values = row_of(detail, y);
        uint8_t *restrict to = row_of(out, y);
        if (contrast_radius) {
            local_means(packed, y, contrast_radius, columns, means);
            for (int x = 0; x < width; x++) means[x] = 30 / (means[x] * (1 / PRECISION) + 0.008f);
        } else {
            for (int x = 0; x < width; x++) means[x] = gain;
        }
        for (int x = 0; x < width; x++) to[x] = (int)clamped(NEUTRAL + 0.5f + means[x] * values[x], 1, 255);
    }
}
