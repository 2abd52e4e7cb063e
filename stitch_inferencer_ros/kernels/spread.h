/* Push-pull interpolation of float values into where their weights are low. */
#include "kernels.h"

enum { CHANNELS = 4 }; /* up to three values, premultiplied, and then their weight */
typedef float Cell __attribute__((vector_size(4 * CHANNELS), aligned(4)));

INLINE int mirrored(int i, int count) { return i < 0 ? -i : i >= count ? 2 * count - 2 - i : i; }

/* Both along one axis, with a binomial filter. `step` and `out_step` lead to the next cell along it. */
INLINE void halve(const Cell *in, int step, int count, Cell *out, int out_step) {
    for (int i = 0; i < count; i += 2) {
        const Cell near = in[mirrored(i - 1, count) * step] + in[mirrored(i + 1, count) * step];
        const Cell far = in[mirrored(i - 2, count) * step] + in[mirrored(i + 2, count) * step];
        out[i / 2 * out_step] = (6 * in[i * step] + 4 * near + far) * (1.0f / 16);
    }
}

INLINE void enlarge(const Cell *in, int step, int count, Cell *out, int out_step) {
    for (int i = 0, last = (count - 1) / 2; i <= last; i++) {
        const Cell before = in[(i ? i - 1 : 1) * step], after = in[least(i + 1, last) * step];
        out[2 * i * out_step] = (before + 6 * in[i * step] + after) * (1.0f / 8);
        if (2 * i + 1 < count) out[(2 * i + 1) * out_step] = (in[i * step] + after) * 0.5f;
    }
}

/* In place. Three times as many cells of scratch follow `cells`. */
static void fill(Cell *cells, int width, int height, float smoothing) {
    const int count = width * height, columns = (width + 1) / 2, rows = (height + 1) / 2;
    if (least(width, height) <= 3) {
        Cell sum = {0};
        for (int i = 0; i < count; i++) sum += cells[i];
        for (int i = 0; i < count; i++) cells[i] = sum / (sum[CHANNELS - 1] + 1e-6f);
        return;
    }
    Cell *coarse = cells + count, *between = coarse + columns * rows, *fine = between + columns * height;
    for (int y = 0; y < height; y++) halve(cells + y * width, 1, width, between + y * columns, 1);
    for (int x = 0; x < columns; x++) halve(between + x, columns, height, coarse + x, columns);
    fill(coarse, columns, rows, smoothing / 4);
    for (int x = 0; x < columns; x++) enlarge(coarse + x, columns, height, between + x, columns);
    for (int y = 0; y < height; y++) enlarge(between + y * columns, 1, width, fine + y * width, 1);
    for (int i = 0; i < count; i++) cells[i] = (cells[i] + smoothing * fine[i]) / (cells[i][CHANNELS - 1] + smoothing);
}
