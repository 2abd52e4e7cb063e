/* Reweighted least squares for a homography, with a prior against distortion whose weight grows with the residuals.

Its entries are the first eight, row by row. Lengths are in halves of the frame's longer side, from its middle.
*/
#include <math.h>

#include "solve.h"

enum { ENTRIES = 8, ITERATIONS = 4 };
static const double EXPECTED_DISTORTION = 0.03; /* from a similarity */
static const double SIGNIFICANT = 35;           /* chi-squared; generous, since the errors of neighbouring points are alike */

typedef struct { double x, y, u, v; } Pair;
typedef double Normal[ENTRIES][ENTRIES + 1]; /* with the right-hand side */

/* Hoare's selection, which reorders the values. */
static double median(double *values, int count) {
    for (int low = 0, high = count - 1, middle = count / 2; low < high;) {
        const double pivot = values[middle];
        int i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot) i++;
            while (values[j] > pivot) j--;
            if (i > j) break;
            const double value = values[i];
            values[i++] = values[j], values[j--] = value;
        }
        if (j < middle) low = i;
        if (i > middle) high = j;
    }
    return values[count / 2];
}

INLINE double error_of(const double *h, Pair p) {
    const double depth = h[6] * p.x + h[7] * p.y + 1;
    const double x = (h[0] * p.x + h[1] * p.y + h[2]) / depth - p.u, y = (h[3] * p.x + h[4] * p.y + h[5]) / depth - p.v;
    return fmin(sqrt(x * x + y * y), 1e9); /* and no NaN */
}

/* The stretch, the shear and the two tilts each have this `cost`. */
static void solved(Normal normal, double cost, double *entries) {
    Normal system;
    memcpy(system, normal, sizeof system);
    for (int i = 0; i < ENTRIES; i++) system[i][i] += 1e-12 + (i == 2 || i == 5 ? 0 : cost);
    system[0][4] -= cost, system[4][0] -= cost, system[1][3] += cost, system[3][1] += cost;
    solve(ENTRIES, system);
    for (int i = 0; i < ENTRIES; i++) entries[i] = system[i][ENTRIES];
}

/* In place. `pairs` and `scratch` are one row each. */
KERNEL void refine_homography(const Plane *pairs, double tolerance, const Plane *scratch, const Plane *homography) {
    const Pair *pair = row_of(pairs, 0);
    const int count = pairs->width;
    double *entries = row_of(homography, 0), *errors = row_of(scratch, 0), noise = 0;
    Normal normal;
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        for (int n = 0; n < count; n++) errors[n] = error_of(entries, pair[n]);
        noise = fmin(fmax(median(errors, count), tolerance / 500), tolerance);
        memset(normal, 0, sizeof normal);
        for (int n = 0; n < count; n++) {
            const Pair p = pair[n];
            const double ratio = error_of(entries, p) / (2 * noise + tolerance / 25), root = 1 / (1 + ratio * ratio);
            const double across[] = {p.x, p.y, 1, 0, 0, 0, -p.u * p.x, -p.u * p.y, p.u};
            const double down[] = {0, 0, 0, p.x, p.y, 1, -p.v * p.x, -p.v * p.y, p.v};
            for (int i = 0; i < ENTRIES; i++)
                for (int j = 0; j <= ENTRIES; j++) normal[i][j] += root * root * (across[i] * across[j] + down[i] * down[j]);
        }
        solved(normal, noise * noise / (EXPECTED_DISTORTION * EXPECTED_DISTORTION), entries);
    }

    /* A tilt that is only noise adds up over a long pan, with the square of the distance. */
    double similarity[ENTRIES], gained = 0;
    solved(normal, 1e6, similarity);
    for (int i = 0; i < ENTRIES; i++)
        for (int j = 0; j < ENTRIES; j++) gained += (entries[i] - similarity[i]) * normal[i][j] * (entries[j] - similarity[j]);
    if (gained < SIGNIFICANT * noise * noise) memcpy(entries, similarity, sizeof similarity);
}
