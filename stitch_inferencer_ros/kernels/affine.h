/* Affine warps: (x, y) goes to (a x + b y + x, c x + d y + y). */
#pragma once
#include <math.h>

#include "kernels.h"

typedef struct {
    double a, b, c, d;
} Shape;

typedef struct {
    Shape shape;
    double x, y;
} Pose;

INLINE double determinant(Shape s) { return s.a * s.d - s.b * s.c; }
INLINE Shape scaled(Shape s, double by) { return (Shape){s.a * by, s.b * by, s.c * by, s.d * by}; }
INLINE Shape inverse(Shape s) { return scaled((Shape){s.d, -s.b, -s.c, s.a}, 1 / determinant(s)); }

INLINE Shape product(Shape s, Shape t) {
    return (Shape){s.a * t.a + s.b * t.c, s.a * t.b + s.b * t.d, s.c * t.a + s.d * t.c, s.c * t.b + s.d * t.d};
}

INLINE Shape towards(Shape s, Shape t, double share) {
    return (Shape){s.a + share * (t.a - s.a), s.b + share * (t.b - s.b), s.c + share * (t.c - s.c), s.d + share * (t.d - s.d)};
}

/* How far a shape has changed, as a share of its least extent. Under 1, it has not collapsed. */
INLINE double strain(Shape before, Shape after) {
    const Shape s = product(inverse(before), after);
    return sqrt((s.a - 1) * (s.a - 1) + s.b * s.b + s.c * s.c + (s.d - 1) * (s.d - 1));
}

/* A pose followed by a 3 x 3 homography: exact at its origin, and to first order around it. */
INLINE Pose moved(const Plane *homography, Pose p) {
    const double *u = row_of(homography, 0), *v = row_of(homography, 1), *w = row_of(homography, 2);
    const double depth = w[0] * p.x + w[1] * p.y + w[2];
    const double x = (u[0] * p.x + u[1] * p.y + u[2]) / depth, y = (v[0] * p.x + v[1] * p.y + v[2]) / depth;
    const Shape local = {u[0] - x * w[0], u[1] - x * w[1], v[0] - y * w[0], v[1] - y * w[1]};
    return (Pose){product(scaled(local, 1 / depth), p.shape), x, y};
}
