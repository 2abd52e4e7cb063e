from stitch_inferencer_ros.evaluation.datasets.options import DataOptions
from stitch_inferencer_ros.evaluation.datasets.phantom import open_phantom
from stitch_inferencer_ros.evaluation.evaluation import Evaluation
from support.evaluating import config_for, rows_by_key
from support.miniatures import SIZE


def test_it_gives_every_kind_of_score(tmp_path):
    config = config_for(**{"input.end_s": 1.2})
    rows = rows_by_key(Evaluation(open_phantom(config, SIZE, scenes=1), config, DataOptions(), tmp_path).run())
    assert rows["hidden_dice"].raw < 0.3 < 0.7 < rows["hidden_dice"].stitched
    assert abs(rows["dice"].difference) < 0.02  # a model that goes by colour gains nothing on visible tissue
    assert min(rows["delta_avg"].stitched, rows["eao"].stitched) > 0.85
    assert rows["error_3d_mm"].stitched < 2
