/* What the kernels share. They are plain loops that the compiler vectorises. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Each kernel is compiled twice, and the loader picks the one that the processor can run. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define KERNEL __attribute__((target_clones("avx2", "default")))
#else
#define KERNEL
#endif
#define INLINE static inline __attribute__((always_inline))

/* A NumPy array of rows x columns (x channels) whose rows are contiguous. */
typedef struct {
    uint8_t *data;
    ptrdiff_t stride; /* bytes from one row to the next */
    int width, height;
} Plane;

INLINE void *row_of(const Plane *plane, int y) { return plane->data + y * plane->stride; }
INLINE int least(int a, int b) { return a < b ? a : b; }
INLINE int most(int a, int b) { return a > b ? a : b; }
/* Whether the 2 x 2 pixels from (left, top) all lie in a plane, which may be empty. */
INLINE int has_square(const Plane *plane, int left, int top) {
    return (unsigned)left < (unsigned)most(plane->width - 1, 0) && (unsigned)top < (unsigned)most(plane->height - 1, 0);
}
INLINE float clamped(float value, float low, float high) {
    value = value > low ? value : low; /* NaN becomes `low` */
    return value < high ? value : high;
}
