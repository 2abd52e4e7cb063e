/* Corrects the carried tracks in one frame, by their templates and by one another. tissue_tracker.py has the order. */
#include "patches.h"
#include "tracks.h"

/* Normalised cross-correlations. */
static const float PLAUSIBLE = 0.45f, LIKELY = 0.55f, SURE = 0.7f, UNCOVERED = 0.8f, UNCHANGED = 0.85f;
/* Shares of a template. */
static const float GLIMPSED = 0.12f, ENOUGH = 0.3f, MOST = 0.6f;
/* Variances. */
static const double SLACK = 1.5;    /* the flow errs more often than its variance says */
static const double DISTINCT = 1;   /* a template that fits less sharply than this lies along an edge */
static const double REMEMBERED = 2; /* of hidden tissue about its true place */
static const double MISMATCH = 2, AMBIGUITY = 3, INHERITED = 0.1;
static const double EXTRAPOLATION[SLOTS] = {[RECENT] = 0.5, [WIDE] = 1, [WIDER] = 4}; /* to a hidden middle */
static const double FINE_STRAIN = 0.006, COARSE_STRAIN = 0.02;                        /* of a shape, in a frame */

static const double MAX_STRAIN = 0.6, RELAXING = 0.05, FORGETTING = 0.996;
static const double NEAR_PX = 1.5, RING_PX = 14, NEIGHBOURHOOD_PX = 40, REACH_PX = 64;
static const double RECOLOURED = 0.35, COLOUR_RATE = 0.1, NEW_COLOUR_RATE = 0.02;
enum { SEARCHES = 3, PROBATION_FRAMES = 4 };

typedef struct {
    const Plane *levels[3]; /* textures, each half as fine as the last; the coarse ones may be NULL */
    const Plane *tissue;    /* the mask's, at the finest level */
    const Plane *known;     /* where that has a texture: not in glare, or under a white or black mark */
    const Plane *roi;       /* RGB */
    const Plane *to_roi, *to_map, *from_map;
} Scene;

static int level_of(int slot) { return most(slot - CANDIDATE, 0); }

static int is_set(const Plane *mask, double x, double y) {
    const int inside = x > -0.5 && x < mask->width - 0.5 && y > -0.5 && y < mask->height - 0.5;
    return inside && ((uint8_t *)row_of(mask, y + 0.5))[(int)(x + 0.5)];
}

static int is_shown(const Track *track, const Scene *scene) { return is_set(scene->tissue, track->pose.x, track->pose.y); }

static int is_blank(const Track *track, const Scene *scene) {
    int shown = 1;
    for (int corner = 0; corner < 4; corner++)
        shown &= is_set(scene->tissue, track->pose.x + corner % 2 * 4 - 2, track->pose.y + corner / 2 * 4 - 2);
    return shown && !is_set(scene->known, track->pose.x, track->pose.y);
}

/* Whether any of its templates could be in sight. */
static int is_near(const Track *track, const Scene *scene) {
    const double x = track->pose.x + REACH_PX, y = track->pose.y + REACH_PX;
    return x > 0 && x < scene->tissue->width + 2 * REACH_PX && y > 0 && y < scene->tissue->height + 2 * REACH_PX;
}

static int is_missing(const Track *track, const Scene *scene) { return !track->score && is_near(track, scene); }

/* At each spot the darkest of three pixels, which is no highlight. */
static void read_colours(Pose in_texture, const Scene *scene, double colours[SPOTS][3]) {
    static const int taps[3][2] = {{-2, -1}, {2, -1}, {0, 2}};
    const Pose pose = moved(scene->to_roi, in_texture);
    for (int spot = 0; spot < SPOTS; spot++) {
        const float angle = 2 * M_PI * (spot - 1) / (SPOTS - 1), radius = spot ? RING_PX : 0;
        int darkest[3] = {255, 255, 255};
        for (int tap = 0; tap < 3; tap++) {
            const float u = radius * cosf(angle) + taps[tap][0], v = radius * sinf(angle) + taps[tap][1];
            const int x = clamped(pose.x + pose.shape.a * u + pose.shape.b * v + 0.5, 0, scene->roi->width - 1);
            const int y = clamped(pose.y + pose.shape.c * u + pose.shape.d * v + 0.5, 0, scene->roi->height - 1);
            for (int c = 0; c < 3; c++) darkest[c] = least(darkest[c], ((uint8_t *)row_of(scene->roi, y))[3 * x + c]);
        }
        for (int c = 0; c < 3; c++) colours[spot][c] = logf(darkest[c] + 20);
    }
}

static int is_recoloured(const double *colour, const double *before) {
    return fmax(fmax(fabs(colour[0] - before[0]), fabs(colour[1] - before[1])), fabs(colour[2] - before[2])) > RECOLOURED;
}

static int has_its_colours(const Track *track, Pose pose, const Scene *scene) {
    double colours[SPOTS][3];
    int changed = 0;
    read_colours(pose, scene, colours);
    for (int spot = 0; spot < SPOTS; spot++) changed += is_recoloured(colours[spot], track->colours[spot]);
    return changed <= 1;
}

/* Cuts a new template, and keeps it unless the old one shows more. */
static void learn(Track *track, int slot, const Scene *scene) {
    const float scale = 1 << level_of(slot);
    float values[AREA], seen[AREA];
    cut(scene->levels[level_of(slot)], (float[]){1, 0, track->pose.x / scale, 0, 1, track->pose.y / scale}, values);
    for (int i = 0; i < AREA; i++) seen[i] = values[i] > 0;
    const double known = dot(window, seen) / whole;
    if (known < track->known[slot]) return;
    for (int i = 0; i < AREA; i++) track->pixels[slot][i] = (int)(values[i] + 0.5f);
    track->to_patch[slot] = scaled(inverse(track->pose.shape), scale);
    track->known[slot] = known, track->doubt[slot] = track->variance + INHERITED * track->bias;
}

static void warp_of(const Track *track, int slot, Pose pose, float *warp) {
    const double scale = 1 << level_of(slot);
    const Shape shape = scaled(product(pose.shape, track->to_patch[slot]), 1 / scale);
    memcpy(warp, (float[]){shape.a, shape.b, pose.x / scale, shape.c, shape.d, pose.y / scale}, 6 * sizeof *warp);
}

/* Refines a pose that is thought to be off by this variance. */
static Fit fit_template(const Track *track, int slot, const Scene *scene, double variance, Pose *pose) {
    const int level = level_of(slot), scale = 1 << level;
    float w[6];
    warp_of(track, slot, *pose, w);
    Fit fit = align(scene->levels[level], track->pixels[slot], w, variance / scale / scale, level ? COARSE_STRAIN : FINE_STRAIN);
    *pose = (Pose){product(scaled((Shape){w[0], w[1], w[3], w[4]}, scale), inverse(track->to_patch[slot])), w[2] * scale, w[5] * scale};
    fit.variance *= scale * scale;
    return fit;
}

/* Try the first template, then the later ones. Only the recent one, where it was expected, may have a low score. */
static void recognise_from(Track *track, const Scene *scene, Pose start, double max_variance) {
    for (int slot = FIRST; slot <= CANDIDATE && !track->score; slot++) {
        if (track->known[slot] <= ENOUGH) continue;
        Pose pose = start;
        const Fit fit = fit_template(track, slot, scene, track->variance + SLACK, &pose);
        const int expected = track->found || (track->variance < SLACK && fit.variance < DISTINCT);
        const int near = expected && hypot(pose.x - track->pose.x, pose.y - track->pose.y) < NEAR_PX;
        const int alike = fit.score > (slot == RECENT && near ? PLAUSIBLE : SURE) && fit.coverage > ENOUGH;
        const int sound = fit.variance < max_variance && strain(start.shape, pose.shape) < MAX_STRAIN;
        /* The edge of a cover can look like a vessel. */
        if (alike && sound && (!track->covered || track->found || near || has_its_colours(track, pose, scene))) {
            track->correction[0] = pose.x - track->pose.x, track->correction[1] = pose.y - track->pose.y;
            track->pose = pose, track->score = fit.score;
            track->variance *= fit.variance / (fit.variance + track->variance);
            track->bias = track->doubt[slot] + MISMATCH * (1 - fit.score) + AMBIGUITY * fmin(fit.variance, 10);
        }
    }
}

/* Gives a new track its templates. The scene's finest texture may include remembered tissue. */
void start(const Plane *tracks, const Scene *scene) {
    EACH_TRACK(track, tracks) {
        track->pose = moved(scene->from_map, track->on_map);
        track->found = is_shown(track, scene), track->covered = is_blank(track, scene);
        track->bias = track->found ? 0 : REMEMBERED;
        read_colours(track->pose, scene, track->colours);
        for (int slot = FIRST; slot < SLOTS; slot++) {
            if (slot != CANDIDATE) learn(track, slot, scene), track->doubt[slot] = track->bias;
        }
    }
}

/* Returns how many are missing. */
int recognise(const Plane *tracks, const Scene *scene) {
    int missing = 0;
    EACH_TRACK(track, tracks) {
        track->pose = moved(scene->from_map, track->on_map), track->score = 0;
        if (is_near(track, scene)) recognise_from(track, scene, track->pose, INFINITY);
        missing += is_missing(track, scene);
    }
    return missing;
}

/* The flow errs alike for targets that lie near one another. */
void follow_neighbours(const Plane *tracks, const Scene *scene) {
    EACH_TRACK(track, tracks) {
        if (!is_missing(track, scene)) continue;
        double x = 0, y = 0, total = 2;
        EACH_TRACK(other, tracks) {
            if (!other->score) continue;
            const double dx = other->pose.x - track->pose.x, dy = other->pose.y - track->pose.y;
            const double weight = expf((dx * dx + dy * dy) / (-2 * NEIGHBOURHOOD_PX * NEIGHBOURHOOD_PX));
            x += weight * other->correction[0], y += weight * other->correction[1], total += weight;
        }
        track->pose.x += x / total, track->pose.y += y / total;
    }
}

/* Weighs what is in sight of each template against the flow, from coarse to fine, and looks again where that leads. */
void follow_surroundings(const Plane *tracks, const Scene *scene) {
    EACH_TRACK(track, tracks) {
        if (!is_missing(track, scene) || track->covered) continue; /* the edge of a cover would lead the fits */
        Pose start = track->pose;
        for (int slot = WIDER; slot >= RECENT; slot--) {
            if (slot == CANDIDATE || !track->known[slot]) continue;
            Pose pose = start;
            const Fit fit = fit_template(track, slot, scene, track->variance + EXTRAPOLATION[slot] + SLACK, &pose);
            if (!(fit.score > (slot == RECENT ? SURE : LIKELY) && fit.coverage > GLIMPSED)) continue;
            const double noise = EXTRAPOLATION[slot] + fit.variance, gain = track->variance / (track->variance + noise);
            start.x = pose.x, start.y = pose.y;
            track->pose.x += gain * (pose.x - track->pose.x), track->pose.y += gain * (pose.y - track->pose.y);
            track->variance *= 1 - gain, track->bias += gain * (noise + track->doubt[slot] - track->bias);
        }
        if (is_shown(track, scene)) recognise_from(track, scene, start, INFINITY);
    }
}

/* For a few of the targets that should be in sight, in turn. */
void look_further(const Plane *tracks, const Scene *scene) {
    int wanted = 0, turn = 0;
    EACH_TRACK(track, tracks) wanted += !track->score && is_shown(track, scene);
    EACH_TRACK(track, tracks) {
        if (track->score || !is_shown(track, scene) || (turn++ + SEARCHES * track->sequence) % wanted >= SEARCHES) continue;
        for (int slot = FIRST; slot <= RECENT && !track->score; slot++) {
            float warp[6];
            warp_of(track, slot, track->pose, warp);
            if (track->known[slot] > ENOUGH && search(scene->levels[0], track->pixels[slot], warp) > LIKELY)
                recognise_from(track, scene, (Pose){track->pose.shape, warp[2], warp[5]}, DISTINCT);
        }
    }
}

/* Blood, smoke or a tool that the mask missed changes the colours on or around a target. Returns whether none has. */
static int judge(Track *track, const Scene *scene) {
    const int shown = is_shown(track, scene);
    double colours[SPOTS][3];
    int recoloured[SPOTS] = {0}, any = 0;
    read_colours(track->pose, scene, colours);
    if (shown && track->known[FIRST] <= ENOUGH) { /* given in glare, or where nothing was known: it starts when it can */
        learn(track, FIRST, scene), learn(track, RECENT, scene);
        memcpy(track->colours, colours, sizeof colours);
    }
    for (int spot = 0; spot < SPOTS; spot++) any |= recoloured[spot] = shown && is_recoloured(colours[spot], track->colours[spot]);
    track->found = track->score > (recoloured[0] ? LIKELY : 0);
    track->covered = (any && track->score < UNCOVERED) || (!track->found && is_blank(track, scene));
    for (int spot = 0; shown && track->found && spot < SPOTS; spot++) {
        const double rate = recoloured[spot] ? NEW_COLOUR_RATE : COLOUR_RATE;
        for (int c = 0; c < 3; c++) track->colours[spot][c] += rate * (colours[spot][c] - track->colours[spot][c]);
    }
    return shown && track->found && !any;
}

static void renew_templates(Track *track, const Scene *scene, int surroundings) {
    if (--track->probation <= 0 && track->known[CANDIDATE] > MOST) {
        memcpy(track->pixels[RECENT], track->pixels[CANDIDATE], AREA);
        track->to_patch[RECENT] = track->to_patch[CANDIDATE], track->doubt[RECENT] = track->doubt[CANDIDATE];
        track->known[RECENT] = track->known[CANDIDATE], track->known[CANDIDATE] = 0;
    }
    if (track->known[CANDIDATE] <= MOST && track->score < UNCHANGED) learn(track, CANDIDATE, scene), track->probation = PROBATION_FRAMES;
    for (int slot = WIDE; surroundings && slot <= WIDER; slot++) track->known[slot] *= FORGETTING, learn(track, slot, scene);
}

/* Says what is found and what is covered, learns from what is in plain sight, and puts the tracks back on the map. */
void conclude(const Plane *tracks, const Scene *scene, int surroundings) {
    EACH_TRACK(track, tracks) {
        if (!is_near(track, scene)) {
            track->found = track->covered = 0;
            continue;
        }
        if (judge(track, scene)) renew_templates(track, scene, surroundings);
        else track->probation = PROBATION_FRAMES;

        /* Along an edge nothing else holds a shape. A stretch that lasts becomes the shape at rest. */
        track->on_map = moved(scene->to_map, track->pose);
        const Shape shape = track->on_map.shape;
        track->on_map.shape = towards(shape, track->rest, RELAXING);
        if (track->found) track->rest = towards(track->rest, shape, RELAXING);
    }
}

/* Rows of x, y, width and height. */
void boxes(const Plane *tracks, const Plane *map_to_frame, const Plane *out) {
    int row = 0;
    EACH_TRACK(track, tracks) {
        const Pose pose = moved(map_to_frame, track->on_map);
        const double scale = sqrt(fabs(determinant(pose.shape)));
        memcpy(row_of(out, row++), (double[]){pose.x, pose.y, scale * track->size[0], scale * track->size[1]}, 4 * sizeof(double));
    }
}

int track_bytes(void) { return sizeof(Track); }
