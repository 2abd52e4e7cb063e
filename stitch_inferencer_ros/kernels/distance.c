/* How far each set pixel of a mask lies from the nearest unset one. With a limit, no loop waits for its last turn. */
#include <math.h>

#include "kernels.h"

/* Exact up to `reach`, which is at most 127, and that beyond. `columns` is scratch of bytes. */
KERNEL void distance_inside(const Plane *mask, int reach, const Plane *columns, const Plane *distance) {
    const int width = mask->width, height = mask->height;
    uint8_t beyond[width + 1];
    memset(beyond, reach, width);
    for (int y = 0; y < height; y++) {
        const uint8_t *restrict set = row_of(mask, y), *restrict above = y ? row_of(columns, y - 1) : beyond;
        uint8_t *restrict out = row_of(columns, y);
        for (int x = 0; x < width; x++) out[x] = (above[x] + (above[x] < reach)) & -(set[x] != 0);
    }
    int16_t squares[width + 2 * reach + 1], nearest[width + 1];
    for (int x = 0; x < width + 2 * reach; x++) squares[x] = reach * reach;
    for (int y = height - 1; y >= 0; y--) {
        const uint8_t *restrict below = y + 1 < height ? row_of(columns, y + 1) : beyond;
        uint8_t *restrict own = row_of(columns, y);
        for (int x = 0; x < width; x++) {
            const uint8_t through = below[x] + 1, rows = through < own[x] ? through : own[x];
            own[x] = rows, nearest[x] = squares[reach + x] = rows * rows;
        }
        for (int aside = 1; aside < reach; aside++) {
            const int16_t *left = squares + reach - aside, *right = squares + reach + aside, more = aside * aside;
            for (int x = 0; x < width; x++) {
                const int16_t square = (left[x] < right[x] ? left[x] : right[x]) + more;
                nearest[x] = square < nearest[x] ? square : nearest[x];
            }
        }
        float *restrict out = row_of(distance, y);
        for (int x = 0; x < width; x++) out[x] = sqrtf(nearest[x]);
    }
}
