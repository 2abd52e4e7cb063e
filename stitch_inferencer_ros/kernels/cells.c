/* Reduces a dense flow to cells, and says how far each can be trusted. */
#include <math.h>

#include "kernels.h"

enum { CELL = 4, NEUTRAL = 128 };
/* The confidence rises from 0 to 1 between these normalised cross-correlations. */
static const float CHANCE = 0.5f, CERTAIN = 0.8f;
static const float ROUGHNESS_PX = 0.7f; /* flow that strays this far from its neighbours' has half the confidence */

typedef float Sums __attribute__((vector_size(32), aligned(4)));
enum { X, Y, WEIGHT };            /* of the flow */
enum { A, B, AA, BB, AB, STRAY }; /* of the two textures, and the flow's square distance from the smooth one */

/* The mean of three by three cells. */
INLINE void around(const Plane *cells, int x, int y, Sums *mean) {
    *mean = (Sums){0};
    for (int row = y - 1; row <= y + 1; row++) {
        const Sums *sums = row_of(cells, row < 0 ? 1 : row == cells->height ? row - 2 : row);
        *mean += (sums[x ? x - 1 : 1] + sums[x] + sums[x + 1 < cells->width ? x + 1 : x - 1]) * (1.0f / 9);
    }
}

/* Only the flow of valid pixels counts, so that a cell beside a tool is as true as any. `smooth` is their wider mean. */
KERNEL void cell_flow(const Plane *dense, const Plane *valid, const Plane *scratch, const Plane *flow, const Plane *smooth, const Plane *weight) {
    for (int y = 0; y < flow->height; y++) {
        Sums *sums = row_of(scratch, y);
        memset(sums, 0, flow->width * sizeof *sums);
        for (int row = CELL * y; row < CELL * (y + 1); row++) {
            const float *step = row_of(dense, row);
            const uint8_t *counts = row_of(valid, row);
            for (int x = 0; x < flow->width; x++) {
                float along_x = 0, along_y = 0, count = 0;
                for (int i = CELL * x; i < CELL * (x + 1); i++)
                    if (counts[i]) along_x += step[2 * i], along_y += step[2 * i + 1], count++;
                sums[x] += (Sums){along_x, along_y, count} * (1.0f / CELL / CELL);
            }
        }
    }
    for (int y = 0; y < flow->height; y++) {
        float *own = row_of(flow, y), *wider = row_of(smooth, y);
        for (int x = 0; x < flow->width; x++) {
            Sums cell = ((Sums *)row_of(scratch, y))[x], mean;
            around(scratch, x, y, &mean);
            ((float *)row_of(weight, y))[x] = cell[WEIGHT];
            for (int axis = X; axis <= Y; axis++) {
                wider[2 * x + axis] = mean[axis] / (mean[WEIGHT] + 1e-6f);
                own[2 * x + axis] = cell[WEIGHT] ? cell[axis] / cell[WEIGHT] : wider[2 * x + axis];
            }
        }
    }
}

/* `moved` is the other texture, sampled along the smooth flow. `confidence` holds the cells' weights to begin with. */
KERNEL void cell_confidence(const Plane *live, const Plane *moved, const Plane *flow, const Plane *smooth, const Plane *scratch, const Plane *confidence) {
    const int width = live->width;
    for (int y = 0; y < flow->height; y++) {
        int32_t columns[AB + 1][width];
        memset(columns, 0, sizeof columns);
        for (int row = CELL * y; row < CELL * (y + 1); row++) {
            const uint8_t *one = row_of(live, row), *other = row_of(moved, row);
            for (int x = 0; x < width; x++) {
                const int a = one[x] - NEUTRAL, b = other[x] - NEUTRAL;
                columns[A][x] += a, columns[B][x] += b, columns[AA][x] += a * a, columns[BB][x] += b * b, columns[AB][x] += a * b;
            }
        }
        const float *own = row_of(flow, y), *wider = row_of(smooth, y);
        for (int x = 0; x < flow->width; x++) {
            float *sums = (float *)row_of(scratch, y) + 8 * x;
            for (int k = A; k <= AB; k++) {
                const int32_t *four = columns[k] + CELL * x;
                sums[k] = (four[0] + four[1] + four[2] + four[3]) * (1.0f / CELL / CELL);
            }
            const float stray_x = own[2 * x] - wider[2 * x], stray_y = own[2 * x + 1] - wider[2 * x + 1];
            sums[STRAY] = stray_x * stray_x + stray_y * stray_y, sums[6] = sums[7] = 0;
        }
    }
    for (int y = 0; y < flow->height; y++) {
        for (int x = 0; x < flow->width; x++) {
            Sums m;
            around(scratch, x, y, &m);
            const float correlation = (m[AB] - m[A] * m[B]) / sqrtf(fabsf((m[AA] - m[A] * m[A]) * (m[BB] - m[B] * m[B])) + 1);
            const float alike = clamped((correlation - CHANCE) / (CERTAIN - CHANCE), 0, 1);
            ((float *)row_of(confidence, y))[x] *= alike / (1 + m[STRAY] / (ROUGHNESS_PX * ROUGHNESS_PX));
        }
    }
}
