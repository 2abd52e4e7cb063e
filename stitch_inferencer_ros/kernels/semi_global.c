/* Semi-global matching (Hirschmueller 2008) along the vertical and the diagonal paths.

Without the horizontal ones, each row follows from the one before, and every loop runs along a row of bytes. That is
about twice as fast as OpenCV's matcher. A *volume* has a row of values for each shift.
*/
#include "kernels.h"

/* A path's value is at most 3 * MAX_DIFFERENCE / 4 + JUMP, so that three of them fit in a byte. */
enum { PATHS = 3, MAX_DIFFERENCE = 42, UNKNOWN = 22, STEP = 10, JUMP = 52, NEVER = 200, LANES = 32 };

INLINE uint8_t lesser(uint8_t a, uint8_t b) { return a < b ? a : b; }

/* Of three pixels side by side. Each `right` row starts `count - 1` pixels before the least shift. */
INLINE void row_costs(const uint8_t *left, const uint8_t *right, int width, int count, uint8_t *restrict differences,
                      uint8_t *restrict costs) {
    for (int shift = 0; shift < count; shift++, costs += width) {
        const uint8_t *moved = right + count - 1 - shift;
        for (int x = 0; x < width; x++) {
            const uint8_t a = left[x], b = moved[x], difference = (a > b ? a : b) - lesser(a, b);
            differences[x + 1] = lesser(a, b) ? lesser(difference, MAX_DIFFERENCE) : UNKNOWN;
        }
        for (int x = 0; x < width; x++)
            costs[x] = (uint8_t)(differences[x] + differences[x + 1] + differences[x + 2]) >> 2;
    }
}

/* One row further along a path that comes from `dx` aside. Its volumes have a margin of one all round, and a last row
with the least value of each column. */
INLINE void advance(const uint8_t *before, const uint8_t *costs, int dx, int width, int count, uint8_t *now,
                    uint8_t *sums) {
    const int stride = width + 2;
    const uint8_t *restrict floor = before + (count + 2) * stride + 1 + dx;
    uint8_t *restrict new_floor = now + (count + 2) * stride + 1;
    memset(new_floor, NEVER, width);
    for (int shift = 0; shift < count; shift++) {
        const uint8_t *same = before + (shift + 1) * stride + 1 + dx, *cost = costs + shift * width;
        uint8_t *out = now + (shift + 1) * stride + 1, *sum = sums + shift * width;
#pragma GCC ivdep
        for (int x = 0; x < width; x++) {
            const uint8_t beside = lesser(same[x - stride], same[x + stride]) + STEP;
            const uint8_t value = cost[x] + lesser(lesser(same[x], beside) - floor[x], JUMP);
            out[x] = value, sum[x] += value, new_floor[x] = lesser(new_floor[x], value);
        }
    }
}

/* Each pixel's best shift in sixteenths, if the right eye's pixel chooses it too; otherwise -1. */
INLINE void choose(const uint8_t *down, const uint8_t *up, int width, int count, int16_t *out) {
    int16_t best[width], chosen[width], right_best[width + count], right_chosen[width + count];
    for (int x = 0; x < width; x++) best[x] = INT16_MAX, chosen[x] = 0;
    for (int x = 0; x < width + count; x++) right_best[x] = INT16_MAX, right_chosen[x] = 0;
    for (int16_t shift = 0; shift < count; shift++) {
        int16_t *restrict its_best = right_best + count - shift, *restrict its_chosen = right_chosen + count - shift;
        for (int x = 0; x < width; x++) {
            const int16_t sum = down[shift * width + x] + up[shift * width + x];
            const int16_t own = best[x], own_shift = chosen[x], its = its_best[x], its_shift = its_chosen[x];
            chosen[x] = sum < own ? shift : own_shift, best[x] = sum < own ? sum : own;
            its_chosen[x] = sum < its ? shift : its_shift, its_best[x] = sum < its ? sum : its;
        }
    }
    for (int x = 0; x < width; x++) {
        const int shift = chosen[x], at = shift * width + x, disagreement = right_chosen[x + count - shift] - shift;
        out[x] = -1;
        if (shift == 0 || shift == count - 1 || disagreement < -1 || disagreement > 1) continue;
        const int less = down[at - width] + up[at - width] - best[x];
        const int more = down[at + width] + up[at + width] - best[x];
        out[x] = 16 * shift + 8.f * (less - more) / most(less, more) + 0.5f;
    }
}

/* Textures are 0 where unknown, and `left` is a multiple of LANES wide. `sums` and `paths` are zeroed scratch space:
a volume for each row and two more; and 2 * PATHS volumes with margins. */
KERNEL void semi_global(const Plane *left, const Plane *right, const Plane *sums, const Plane *paths,
                        const Plane *target) {
    const int width = left->width / LANES * LANES, height = left->height, count = right->width - width + 1;
    uint8_t differences[width + 2], *costs = row_of(sums, height), *upwards = row_of(sums, height + 1);
    differences[0] = differences[width + 1] = UNKNOWN;
    for (int up = 0; up < 2; up++) {
        for (int k = 0; k < 2 * PATHS; k++) {
            uint8_t *path = row_of(paths, k);
            memset(path, 0, paths->width);
            memset(path, NEVER, width + 2), memset(path + (count + 1) * (width + 2), NEVER, width + 2);
        }
        for (int i = 0; i < height; i++) {
            const int y = up ? height - 1 - i : i;
            uint8_t *sum = up ? memset(upwards, 0, width * count) : row_of(sums, y);
            row_costs(row_of(left, y), row_of(right, y), width, count, differences, costs);
            for (int k = 0; k < PATHS; k++) {
                uint8_t *before = row_of(paths, 2 * k + i % 2), *now = row_of(paths, 2 * k + 1 - i % 2);
                advance(before, costs, k - 1, width, count, now, sum);
            }
            if (up) choose(row_of(sums, y), upwards, width, count, row_of(target, y));
        }
    }
}
