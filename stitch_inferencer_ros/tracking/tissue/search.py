"""The steps that correct the carried tracks in one frame. `which` are indices of tracks."""

import numpy as np

from stitch_inferencer_ros.core.arrays import Array
from stitch_inferencer_ros.core.geometry import length
from stitch_inferencer_ros.kernels.patches import SIDE_PX, Fits
from stitch_inferencer_ros.tracking.tissue import templates
from stitch_inferencer_ros.tracking.tissue.templates import level_of
from stitch_inferencer_ros.tracking.tissue.texture import TissueTexture
from stitch_inferencer_ros.tracking.tissue.tracks import (
    CANDIDATE,
    FIRST,
    RECENT,
    SPOTS,
    WIDE,
    WIDER,
    moved,
    strain,
)
from stitch_inferencer_ros.tracking.tissue.views import Sighted

# Normalised cross-correlations.
_PLAUSIBLE, _LIKELY, _SURE, _UNCOVERED, _UNCHANGED = 0.45, 0.55, 0.7, 0.8, 0.85
_CLEARLY_BEST = 0.6  # what the best place for a template leaves unexplained, as a share of what a rival does
# Shares of a template.
_GLIMPSED, _ENOUGH, _MOST = 0.12, 0.3, 0.6
# Variances.
_SLACK = 1.5  # the flow errs more often than its variance says
_DISTINCT = 1.0  # a template that fits less sharply than this lies along an edge
_ASTRAY = (SIDE_PX / 2) ** 2  # from here on, a track's true place may lie beyond its template
_REMEMBERED = 2.0  # of hidden tissue about its true place
_MISMATCH, _AMBIGUITY = 2.0, 3.0
_EXTRAPOLATION = {WIDER: 4.0, WIDE: 1.0, RECENT: 0.5}  # to a hidden middle
_MISLED = 0.35  # the doubt of a shift that they give, as a share of it
_LOCAL = 0.1  # the share of a variance that its surroundings cannot take away

_MAX_STRAIN, _RELAXING, _FORGETTING = 0.6, 0.05, 0.996
_DISPUTE_KEPT = 0.98  # in each frame, since the view may never align again to settle it
_NEAR_PX = 1.5
_PROBATION_FRAMES = 4
_TEMPLATE_REACH_PX = 64
_SEARCHES, _SEARCH_REACH_PX = 3, (8, 64)  # a place that is further off is left to the views
_RECOLOURED, _COLOUR_RATE, _NEW_COLOUR_RATE = 0.35, 0.1, 0.02

_RING = 14 * np.exp(2j * np.pi * np.arange(SPOTS - 1) / (SPOTS - 1))
_TAPS = np.append(0, _RING)[:, None] + np.array([-2 - 1j, 2 - 1j, 2j])
_SPOTS = np.stack([_TAPS.real, _TAPS.imag, np.ones(_TAPS.shape)], axis=-1)


class Search:
    def __init__(self, tracks: Array, texture: TissueTexture) -> None:
        self._tracks, self._texture = tracks, texture
        tracks["pose"], tracks["score"], tracks["slot"] = moved(texture.from_map, tracks["on_map"]), 0, -1
        self._points = tracks["pose"][..., 2]  # writing to it moves the poses

    def start(self) -> None:
        """Give new tracks their templates."""
        tracks, texture = self._tracks, self._texture
        tracks["found"], tracks["covered"] = texture.shows(self._points), texture.is_blank(self._points)
        tracks["bias"], tracks["colours"] = _REMEMBERED * ~tracks["found"], self._colours(tracks["pose"])
        for slot in (FIRST, RECENT, WIDE, WIDER):
            templates.learn(tracks, np.arange(len(tracks)), slot, texture.level(level_of(slot), remembered=True))
        tracks["doubt"], tracks["map_variance"] = tracks["bias"][:, None], texture.map_variance

    def recognise(self) -> None:
        """Where each is expected."""
        which = self._missing()
        self._recognise(which, self._tracks["pose"][which])

    def follow_surroundings(self) -> None:
        """Weigh what is in sight of each template against the flow, from coarse to fine, and look where that leads."""
        tracks, missing = self._tracks, self._missing()
        missing = missing[~tracks["covered"][missing]]  # the edge of a cover would lead the fits
        if not len(missing):
            return
        starts = tracks["pose"].copy()
        for slot, extrapolation in _EXTRAPOLATION.items():
            # For a track that may lie beyond the template's reach, a fit nearby is as likely to be chance.
            in_reach = self._variance(missing) < _ASTRAY * 2 ** level_of(slot)
            which = missing[in_reach & (tracks["known"][missing, slot] > 0)]
            prior = tracks["variance"][which] + extrapolation + _SLACK
            fits = templates.fit(tracks, which, slot, self._texture.level(level_of(slot)), starts[which], prior)
            alike = (fits.score > (_SURE if slot == RECENT else _LIKELY)) & (fits.coverage > _GLIMPSED)
            which, noise = which[alike], extrapolation + fits.variance[alike]
            starts[which, :, 2] = fits.warps[alike, :, 2]
            self._correct(which, starts[which, :, 2], noise, tracks["doubt"][which, slot])
        which = missing[self._texture.shows(self._points[missing])]
        self._recognise(which, starts[which])

    def follow_view(self, which: Array, slot: int, sighted: Sighted) -> None:
        """A view says where these are. The template of that view may bear it out; otherwise the surer witness wins."""
        tracks, places = self._tracks, sighted.poses[..., 2]
        variance, own = sighted.variance + tracks["view_doubt"][which, slot], self._variance(which)
        missing, apart = tracks["score"][which] == 0, length(places - self._points[which])
        disputed = sighted.supported & (apart > _NEAR_PX)
        tried = (missing | disputed) & (tracks["known"][which, slot] > _ENOUGH) & self._texture.shows(places)
        back = np.zeros_like(tried)
        back[tried] = self._bring_back(
            which[tried], slot, sighted.poses[tried], variance[tried], sighted.supported[tried]
        )

        surer = ~back & missing & (variance < own)
        taken = which[surer]
        tracks["pose"][taken], tracks["variance"][taken] = sighted.poses[surer], variance[surer]
        tracks["bias"][taken], tracks["run"][taken], tracks["map_variance"][taken] = 0, 0, self._texture.map_variance

        # Where two witnesses disagree, neither is sure.
        dispute = (apart / 2) ** 2
        dispute[back | surer | (dispute < own + variance)] = 0
        tracks["variance"][which] += dispute * missing
        tracks["dispute"][which] = np.maximum(dispute, tracks["dispute"][which] * ~sighted.supported) * ~missing

    def look_further(self) -> None:
        """For a few of those that should be in sight, in turn, and as far as each one's sigma says."""
        tracks = self._tracks
        wanted = np.flatnonzero((tracks["score"] == 0) & self._texture.shows(self._points))
        for which in np.roll(wanted, -_SEARCHES * int(tracks["sequence"][0]))[:_SEARCHES, None]:
            (track,), reach_px = tracks[which], int(np.clip(3 * np.sqrt(self._variance(which)[0]), *_SEARCH_REACH_PX))
            for slot in (FIRST, RECENT):
                if tracks["score"][which] == 0 and track["known"][slot] > _ENOUGH:
                    start = tracks["pose"][which]
                    start[0, :, 2], best, next_best = templates.search(track, slot, self._texture.filled, reach_px)
                    if best > _LIKELY and 1 - best < _CLEARLY_BEST * (1 - next_best):
                        self._recognise(which, start, far=True)

    def conclude(self, learn_surroundings: bool) -> None:
        """Say what is found and what is covered, learn from what is in plain sight, and put all back on the map."""
        tracks, texture = self._tracks, self._texture
        plain = self._judge()
        self._renew_templates(plain)
        for slot in (WIDE, WIDER) if learn_surroundings else ():
            tracks["known"][plain, slot] *= _FORGETTING
            templates.learn(tracks, np.flatnonzero(plain), slot, texture.level(level_of(slot)))

        tracks["dispute"] *= _DISPUTE_KEPT
        tracks["on_map"] = moved(np.linalg.inv(texture.from_map), tracks["pose"])
        # Along an edge nothing else holds a shape. A stretch that lasts becomes the shape at rest.
        stretch = _RELAXING * (tracks["on_map"][..., :2] - tracks["rest"])
        tracks["on_map"][..., :2] -= stretch
        tracks["rest"] += stretch * tracks["found"][:, None, None]

    def _missing(self) -> Array:
        """Those that are not recognised, though a template of theirs could be in sight."""
        return np.flatnonzero((self._tracks["score"] == 0) & self._texture.is_near(self._points, _TEMPLATE_REACH_PX))

    def _have_their_surroundings(self, which: Array, fits: Fits, doubted: Array) -> Array:
        """One template may fit a vessel elsewhere, so a doubted fit has to be distinct, and needs a second witness."""
        agreed = ~doubted
        if (checked := doubted & (fits.variance < _DISTINCT)).any():
            poses, texture = fits.warps[checked], self._texture.level(level_of(WIDE))
            wide = templates.fit(self._tracks, which[checked], WIDE, texture, poses, np.full(len(poses), _SLACK))
            agreed[checked] = _is_sound(wide, poses, _LIKELY)
        return agreed

    def _variance(self, which: Array) -> Array:
        return self._tracks["variance"][which] + self._tracks["bias"][which]

    def _recognise(self, which: Array, starts: Array, far: bool = False) -> None:
        """Try the first template, then the later ones. Only the recent one, where it was expected, may score low."""
        tracks = self._tracks
        for slot in (FIRST, RECENT, CANDIDATE):
            left = (tracks["score"][which] == 0) & (tracks["known"][which, slot] > _ENOUGH)
            if slot == CANDIDATE:  # it is on probation, so it only stands in
                left &= tracks["known"][which, RECENT] == 0
            if not left.any():
                continue
            tried = which[left]
            found, variance = tracks["found"][tried], tracks["variance"][tried]
            fits = templates.fit(tracks, tried, slot, self._texture.fine, starts[left], variance + _SLACK)
            expected = found | ((variance < _SLACK) & (fits.variance < _DISTINCT))
            near = expected & (length(fits.warps[..., 2] - self._points[tried]) < _NEAR_PX)
            alike = _is_sound(fits, starts[left], np.where(near & (slot == RECENT), _PLAUSIBLE, _SURE))
            # A cover can look like a vessel, and so can much else.
            suspect = alike & tracks["covered"][tried] & ~near & (~found | far)
            if suspect.any():  # its surroundings may have learnt the cover as it came near, but not its own colour
                alike[suspect] = ~self._recoloured(tried[suspect], self._colours(fits.warps[suspect]))[:, 0]
            astray = alike & (far | (self._variance(tried) > _ASTRAY))
            alike &= self._have_their_surroundings(tried, fits, alike & suspect | astray)
            self._accept(tried, slot, fits, alike)

    def _bring_back(self, which: Array, slot: int, starts: Array, variance: Array, supported: Array) -> Array:
        """Returns for which of them the template fits where a view says. Its surroundings vouch for a plain one."""
        tracks = self._tracks
        fits = templates.fit(tracks, which, slot, self._texture.fine, starts, variance)
        rival = tracks["score"][which] * (tracks["slot"][which] == slot)  # the same template, where the track is
        least = np.maximum(1 - _CLEARLY_BEST * (1 - rival), _SURE)
        least[supported & (tracks["score"][which] == 0)] = _PLAUSIBLE
        agreed = _is_sound(fits, starts, least)
        agreed &= self._have_their_surroundings(which, fits, agreed & ~supported)
        jumped = which[agreed & (length(fits.warps[..., 2] - self._points[which]) > 2 * _NEAR_PX)]
        tracks["variance"][which[agreed]] = variance[agreed]
        self._accept(which, slot, fits, agreed)
        tracks["bias"][which[agreed]] = np.minimum(tracks["bias"][which[agreed]], variance[agreed])
        # All that they have learnt since is of other tissue.
        poses = tracks["pose"][jumped]
        tracks["known"][jumped, slot + 1 :], tracks["views"][jumped, slot + 1 :] = 0, 0
        tracks["colours"][jumped] = self._colours(poses)
        tracks["rest"][jumped] = moved(np.linalg.inv(self._texture.from_map), poses)[..., :2]
        return agreed

    def _accept(self, tried: Array, slot: int, fits: Fits, accepted: Array) -> None:
        tracks, which = self._tracks, tried[accepted]
        poses, score, _, variance = (column[accepted] for column in fits)
        kept = variance / (variance + tracks["variance"][which])
        tracks["pose"][which], tracks["score"][which], tracks["slot"][which] = poses, score, slot
        tracks["variance"][which] *= kept
        tracks["run"][which] *= kept
        tracks["map_variance"][which] = self._texture.map_variance
        tracks["bias"][which] = (
            tracks["doubt"][which, slot] + _MISMATCH * (1 - score) + _AMBIGUITY * variance.clip(max=10)
        )

    def _correct(self, which: Array, places: Array, noise: Array, doubt: Array) -> None:
        tracks = self._tracks
        variance, bias = tracks["variance"][which], tracks["bias"][which]
        gain = variance / (variance + noise)
        shifts = gain[:, None] * (places - self._points[which])
        # A target that should be in sight, and is not found, may lie under a cover whose edge leads the fit.
        misled = _MISLED * length(shifts) * self._texture.shows(self._points[which])
        self._points[which] += shifts
        tracks["variance"][which] *= 1 - gain
        run = tracks["run"][which] = tracks["run"][which] * (1 - gain / 4) + misled
        tracks["bias"][which] += gain * np.maximum(_LOCAL * variance, noise + doubt - bias) + misled * (
            2 * run - misled
        )
        tracks["map_variance"][which] += gain * (self._texture.map_variance - tracks["map_variance"][which])

    def _judge(self) -> Array:
        """Blood, smoke or a tool that the mask missed changes a target's colours. Returns which are in plain sight."""
        tracks, texture = self._tracks, self._texture
        shown, colours, score = texture.shows(self._points), self._colours(tracks["pose"]), tracks["score"]
        # One that was given in glare, or where nothing was known, starts when it can.
        unborn = np.flatnonzero(shown & (tracks["known"][:, FIRST] <= _ENOUGH))
        for slot in (FIRST, RECENT):
            templates.learn(tracks, unborn, slot, texture.fine)
        tracks["colours"][unborn] = colours[unborn]

        recoloured = self._recoloured(np.s_[:], colours) & shown[:, None]
        found, changed = score > _LIKELY * recoloured[:, 0], recoloured.any(axis=1)
        tracks["found"], tracks["covered"] = (
            found,
            changed & (score < _UNCOVERED) | ~found & texture.is_blank(self._points),
        )
        rate = np.where(recoloured, _NEW_COLOUR_RATE, _COLOUR_RATE) * (shown & found)[:, None]
        tracks["colours"] += rate[..., None] * (colours - tracks["colours"])
        return shown & found & ~changed

    def _renew_templates(self, plain: Array) -> None:
        tracks, known = self._tracks, self._tracks["known"]
        tracks["probation"] = np.where(plain, tracks["probation"] - 1, _PROBATION_FRAMES)
        known[tracks["covered"], CANDIDATE] = 0  # it may show the cover's edge already
        if (proven := (tracks["probation"] <= 0) & (known[:, CANDIDATE] > _MOST)).any():
            for column in ("pixels", "to_patch", "doubt", "known"):
                tracks[column][proven, RECENT] = tracks[column][proven, CANDIDATE]
            known[proven, CANDIDATE] = 0
        outdated = (tracks["score"] < _UNCHANGED) | (known[:, RECENT] == 0)
        changing = np.flatnonzero((tracks["probation"] <= 0) & outdated & (known[:, CANDIDATE] <= _MOST))
        templates.learn(tracks, changing, CANDIDATE, self._texture.fine)
        tracks["probation"][changing] = _PROBATION_FRAMES

    def _colours(self, poses: Array) -> Array:
        return self._texture.colours(_SPOTS @ poses.swapaxes(1, 2)[:, None])

    def _recoloured(self, which: Array | slice, colours: Array) -> Array:
        return np.asarray(np.abs(colours - self._tracks["colours"][which]).max(axis=-1) > _RECOLOURED)


def _is_sound(fits: Fits, starts: Array, least_score: Array | float) -> Array:
    return (
        (fits.score > least_score)
        & (fits.coverage > _ENOUGH)
        & (strain(starts[..., :2], fits.warps[..., :2]) < _MAX_STRAIN)
    )
