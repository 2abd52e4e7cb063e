from stitch_inferencer_ros.evaluation.gallery import Example, Gallery


def test_it_keeps_the_largest_gains_and_losses_that_are_not_neighbours():
    gallery = Gallery()
    for index, gain in {0: 0.1, 100: 0.3, 101: 0.4, 200: -0.2, 300: 0.2, 400: 0.05, 500: 0, 600: float("nan")}.items():
        example = Example("trial", index, "", "Dice", 0.5, 0.5 + gain)
        if gallery.wants(example):
            gallery.add(example)
    assert [example.index for example in gallery.best(helped=True)] == [101, 300, 0]
    assert [example.index for example in gallery.best(helped=False)] == [200]
