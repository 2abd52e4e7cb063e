/* Fills a field in, for Python. */
#include "spread.h"

void spread(const Plane *values, int channels, const Plane *weights, double smoothing, const Plane *scratch, const Plane *out) {
    Cell *cells = row_of(scratch, 0);
    for (int y = 0, i = 0; y < out->height; y++) {
        const float *value = row_of(values, y), *weight = row_of(weights, y);
        for (int x = 0; x < out->width; x++, i++) {
            cells[i] = (Cell){0, 0, 0, weight[x]};
            for (int c = 0; c < channels; c++) cells[i][c] = value[channels * x + c];
        }
    }
    fill(cells, out->width, out->height, smoothing);
    for (int y = 0, i = 0; y < out->height; y++)
        for (int x = 0; x < out->width; x++, i++)
            for (int c = 0; c < channels; c++) ((float *)row_of(out, y))[channels * x + c] = cells[i][c];
}
