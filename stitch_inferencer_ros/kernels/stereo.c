/* The inner loops of dense depth. */
#include <math.h>

#include "kernels.h"

enum { NEUTRAL = 128, SUMS = 7, RUN = 384 };

/* `count` pixels of row `y` from the odd column `start`, of a plane that has one value per cell of 2 x 2 pixels. */
INLINE void upsampled_row(const Plane *cells, int y, int start, int count, float *restrict out) {
    const float *above = (float *)row_of(cells, (y - 1) / 2) + start / 2;
    const float *below = (float *)row_of(cells, (y + 1) / 2) + start / 2;
    const float down = y & 1 ? 0.25f : 0.75f;
    for (int i = 0; i < count / 2; i++) {
        const float first = above[i] + down * (below[i] - above[i]);
        const float second = above[i + 1] + down * (below[i + 1] - above[i + 1]);
        out[2 * i] = first + 0.25f * (second - first), out[2 * i + 1] = first + 0.75f * (second - first);
    }
}

/* The same pixels of the right texture, moved onto the left one. Unknown is 0. */
INLINE void moved_row(const Plane *right, const Plane *shift, const Plane *off_line, int y, int start, int count,
                      float *restrict out) {
    const Plane source = *right;
    float u[RUN + 2], v[RUN + 2];
    int32_t offsets[RUN + 2];
    uint16_t upper[RUN + 2], lower[RUN + 2]; /* two neighbours each */
    upsampled_row(shift, y, start, count, u);
    upsampled_row(off_line, y, start, count, v);
    for (int i = 0; i < count; i++) { /* the texture's rim is unknown, so all that lies beyond it is too */
        const float at_x = clamped(start + i - u[i], 0, source.width - 1.5f);
        const float at_y = clamped(y + v[i], 0, source.height - 1.5f);
        const int column = at_x, row = at_y;
        u[i] = at_x - column, v[i] = at_y - row, offsets[i] = row * (int)source.stride + column;
    }
    for (int i = 0; i < count; i++) {
        memcpy(upper + i, source.data + offsets[i], 2);
        memcpy(lower + i, source.data + offsets[i] + source.stride, 2);
    }
    for (int i = 0; i < count; i++) {
        const int a = upper[i] & 255, b = upper[i] >> 8, c = lower[i] & 255, d = lower[i] >> 8;
        const float first = a + u[i] * (b - a), second = c + u[i] * (d - c);
        out[i] = least(least(a, b), least(c, d)) ? first + v[i] * (second - first) : 0;
    }
}

/* Lucas-Kanade's sums for each cell of 2 x 2 pixels, with r = left - moved right. A texture is 0 where it is unknown.

`sums` has a plane for each of gx gx, gx r, gy gy and gy r, with less weight for a large r; then for r r, the two
textures' squares added, and the number of pixels.
*/
KERNEL void compare(const Plane *left, const Plane *right, const Plane *shift, const Plane *off_line, float outlier,
                    const Plane *sums) {
    float moved[RUN + 2], terms[SUMS][RUN];
    for (int y = 1; y < left->height - 1; y++) {
        for (int start = 2; start < left->width - 2; start += RUN) {
            const int count = least(RUN, left->width - 2 - start);
            const uint8_t *here = (uint8_t *)row_of(left, y) + start;
            const uint8_t *above = here - left->stride, *below = here + left->stride;
            moved_row(right, shift, off_line, y, start - 1, count + 2, moved);
            for (int i = 0; i < count; i++) {
                const float before = here[i - 1], own = here[i], after = here[i + 1], up = above[i], down = below[i];
                const float all = before * own * after * up * down * moved[i] * moved[i + 1] * moved[i + 2];
                const float known = all > 0 ? 1.f : 0.f;
                const float gx = (after - before + moved[i + 2] - moved[i]) / 4, gy = (down - up) / 2;
                const float r = known * (own - moved[i + 1]), a = known * (own - NEUTRAL);
                const float weight = known * outlier * outlier / (outlier * outlier + r * r);
                terms[0][i] = weight * gx * gx, terms[1][i] = weight * gx * r;
                terms[2][i] = weight * gy * gy, terms[3][i] = weight * gy * r;
                terms[4][i] = r * r, terms[5][i] = a * a + (a - r) * (a - r), terms[6][i] = known;
            }
            for (int k = 0; k < SUMS; k++) {
                float *restrict out = (float *)row_of(sums, k * shift->height + y / 2) + start / 2;
                for (int i = 0; i < count / 2; i++) out[i] += terms[k][2 * i] + terms[k][2 * i + 1];
            }
        }
    }
}

/* One pass of a Gaussian blur, along x or y, among the values within `range` of a cell's own. A cell without weight
takes in all values. */
KERNEL void blur_alike(const Plane *values, const Plane *weights, float sigma, float range, int along_x,
                       const Plane *new_values, const Plane *new_weights) {
    const int width = values->width, height = values->height, radius = 2.2f * sigma;
    for (int y = 0; y < height; y++) {
        const float *own = row_of(values, y), *own_weight = row_of(weights, y);
        float *restrict sum = row_of(new_values, y), *restrict total = row_of(new_weights, y);
        for (int x = 0; x < width; x++) sum[x] = total[x] = 0;
        for (int k = -radius; k <= radius; k++) {
            const int dx = along_x ? k : 0, row = along_x ? y : y + k;
            if (row < 0 || row >= height) continue;
            const float *other = row_of(values, row), *weight = row_of(weights, row);
            const float gauss = expf(-k * k / (2 * sigma * sigma));
            for (int x = most(0, -dx), end = least(width, width - dx); x < end; x++) {
                const float step = other[x + dx] - own[x], share = gauss * weight[x + dx];
                const float counted = (fabsf(step) < range) | (own_weight[x] == 0) ? share : 0;
                sum[x] += counted * step, total[x] += counted;
            }
        }
        for (int x = 0; x < width; x++) sum[x] = own[x] + sum[x] / (total[x] + 1e-20f);
    }
}

INLINE const float *known_cell(const Plane *source, int channels, unsigned x, unsigned y) {
    if (x >= (unsigned)source->width || y >= (unsigned)source->height) return NULL;
    const float *cell = (float *)row_of(source, y) + x * channels;
    return isnan(*cell) ? NULL : cell;
}

INLINE void sample_row(const Plane source, int channels, const float *at, int count, float *restrict out) {
    for (int x = 0; x < count; x++, at += 2, out += channels) {
        const float column = clamped(at[0], -1, source.width) + 1, row = clamped(at[1], -1, source.height) + 1;
        const int right = column, below = row;
        const float u = column - right, v = row - below;
        const float *cells[4], *first = (float *)(source.data + (below - 1) * source.stride) + (right - 1) * channels;
        const float *second = (float *)((uint8_t *)first + source.stride);
        if (has_square(&source, right - 1, below - 1) && !isnan(first[0] + first[channels] + second[0] + second[channels])) {
            cells[0] = first, cells[1] = first + channels, cells[2] = second, cells[3] = second + channels;
        } else {
            const float *nearest = known_cell(&source, channels, right - (u < 0.5f), below - (v < 0.5f));
            if (!nearest) {
                for (int c = 0; c < channels; c++) out[c] = NAN;
                continue;
            }
            for (int k = 0; k < 4; k++) cells[k] = known_cell(&source, channels, right - 1 + k % 2, below - 1 + k / 2) ?: nearest;
        }
        for (int c = 0; c < channels; c++) {
            const float upper = cells[0][c] + u * (cells[1][c] - cells[0][c]);
            const float lower = cells[2][c] + u * (cells[3][c] - cells[2][c]);
            out[c] = upper + v * (lower - upper);
        }
    }
}

/* Bilinear wherever the nearest cell is known, which stands in for unknown neighbours. Those have NaN first. */
KERNEL void sample_known(const Plane *source, int channels, const Plane *positions, const Plane *target) {
    for (int y = 0; y < target->height; y++) {
        const float *at = row_of(positions, y);
        if (channels == 5) sample_row(*source, 5, at, target->width, row_of(target, y)); /* the usual ones, unrolled */
        else if (channels == 3) sample_row(*source, 3, at, target->width, row_of(target, y));
        else sample_row(*source, channels, at, target->width, row_of(target, y));
    }
}

/* For each row of two colour strips: how alike the changes of colour along the short one are to those at each place
along the long one. `perfect` is what the short one would score against itself. */
KERNEL void match_profiles(const Plane *own, const Plane *other, float noise, const Plane *scores, const Plane *perfect) {
    const int taps = own->width - 2, count = scores->width;
    float changes[other->width], products[count], energies[count];
    for (int y = 0; y < scores->height; y++) {
        const uint8_t *short_one = row_of(own, y), *long_one = row_of(other, y);
        float own_energy = 0, *restrict out = row_of(scores, y);
        for (int x = 0; x < count; x++) products[x] = energies[x] = 0;
        for (int c = 0; c < 3; c++) {
            for (int x = 0; x < count + taps - 1; x++) changes[x] = long_one[3 * x + 6 + c] - long_one[3 * x + c];
            for (int tap = 0; tap < taps; tap++) {
                const float change = short_one[3 * tap + 6 + c] - short_one[3 * tap + c], *there = changes + tap;
                own_energy += change * change;
                for (int x = 0; x < count; x++) products[x] += change * there[x], energies[x] += there[x] * there[x];
            }
        }
        for (int x = 0; x < count; x++) out[x] = 2 * products[x] / (energies[x] + own_energy + noise);
        *(float *)row_of(perfect, y) = 2 * own_energy / (2 * own_energy + noise);
    }
}
