/* A row of the tissue tracker's table, as tracks.py lays it out.

Lengths and variances are in the pixels of the finest texture, whatever the frame's size.
*/
#include "affine.h"

enum {
    FIRST,     /* as the target was given: matching this cannot drift */
    RECENT,    /* since tissue changes */
    CANDIDATE, /* the next recent one, on probation: a tool that the mask missed must not become the target */
    WIDE,      /* its surroundings, which are still in sight when it is not */
    WIDER,
    SLOTS,
};
enum { SPOTS = 9 }; /* the target, and a ring around it */

typedef struct {
    int64_t id;
    int64_t sequence;  /* of the frame that its pose belongs to */
    int64_t found;     /* in that frame */
    int64_t covered;   /* by something that the mask calls tissue, such as blood */
    int64_t probation; /* frames until its candidate is trusted */
    Pose on_map;       /* of its patch of tissue, whose origin it is */
    Shape rest;        /* what that shape relaxes to */
    double size[2];    /* of its box, in the patch */
    Pose pose;         /* in this frame's texture */
    double score;      /* in this frame; 0 unless it is recognised */
    double correction[2];

    double variance;          /* what the flow has added since the templates last corrected it */
    double bias;              /* the variance of those corrections, which repeating them does not reduce */
    double colours[SPOTS][3]; /* logarithms */
    Shape to_patch[SLOTS];    /* from each template's pixels */
    double known[SLOTS];      /* the share of each that shows tissue; 0 if there is none */
    double doubt[SLOTS];      /* the variance of each one's middle about the target */
    uint8_t pixels[SLOTS][32 * 32];
} Track;

#define EACH_TRACK(track, table) \
    for (Track *track = row_of(table, 0); track != row_of(table, (table)->height); track++)
