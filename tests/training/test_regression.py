import numpy as np
import pytest
import torch

from sipred.predictors.predictor import tabulated
from sipred.training.regression import Augmentation, Regression


class Guess(torch.nn.Module):
    def __init__(self, share):
        super().__init__()
        self.share = torch.nn.Parameter(torch.tensor(share))

    def forward(self, image, ncc):
        return self.share.expand(len(image))


@pytest.mark.parametrize(("is_balanced", "best_guess", "error"), [(False, 0.8, 40), (True, 0.5, 50)])
def test_balancing_gives_a_rare_score_the_weight_of_a_common_one(is_balanced, best_guess, error):
    percent, rows = np.array([0, 100, 100, 100, 100.0] * 2), np.arange(5)
    network, features = Guess(best_guess), [tabulated(image=0, ncc=0)] * len(percent)
    task = Regression(network, features, percent, rows, rows + 5, Augmentation(), False, is_balanced)
    task.loss(network, rows, 0).backward()
    assert float(network.share.grad) == pytest.approx(0, abs=1e-6)
    assert task.validation_error() == pytest.approx(error)
