import numpy as np

from tests.volumes import smooth

NAMES = np.array(["a", "b", "c", "d"])


def clusters(count=30, classes=3, spread=1.0, seed=0):
    """Features on very different scales, and text labels."""
    labels = np.arange(count * classes) % classes
    centres = np.random.default_rng(0).normal(0, 2, (4, 6))
    points = centres[labels] + np.random.default_rng(seed + 1).normal(0, spread, (len(labels), 6))
    return points * [1, 1e3, 1e-3, 1, 5, 50] + 100, NAMES[labels]


def volumes(count=8, blurs=(0.5, 1.5), seed=0):
    made = [
        smooth((14, 14, 14), 100 * seed + n, blurs[n % len(blurs)])
        for n in range(count * len(blurs))
    ]
    return made, NAMES[np.arange(len(made)) % len(blurs)]
