import numpy as np
from scipy.io import savemat

from headcount.datasets import read_dataset


def test_sequence_is_split_after_frame_800(tmp_path):
    frames = np.empty((1, 802), object)
    for index in range(802):
        frames[0, index] = {"loc": np.array([[index, 5.0]])}
    savemat(tmp_path / "mall_gt.mat", {"frame": frames})
    train, test = read_dataset(tmp_path).splits.values()
    assert (len(train), train[0].previous_image_path) == (800, None)
    assert (test[0].image_path.name, test[0].points.tolist()) == ("seq_000801.jpg", [[800, 5]])
    assert test[0].previous_image_path.name == "seq_000800.jpg"
