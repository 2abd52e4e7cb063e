/* Cuts templates from a texture, and aligns them to another by affine Lucas-Kanade.

Textures and templates are bytes around 128, and 0 where nothing can be seen. A warp is a row-major 2 x 3 matrix from a
template's pixels, counted from its middle, to a texture's.
*/
#include <math.h>

#include "solve.h"

enum { SIDE = 32, AREA = SIDE * SIDE, LANES = 8, ITERATIONS = 8 };
static const float MIDDLE = (SIDE - 1) / 2.0f;
static const float OUTLYING = 0.8f;   /* a residual of this many standard deviations of the template counts half */
static const float CORRELATED = 15;   /* so many neighbouring pixels' errors are as good as one */
static const float CONVERGED = 0.03f; /* pixels */

static float window[AREA], whole; /* the pixels' weights, which fall towards a round edge, and their sum */

__attribute__((constructor)) static void make_window(void) {
    for (int i = 0; i < AREA; i++) {
        const float x = i % SIDE / MIDDLE - 1, y = i / SIDE / MIDDLE - 1;
        whole += window[i] = fmaxf(1 - x * x - y * y, 0);
    }
}

typedef struct {
    float value[AREA], by_x[AREA], by_y[AREA], known[AREA];
} Patch;

typedef struct {
    float score;    /* normalised cross-correlation */
    float coverage; /* the share of the template that could be compared, by the window's weight */
    float variance; /* of the middle's position along its least certain direction, from the pictures alone */
} Fit;

KERNEL static void cut(const Plane *texture, const float *warp, float *restrict out) {
    for (int row = 0; row < SIDE; row++) {
        int32_t left[SIDE], top[SIDE];
        float across[SIDE], down[SIDE], taps[4][SIDE];
        for (int i = 0; i < SIDE; i++) {
            const float x = clamped(warp[0] * (i - MIDDLE) + warp[1] * (row - MIDDLE) + warp[2], -1, texture->width) + 1;
            const float y = clamped(warp[3] * (i - MIDDLE) + warp[4] * (row - MIDDLE) + warp[5], -1, texture->height) + 1;
            left[i] = (int)x - 1, top[i] = (int)y - 1, across[i] = x - (int)x, down[i] = y - (int)y;
        }
        uint32_t bytes[SIDE];
        for (int i = 0; i < SIDE; i++) {
            uint16_t upper = 0, lower = 0;
            if (has_square(texture, left[i], top[i])) {
                memcpy(&upper, (uint8_t *)row_of(texture, top[i]) + left[i], 2);
                memcpy(&lower, (uint8_t *)row_of(texture, top[i] + 1) + left[i], 2);
            }
            bytes[i] = upper | (uint32_t)lower << 16;
        }
        for (int tap = 0; tap < 4; tap++)
            for (int i = 0; i < SIDE; i++) taps[tap][i] = (int)(bytes[i] >> 8 * tap & 255);
        for (int i = 0; i < SIDE; i++) {
            const float a = taps[0][i], b = taps[1][i], c = taps[2][i], d = taps[3][i];
            const float upper = a + across[i] * (b - a), lower = c + across[i] * (d - c);
            out[row * SIDE + i] = a * b * c * d > 0 ? upper + down[i] * (lower - upper) : 0;
        }
    }
}

/* The window is zero along the edge, where these differences wrap around. */
INLINE void differentiate(Patch *patch) {
    for (int i = SIDE; i < AREA - SIDE; i++) {
        const float *v = patch->value + i;
        patch->by_x[i] = (v[1] - v[-1]) / 2, patch->by_y[i] = (v[SIDE] - v[-SIDE]) / 2;
        patch->known[i] = v[0] * v[1] * v[-1] * v[SIDE] * v[-SIDE] > 0;
    }
}

/* The sum of a * b over the rows that have gradients. */
INLINE float dot(const float *a, const float *b) {
    float sums[2 * LANES] = {0}, sum = 0;
    for (int i = SIDE; i < AREA - SIDE; i += 2 * LANES)
        for (int lane = 0; lane < 2 * LANES; lane++) sums[lane] += a[i + lane] * b[i + lane];
    for (int lane = 0; lane < 2 * LANES; lane++) sum += sums[lane];
    return sum;
}

#define EACH(i) for (int i = SIDE; i < AREA - SIDE; i++)

/* The most probable warp, given that the first is off by `variance` at its middle and by `strain_variance` in shape. */
KERNEL static Fit align(const Plane *texture, const uint8_t *bytes, float *warp, float variance, float strain_variance) {
    Patch template, live;
    float weight[AREA], t[AREA], l[AREA], residual[AREA], weighted[AREA], jacobian[6][AREA];
    for (int i = 0; i < AREA; i++) template.value[i] = bytes[i];
    differentiate(&template);
    double moved[6] = {0};
    Fit fit = {0};

    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        cut(texture, warp, live.value);
        differentiate(&live);
        EACH(i) weight[i] = window[i] * template.known[i] * live.known[i];
        const float total = dot(weight, live.known);
        fit.coverage = total / whole;
        if (fit.coverage < 0.05f) return (Fit){0, fit.coverage, 1e3};

        const float t_mean = dot(weight, template.value) / total, l_mean = dot(weight, live.value) / total;
        EACH(i) t[i] = template.value[i] - t_mean, l[i] = live.value[i] - l_mean;
        EACH(i) weighted[i] = weight[i] * t[i], residual[i] = weight[i] * l[i];
        const float tt = dot(weighted, t) / total + 1, ll = dot(residual, l) / total + 1, gain = sqrtf(tt / ll);
        fit.score = dot(weighted, l) / total / sqrtf(tt * ll);

        /* Both images' gradients are averaged, which converges faster than either's. */
        EACH(i) {
            const float x = i % SIDE - MIDDLE, y = i / SIDE - MIDDLE;
            const float by_x = (template.by_x[i] + gain * live.by_x[i]) / 2, by_y = (template.by_y[i] + gain * live.by_y[i]) / 2;
            residual[i] = t[i] - gain * l[i];
            weight[i] /= 1 + residual[i] * residual[i] / (OUTLYING * OUTLYING * tt);
            jacobian[0][i] = by_x * x, jacobian[1][i] = by_x * y, jacobian[2][i] = by_x;
            jacobian[3][i] = by_y * x, jacobian[4][i] = by_y * y, jacobian[5][i] = by_y;
        }
        EACH(i) weighted[i] = weight[i] * residual[i];
        const double noise = CORRELATED * (dot(weighted, residual) / dot(weight, live.known) + 1);
        double system[6][7] = {{0}};
        for (int a = 0; a < 6; a++) {
            const double precision = 1 / (a % 3 == 2 ? variance : strain_variance);
            EACH(i) weighted[i] = weight[i] * jacobian[a][i];
            for (int b = 0; b <= a; b++) system[a][b] = system[b][a] = dot(weighted, jacobian[b]) / noise;
            system[a][a] += precision;
            system[a][6] = dot(weighted, residual) / noise - precision * moved[a];
        }
        solve(6, system);

        /* Only gradients that both images have say where the patch is. Along an edge, the others are noise. */
        EACH(i) weighted[i] = weight[i] * template.by_x[i], residual[i] = weight[i] * template.by_y[i];
        const double xx = dot(weighted, live.by_x), yy = dot(residual, live.by_y);
        const double xy = (dot(weighted, live.by_y) + dot(residual, live.by_x)) / 2;
        const double weakest = (xx + yy) / 2 - sqrt((xx - yy) * (xx - yy) / 4 + xy * xy);
        fit.variance = noise / fmax(gain * weakest, 1e-3 * noise);

        for (int row = 0; row < 6; row += 3) {
            const float by_x = warp[row], by_y = warp[row + 1];
            for (int j = 0; j < 3; j++) warp[row + j] += by_x * system[j][6] + by_y * system[3 + j][6];
        }
        for (int a = 0; a < 6; a++) moved[a] += system[a][6];
        if (hypot(system[2][6], system[5][6]) < CONVERGED) break;
    }
    return fit;
}

/* The rest take a row for each of N templates: six floats of `warps`, and `AREA` bytes of `templates`. */

void cut_patches(const Plane *texture, const Plane *warps, const Plane *templates) {
    for (int n = 0; n < warps->height; n++) {
        float values[AREA];
        cut(texture, row_of(warps, n), values);
        for (int i = 0; i < AREA; i++) ((uint8_t *)row_of(templates, n))[i] = (int)(values[i] + 0.5f);
    }
}

/* Refines the warps in place. A row of `priors` has `align`'s two variances, and one of `fits` is a `Fit`. */
void align_patches(const Plane *texture, const Plane *templates, const Plane *warps, const Plane *priors, const Plane *fits) {
    for (int n = 0; n < warps->height; n++) {
        const float *prior = row_of(priors, n);
        *(Fit *)row_of(fits, n) = align(texture, row_of(templates, n), row_of(warps, n), prior[0], prior[1]);
    }
}
