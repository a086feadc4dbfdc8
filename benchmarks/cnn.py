"""The small network of Table A1 of Barburiceanu et al., as a classifier of volumes of 64³."""

from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn

_BATCH = 15


class SmallCnn(ClassifierMixin, BaseEstimator):
    def __init__(self, epochs: int = 15) -> None:
        self.epochs = epochs

    def _batch(self, volumes: Any, rows: Any) -> Any:
        stacked = torch.from_numpy(np.array([volumes[row] for row in rows], np.float32))
        return ((stacked - self.mean_) / self.spread_)[:, None]

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.mean_, self.spread_ = float(np.mean(X)), float(np.mean([volume.std() for volume in X]))
        self.network_ = nn.Sequential(
            *(
                nn.Conv3d(1, 8, 3, stride=2, padding=1),
                nn.BatchNorm3d(8),
                nn.ReLU(),
                nn.MaxPool3d(2),
            ),
            *(
                nn.Conv3d(8, 16, 5, stride=2, padding=2),
                nn.BatchNorm3d(16),
                nn.ReLU(),
                nn.MaxPool3d(2),
            ),
            *(nn.Flatten(), nn.Linear(16 * 4**3, len(self.classes_))),
        ).to(memory_format=torch.channels_last_3d)
        solver = torch.optim.SGD(self.network_.parameters(), lr=0.01, momentum=0.9)
        rng = np.random.default_rng(0)
        for _ in range(self.epochs):
            for rows in np.array_split(rng.permutation(len(X)), max(len(X) // _BATCH, 1)):
                solver.zero_grad()
                scores = self.network_(self._batch(X, rows))
                nn.functional.cross_entropy(scores, torch.from_numpy(labels[rows])).backward()
                solver.step()
        self.network_.eval()
        return self

    def predict_proba(self, X: Any) -> Any:
        with torch.no_grad():
            parts = np.array_split(np.arange(len(X)), max(len(X) // _BATCH, 1))
            return torch.cat(
                [self.network_(self._batch(X, rows)).softmax(1) for rows in parts]
            ).numpy()

    def predict(self, X: Any) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
