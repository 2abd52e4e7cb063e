/* Samples RGBA pixels through a mesh. In OpenCV this takes five passes over full-size temporaries.

A mesh has nodes at the centres of its output's cells, and of one more cell all round: see rendering/mesh.py.
*/
#include "kernels.h"

enum { CELL = 16, PIECE = 16 * CELL, AHEAD_ROWS = 4 };

typedef struct {
    const Plane *source;    /* RGBA */
    const Plane *positions; /* x and y at each node, float */
    const Plane *gain;      /* R, G and B at each node, float; or NULL */
} Warp;

/* Fills `out` with one channel of a field, for `runs` runs of a cell's width from node `first`, in output row `y`. */
INLINE void interpolate(const Plane *field, int channels, int channel, int y, int first, int runs, float *restrict out) {
    const int row = (y + CELL / 2) / CELL;
    const float down = ((y + CELL / 2) % CELL + 0.5f) / CELL;
    const float *above = (float *)row_of(field, row) + first * channels + channel;
    const float *below = (float *)row_of(field, row + 1) + first * channels + channel;
    float left = above[0] + down * (below[0] - above[0]);
    for (int run = 0, next = channels; run < runs; run++, next += channels) {
        const float right = above[next] + down * (below[next] - above[next]);
        for (int i = 0; i < CELL; i++) out[run * CELL + i] = left + (right - left) * ((i + 0.5f) / CELL);
        left = right;
    }
}

INLINE uint64_t pixel_or_zero(const Plane *source, int x, int y) {
    return x >= 0 && x < source->width && y >= 0 && y < source->height ? ((uint32_t *)row_of(source, y))[x] : 0;
}

/* Samples the pixels from `start` to `end` of row `y`, at most a piece. The first is returned; they lie in `out`. */
INLINE uint32_t *sample(const Warp *warp, int y, int start, int end, uint32_t *restrict out) {
    const Plane source = *warp->source;
    const int first = (start + CELL / 2) / CELL, runs = (end - 1 + CELL / 2) / CELL - first + 1, count = runs * CELL;
    float xs[PIECE + CELL], ys[PIECE + CELL];
    int32_t fine_x[PIECE + CELL], fine_y[PIECE + CELL]; /* in 256ths of a pixel, from two pixels outside */
    interpolate(warp->positions, 2, 0, y, first, runs, xs);
    interpolate(warp->positions, 2, 1, y, first, runs, ys);
    for (int i = 0; i < count; i++) {
        fine_x[i] = (int32_t)((clamped(xs[i], -2, source.width) + 2) * 256 + 0.5f);
        fine_y[i] = (int32_t)((clamped(ys[i], -2, source.height) + 2) * 256 + 0.5f);
    }

    int32_t at[PIECE + CELL]; /* in pixels, or -1 if a neighbour lies outside */
    const uint32_t *data = row_of(&source, 0);
    const int stride = source.stride / 4;
    const unsigned width = most(source.width - 1, 0), height = most(source.height - 1, 0);
    for (int i = 0; i < count; i++) {
        const int left = (fine_x[i] >> 8) - 2, top = (fine_y[i] >> 8) - 2;
        at[i] = ((unsigned)left < width) & ((unsigned)top < height) ? top * stride + left : -1;
    }

    uint64_t upper[PIECE + CELL], lower[PIECE + CELL]; /* two neighbours each */
    for (int run = 0; run < count; run += CELL) {
        const int32_t *own = at + run;
        if ((own[0] | own[CELL - 1]) >= 0) { /* a run is straight, so all of it is inside */
            __builtin_prefetch(data + own[0] + AHEAD_ROWS * stride);
            for (int i = 0; i < CELL; i++) {
                memcpy(upper + run + i, data + own[i], 8);
                memcpy(lower + run + i, data + stride + own[i], 8);
            }
            continue;
        }
        for (int i = run; i < run + CELL; i++) {
            const int left = (fine_x[i] >> 8) - 2, top = (fine_y[i] >> 8) - 2;
            upper[i] = pixel_or_zero(&source, left, top) | pixel_or_zero(&source, left + 1, top) << 32;
            lower[i] = pixel_or_zero(&source, left, top + 1) | pixel_or_zero(&source, left + 1, top + 1) << 32;
        }
    }

    /* The weights add up to 256, so two channels fit side by side in each product. */
    const uint32_t even = 0x00FF00FF, half = 0x00800080;
    for (int i = 0; i < count; i++) {
        const uint32_t a = upper[i], b = upper[i] >> 32, c = lower[i], d = lower[i] >> 32;
        const uint32_t across = fine_x[i] & 255, down = fine_y[i] & 255;
        const uint32_t wd = (across * down + 128) >> 8, wb = across - wd, wc = down - wd, wa = 256 - across - wc;
        const uint32_t rb = (a & even) * wa + (b & even) * wb + (c & even) * wc + (d & even) * wd + half;
        const uint32_t ga = (a >> 8 & even) * wa + (b >> 8 & even) * wb + (c >> 8 & even) * wc + (d >> 8 & even) * wd + half;
        out[i] = (rb >> 8 & even) | (ga & ~even);
    }

    if (warp->gain) {
        float gains[3][PIECE + CELL];
        for (int channel = 0; channel < 3; channel++) interpolate(warp->gain, 3, channel, y, first, runs, gains[channel]);
        for (int i = 0; i < count; i++) {
            uint32_t pixel = out[i] & 0xFF000000;
            for (int channel = 0, shift = 0; channel < 3; channel++, shift += 8)
                pixel |= least((int)((int)(out[i] >> shift & 255) * gains[channel][i] + 0.5f), 255) << shift;
            out[i] = pixel;
        }
    }
    return out + (start + CELL / 2) % CELL;
}

/* Into RGBA. With a `least_alpha`, only the pixels that reach it are written, and they become wholly known. */
KERNEL void warp(const Plane *source, const Plane *positions, const Plane *gain, const Plane *target, uint32_t least_alpha) {
    const Warp warp = {source, positions, gain};
    uint32_t buffer[PIECE + CELL];
    for (int y = 0; y < target->height; y++) {
        for (int start = 0; start < target->width; start += PIECE) {
            const int count = least(PIECE, target->width - start);
            const uint32_t *pixels = sample(&warp, y, start, start + count, buffer);
            uint32_t *restrict out = (uint32_t *)row_of(target, y) + start;
            if (!least_alpha) memcpy(out, pixels, 4 * count);
            else for (int i = 0; i < count; i++) out[i] = pixels[i] >> 24 >= least_alpha ? pixels[i] | 0xFF000000 : out[i];
        }
    }
}

/* `share / 255` of the way from one pixel's colour to another's. */
INLINE uint32_t between(uint32_t from, uint32_t to, uint32_t share) {
    const uint32_t weight = share + (share >> 7), even = 0x00FF00FF, green = 0x0000FF00;
    const uint32_t rb = (from & even) * (256 - weight) + (to & even) * weight + 0x00800080;
    const uint32_t g = (from & green) * (256 - weight) + (to & green) * weight + 0x00008000;
    return (rb >> 8 & even) | (g >> 8 & green);
}

/* Into RGBA: blended in by `share`, or copied where the target is unknown. Without a `share`, the alpha is that. */
KERNEL void blend(const Plane *source, const Plane *positions, const Plane *gain, const Plane *target, const Plane *share) {
    const Warp warp = {source, positions, gain};
    uint32_t buffer[PIECE + CELL];
    for (int y = 0; y < target->height; y++) {
        for (int start = 0; start < target->width; start += PIECE) {
            const int count = least(PIECE, target->width - start);
            uint32_t *restrict out = (uint32_t *)row_of(target, y) + start, weights[PIECE];
            for (int i = 0; i < count; i += CELL) __builtin_prefetch(out + i, 1);
            const uint32_t *pixels = sample(&warp, y, start, start + count, buffer);
            const uint8_t *shares = share ? (uint8_t *)row_of(share, y) + start : NULL;
            const uint32_t least_alpha = share ? 255 : 1;
            if (share) for (int i = 0; i < count; i++) weights[i] = shares[i];
            else for (int i = 0; i < count; i++) weights[i] = pixels[i] >> 24;
            for (int i = 0; i < count; i++) {
                const uint32_t old = out[i], new = between(old, pixels[i], old >> 24 ? weights[i] : 255) | 0xFF000000;
                out[i] = pixels[i] >> 24 >= least_alpha ? new : old;
            }
        }
    }
}

/* Into RGB, by the share `where / 255`. What is not wholly known is black at a share of 1, and else left out. */
KERNEL void show(const Plane *source, const Plane *positions, const Plane *gain, const Plane *target, const Plane *where) {
    const Warp warp = {source, positions, gain};
    uint32_t buffer[PIECE + CELL];
    for (int y = 0; y < target->height; y++) {
        const uint8_t *wanted = row_of(where, y);
        for (int start = 0, end; start < target->width; start = end) {
            const uint64_t none = 0, all = ~none;
            while (start + 8 <= target->width && !memcmp(wanted + start, &none, 8)) start += 8;
            while (start < target->width && !wanted[start]) start++;
            if (start == target->width) break;
            const int reach = least(PIECE, target->width - start);
            const uint8_t *gap = memchr(wanted + start, 0, reach);
            end = gap ? gap - wanted : start + reach;

            const int count = end - start;
            uint32_t *pixels = sample(&warp, y, start, end, buffer);
            uint8_t *out = (uint8_t *)row_of(target, y) + 3 * start;
            const uint8_t *shares = wanted + start;
            for (int i = 0; i < count; i++) pixels[i] = pixels[i] >= 0xFF000000 ? pixels[i] : 0;
            for (int i = 0; i < count; i++) {
                while (i + 8 < count && !memcmp(shares + i, &all, 8)) i += 8;
                if (shares[i] == 255) continue;
                const uint32_t own = out[3 * i] | out[3 * i + 1] << 8 | out[3 * i + 2] << 16;
                pixels[i] = pixels[i] ? between(own, pixels[i], shares[i]) : own;
            }
            for (int i = 0; i < count - 1; i++) memcpy(out + 3 * i, pixels + i, 4); /* the next overwrites the fourth */
            memcpy(out + 3 * (count - 1), pixels + count - 1, 3);
        }
    }
}

/* Samples doubles, with no interpolation. */
KERNEL void nearest(const Plane *source, const Plane *positions, double outside, const Plane *target) {
    const int width = target->width, runs = (width - 1 + CELL / 2) / CELL + 1, stride = source->stride / 8;
    const float right = source->width, bottom = source->height;
    const double *values = row_of(source, 0);
    float xs[runs * CELL], ys[runs * CELL];
    int32_t at[runs * CELL]; /* -1 outside */
    for (int y = 0; y < target->height; y++) {
        interpolate(positions, 2, 0, y, 0, runs, xs);
        interpolate(positions, 2, 1, y, 0, runs, ys);
        for (int x = 0; x < width; x++) {
            const float u = xs[x + CELL / 2] + 0.5f, v = ys[x + CELL / 2] + 0.5f;
            const int inside = (u >= 0) & (v >= 0) & (u < right) & (v < bottom);
            at[x] = ((int)clamped(v, 0, bottom) * stride + (int)clamped(u, 0, right)) | (inside - 1);
        }
        double *restrict out = row_of(target, y);
        for (int x = 0; x < width; x++) out[x] = at[x] < 0 ? outside : values[at[x]];
    }
}

/* RGB and a mask into RGBA. */
KERNEL void with_alpha(const Plane *image, const Plane *alpha, const Plane *target) {
    for (int y = 0, width = target->width; y < target->height; y++) {
        const uint8_t *restrict rgb = row_of(image, y), *restrict known = row_of(alpha, y);
        uint8_t *restrict out = row_of(target, y);
        for (int x = 0; x < width; x++) {
            for (int channel = 0; channel < 3; channel++) out[4 * x + channel] = rgb[3 * x + channel];
            out[4 * x + 3] = known[x];
        }
    }
}
