"""A user's tracker that answers in batches, as CoTracker3 does."""

from stitch_inferencer_ros import Tracker


class LateTracker(Tracker):
    """Its view holds still on the tissue, so it is right to say that nothing moves."""

    def start(self, image, boxes):
        self.boxes, self.waiting = list(boxes), 0

    def update(self, image):
        self.waiting += 1
        return self.flush() if self.waiting == 4 else []

    def flush(self):
        answers, self.waiting = [self.boxes] * self.waiting, 0
        return answers


class BoxesOnly(LateTracker):
    def start(self, image, boxes):
        if not all(box.width for box in boxes):
            raise ValueError("a box needs a size")
        super().start(image, boxes)
