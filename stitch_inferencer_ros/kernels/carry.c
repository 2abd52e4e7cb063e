/* Carries tracks with the tissue around them. A field has each cell's step on the map, and how well that was seen. */
#include <stdlib.h>

#include "tracks.h"

/* The variance that a frame adds: always, where the flow was not seen, and for each square pixel of such a step. */
static const double DRIFT = 0.1, UNSEEN_DRIFT = 0.1, UNSEEN_STRAIN = 0.01;
static const double UNMEASURED = 4; /* for a frame without any flow, or one that never came */
enum { MAX_UNMEASURED = 8, FADE_CELLS = 8, WIDE_CELLS = 14 };

typedef struct {
    float x, y, seen;
} Step;

/* The view says little of tissue that lies outside it. */
static Step step_at(const Plane *field, Pose cell) {
    const float x = clamped(cell.x, 0, field->width - 1.001f), y = clamped(cell.y, 0, field->height - 1.001f);
    const float fade = clamped(1 - fmax(fabs(cell.x - x), fabs(cell.y - y)) / FADE_CELLS, 0, 1);
    Step sum = {0};
    for (int corner = 0; corner < 4; corner++) {
        const int column = (int)x + corner % 2, row = (int)y + corner / 2;
        const float weight = fade * (1 - fabsf(column - x)) * (1 - fabsf(row - y));
        const Step step = ((Step *)row_of(field, row))[column];
        sum.x += weight * step.x, sum.y += weight * step.y, sum.seen += weight * step.seen;
    }
    return sum;
}

static int ascending(const void *a, const void *b) { return (*(float *)a > *(float *)b) - (*(float *)a < *(float *)b); }

/* How most of the tissue moved, far around a cell. Whatever covers only the cell itself is outvoted. */
static Step wide_step(const Plane *field, Pose cell) {
    float xs[WIDE_CELLS * WIDE_CELLS], ys[WIDE_CELLS * WIDE_CELLS];
    const int x = clamped(cell.x, 0, field->width) + 0.5f, y = clamped(cell.y, 0, field->height) + 0.5f;
    int count = 0;
    for (int row = most(y - WIDE_CELLS, 0); row < least(y + WIDE_CELLS, field->height); row += 2) {
        for (int column = most(x - WIDE_CELLS, 0); column < least(x + WIDE_CELLS, field->width); column += 2) {
            const Step step = ((Step *)row_of(field, row))[column];
            if (step.seen > 0.3f) xs[count] = step.x, ys[count++] = step.y;
        }
    }
    qsort(xs, count, sizeof *xs, ascending), qsort(ys, count, sizeof *ys, ascending);
    return count ? (Step){xs[count / 2], ys[count / 2], 0} : (Step){0};
}

/* Into the frame of this `sequence`. Without a field, they keep their places on the map. */
void carry(const Plane *tracks, int64_t sequence, const Plane *field, const Plane *map_to_cells, const Plane *map_to_texture) {
    EACH_TRACK(track, tracks) {
        if (track->sequence == sequence) continue;
        const Pose point = {{1, 0, 0, 1}, track->on_map.x, track->on_map.y};
        Step step = {0};
        if (field && track->covered) { /* the flow there is that of the cover */
            step = wide_step(field, moved(map_to_cells, point));
        } else if (field) { /* it says where tissue came from, not where it went */
            step = step_at(field, moved(map_to_cells, point));
            step = step_at(field, moved(map_to_cells, (Pose){point.shape, point.x + step.x, point.y + step.y}));
        }
        const double length = (step.x * step.x + step.y * step.y) * fmin(fabs(determinant(moved(map_to_texture, point).shape)), 100);
        track->variance += DRIFT + (1 - step.seen) * (UNSEEN_DRIFT + UNSEEN_STRAIN * length);
        track->variance += UNMEASURED * clamped(sequence - track->sequence - (field != NULL), 0, MAX_UNMEASURED);
        track->on_map.x += step.x, track->on_map.y += step.y, track->sequence = sequence;
    }
}
