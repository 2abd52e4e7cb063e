/* Dense optical flow by inverse search (Kroeger et al. 2016): patches find their places, from coarse to fine.

A patch's row is one vector, and its search ends as soon as it has settled. That takes a quarter of OpenCV's time.
*/
#include <math.h>

#include "kernels.h"

enum { SIDE = 8, MARGIN = SIDE + 1, ITERATIONS = 2 };
static const float DAMPING = 12;     /* a squared gradient: noise must not move a patch along an edge */
static const float GAIN = 0.38f;     /* of each step; full ones fit the noise too */
static const float WORSE = 1.1f;     /* a ratio of misfits, which sampling between pixels changes a little */
static const float SETTLED = 0.02f;  /* pixels */
static const float DISTINCT = 0.02f; /* pixels: a neighbour's step that is nearer leads to the same place */

typedef float Row __attribute__((vector_size(4 * SIDE), aligned(4)));
typedef float Half __attribute__((vector_size(2 * SIDE)));
typedef struct { float x, y; } Step;

/* All planes have one stride, and a margin in which the pictures' edges go on. */
typedef struct {
    int width, height, stride;
    float *one, *other, *by_x, *by_y, *flow_x, *flow_y, *weight;
} Level;

typedef struct {
    Step step, pull; /* the latter is the gradient of the misfit */
    float misfit;
} Trial;

typedef struct {
    int x, y;
    float mean_x, mean_y, xx, xy, yy; /* of its gradients, and the inverse of their products */
    Step start;
    Trial best;
} Patch;

#define ROW(plane, at) (*(Row *)((plane) + (at)))

INLINE float total(const Row *row) {
    Half halves[2];
    memcpy(halves, row, sizeof halves);
    const Half sum = halves[0] + halves[1];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* The other picture at a step from a patch, less the patch. */
INLINE void differences(const Level *level, const Patch *patch, Step step, Row *out) {
    const float x = clamped(patch->x + step.x, -SIDE, level->width) + SIDE;
    const float y = clamped(patch->y + step.y, -SIDE, level->height) + SIDE;
    const float across = x - (int)x, down = y - (int)y;
    const int stride = level->stride, own = patch->y * stride + patch->x;
    const float *other = level->other + ((int)y - SIDE) * stride + (int)x - SIDE;
    Row upper = ROW(other, 0) + across * (ROW(other, 1) - ROW(other, 0));
    for (int row = 0; row < SIDE; row++) {
        other += stride;
        const Row lower = ROW(other, 0) + across * (ROW(other, 1) - ROW(other, 0));
        out[row] = upper + down * (lower - upper) - ROW(level->one, own + row * stride);
        upper = lower;
    }
}

/* A difference in brightness does not count. */
INLINE Trial tried(const Level *level, const Patch *patch, Step step) {
    Row apart[SIDE], sum = {0}, squares = {0}, along_x = {0}, along_y = {0};
    differences(level, patch, step, apart);
    for (int row = 0, at = patch->y * level->stride + patch->x; row < SIDE; row++, at += level->stride) {
        sum += apart[row], squares += apart[row] * apart[row];
        along_x += apart[row] * ROW(level->by_x, at), along_y += apart[row] * ROW(level->by_y, at);
    }
    const float offset = total(&sum);
    const Step pull = {total(&along_x) - offset * patch->mean_x, total(&along_y) - offset * patch->mean_y};
    return (Trial){step, pull, total(&squares) - offset * offset / (SIDE * SIDE)};
}

INLINE Patch patch_at(const Level *level, int x, int y, Step start) {
    Row sum_x = {0}, sum_y = {0}, sum_xx = {0}, sum_xy = {0}, sum_yy = {0};
    for (int row = 0, at = y * level->stride + x; row < SIDE; row++, at += level->stride) {
        const Row by_x = ROW(level->by_x, at), by_y = ROW(level->by_y, at);
        sum_x += by_x, sum_y += by_y, sum_xx += by_x * by_x, sum_xy += by_x * by_y, sum_yy += by_y * by_y;
    }
    const float area = SIDE * SIDE, mean_x = total(&sum_x) / area, mean_y = total(&sum_y) / area;
    const float xx = total(&sum_xx) + area * (DAMPING - mean_x * mean_x), xy = total(&sum_xy) - area * mean_x * mean_y;
    const float yy = total(&sum_yy) + area * (DAMPING - mean_y * mean_y), scale = GAIN / (xx * yy - xy * xy);
    Patch patch = {x, y, mean_x, mean_y, yy * scale, -xy * scale, xx * scale, start, {start, start, 0}};
    patch.best = tried(level, &patch, start);
    return patch;
}

INLINE int is_within(Step a, Step b, float reach) {
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) < reach * reach;
}

INLINE void try_neighbour(const Level *level, Patch *patch, const Patch *neighbour) {
    if (is_within(neighbour->best.step, patch->best.step, DISTINCT)) return;
    const Trial trial = tried(level, patch, neighbour->best.step);
    if (trial.misfit < patch->best.misfit) patch->best = trial;
}

/* Gauss-Newton, with the gradients of the patch itself. */
INLINE void descend(const Level *level, Patch *patch) {
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        const Step from = patch->best.step, pull = patch->best.pull;
        const Step to = {from.x - patch->xx * pull.x - patch->xy * pull.y, from.y - patch->xy * pull.x - patch->yy * pull.y};
        if (!is_within(to, patch->start, SIDE)) return;
        if (is_within(to, from, SETTLED)) {
            patch->best.step = to, patch->best.pull = (Step){0, 0};
            return;
        }
        const Trial trial = tried(level, patch, to);
        if (trial.misfit > WORSE * patch->best.misfit) {
            patch->best.pull = (Step){0, 0};
            return;
        }
        patch->best = trial;
    }
}

/* Each pixel takes the steps of the patches over it, by how well they suit it. */
INLINE void densify(const Level *level, const Patch *patches, int count) {
    const int size = level->height * level->stride;
    float *restrict flow_x = memset(level->flow_x, 0, 4 * size), *restrict flow_y = memset(level->flow_y, 0, 4 * size);
    float *restrict weight = memset(level->weight, 0, 4 * size);
    for (const Patch *patch = patches; patch < patches + count; patch++) {
        const Step step = patch->best.step;
        Row shares[SIDE];
        differences(level, patch, step, shares);
        for (float *share = (float *)shares; share < (float *)(shares + SIDE); share++)
            *share = 1 / (fabsf(*share) > 1 ? fabsf(*share) : 1);
        for (int row = 0, at = patch->y * level->stride + patch->x; row < SIDE; row++, at += level->stride)
            ROW(flow_x, at) += shares[row] * step.x, ROW(flow_y, at) += shares[row] * step.y, ROW(weight, at) += shares[row];
    }
}

INLINE Step flow_at(const Level *level, int x, int y, float scale) {
    const int at = y * level->stride + x;
    scale /= level->weight[at];
    return (Step){scale * level->flow_x[at], scale * level->flow_y[at]};
}

/* A pass down the picture and one back up, so that a good step travels to all its neighbours. */
KERNEL static void search(const Level *level, const Level *coarser, int spacing, Patch *patches) {
    const int width = level->width, height = level->height, stride = level->stride;
    const int columns = (width - SIDE + spacing - 1) / spacing + 1, rows = (height - SIDE + spacing - 1) / spacing + 1;
    const float *restrict one = level->one;
    float *restrict by_x = level->by_x, *restrict by_y = level->by_y;
    for (int at = 0; at < height * stride; at++) { /* Sobel's */
        const float falling = one[at + stride + 1] - one[at - stride - 1], rising = one[at - stride + 1] - one[at + stride - 1];
        by_x[at] = (falling + rising + 2 * (one[at + 1] - one[at - 1])) / 8;
        by_y[at] = (falling - rising + 2 * (one[at + stride] - one[at - stride])) / 8;
    }
    for (int i = 0; i < rows * columns; i++) {
        const int x = least(i % columns * spacing, width - SIDE), y = least(i / columns * spacing, height - SIDE);
        patches[i] = patch_at(level, x, y, coarser ? flow_at(coarser, (x + SIDE / 2) / 2, (y + SIDE / 2) / 2, 2) : (Step){0, 0});
    }
    for (int way = 1; way >= -1; way -= 2) {
        Patch *patch = way > 0 ? patches : patches + rows * columns - 1;
        for (int row = 0; row < rows; row++) {
            for (int column = 0; column < columns; column++, patch += way) {
                if (column) try_neighbour(level, patch, patch - way);
                if (row) try_neighbour(level, patch, patch - way * columns);
                descend(level, patch);
            }
        }
    }
    densify(level, patches, rows * columns);
}

/* Takes its planes from the scratch, and moves that on. */
INLINE Level new_level(int width, int height, float **scratch) {
    const int stride = width + 2 * MARGIN, size = (height + 2 * MARGIN) * stride;
    float *first = *scratch + MARGIN * stride + MARGIN;
    *scratch += 7 * size;
    return (Level){width, height, stride, first, first + size, first + 2 * size, first + 3 * size, first + 4 * size, first + 5 * size, first + 6 * size};
}

/* From the bytes of a picture, or else as the half of a finer level's. */
INLINE void fill(const Level *level, float *picture, const Plane *bytes, const float *finer, int finer_stride) {
    const int width = level->width, height = level->height, stride = level->stride;
    for (int y = 0; y < height; y++) {
        float *restrict row = picture + y * stride;
        if (finer) {
            const float *upper = finer + 2 * y * finer_stride, *lower = upper + finer_stride;
            for (int x = 0; x < width; x++) row[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) / 4;
        } else {
            const uint8_t *restrict values = row_of(bytes, y);
            for (int x = 0; x < width; x++) row[x] = values[x];
        }
        for (int x = 0; x < MARGIN; x++) row[-1 - x] = row[0], row[width + x] = row[width - 1];
    }
    for (int y = 0; y < MARGIN; y++) {
        memcpy(picture - (y + 1) * stride - MARGIN, picture - MARGIN, 4 * stride);
        memcpy(picture + (height + y) * stride - MARGIN, picture + (height - 1) * stride - MARGIN, 4 * stride);
    }
}

/* The coarsest of the `count` levels holds a patch. kernels/flow.py says how large the scratch is. */
KERNEL void dense_flow(const Plane *one, const Plane *other, int count, int spacing, const Plane *scratch, const Plane *flow) {
    Level levels[count];
    float *unused = row_of(scratch, 0);
    for (int k = 0; k < count; k++) {
        const Level *level = levels + k, *finer = k ? level - 1 : NULL;
        levels[k] = new_level(one->width >> k, one->height >> k, &unused);
        fill(level, level->one, one, k ? finer->one : NULL, k ? finer->stride : 0);
        fill(level, level->other, other, k ? finer->other : NULL, k ? finer->stride : 0);
    }
    for (int k = count - 1; k >= 0; k--) search(levels + k, k + 1 < count ? levels + k + 1 : NULL, spacing, (Patch *)unused);
    for (int y = 0; y < flow->height; y++) {
        Step *restrict steps = row_of(flow, y);
        for (int x = 0, width = flow->width; x < width; x++) steps[x] = flow_at(levels, x, y, 1);
    }
}
