/* Samples a grey picture and its mask through a homography, in one pass. */
#include "kernels.h"

/* `matrix` leads from the targets into the sources. The grey is bilinear, and the mask nearest and unset outside. */
KERNEL void seen_through(const Plane *grey, const Plane *mask, const Plane *matrix, const Plane *new_grey, const Plane *new_mask) {
    const int width = new_grey->width, stride = grey->stride, mask_stride = mask->stride;
    const float right = grey->width - 1, bottom = grey->height - 1, *m = row_of(matrix, 0);
    int32_t at[width + 1], in_mask[width + 1], inside[width + 1];
    uint32_t taps[width + 1];
    float across[width + 1], down[width + 1];
    for (int y = 0; y < new_grey->height; y++) {
        const float start_x = m[1] * y + m[2], start_y = m[4] * y + m[5], start_depth = m[7] * y + m[8];
        for (int x = 0; x < width; x++) {
            const float scale = 1 / (m[6] * x + start_depth), u = (m[0] * x + start_x) * scale, v = (m[3] * x + start_y) * scale;
            const float held_u = clamped(u, 0, right), held_v = clamped(v, 0, bottom);
            const int left = least(held_u, right - 1), top = least(held_v, bottom - 1);
            at[x] = top * stride + left, across[x] = held_u - left, down[x] = held_v - top;
            in_mask[x] = (int)(held_v + 0.5f) * mask_stride + (int)(held_u + 0.5f);
            inside[x] = -((u > -0.5f) & (u < right + 0.5f) & (v > -0.5f) & (v < bottom + 0.5f));
        }
        const uint8_t *values = grey->data, *flags = mask->data;
        uint8_t *restrict out = row_of(new_grey, y), *restrict set = row_of(new_mask, y);
        for (int x = 0; x < width; x++) {
            uint16_t upper, lower;
            memcpy(&upper, values + at[x], 2), memcpy(&lower, values + at[x] + stride, 2);
            taps[x] = upper | (uint32_t)lower << 16, set[x] = flags[in_mask[x]] & inside[x];
        }
        for (int x = 0; x < width; x++) {
            const int a = taps[x] & 255, b = taps[x] >> 8 & 255, c = taps[x] >> 16 & 255, d = taps[x] >> 24;
            const float upper = a + across[x] * (b - a), lower = c + across[x] * (d - c);
            out[x] = (int)(upper + down[x] * (lower - upper) + 0.5f);
        }
    }
}
