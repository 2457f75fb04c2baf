"""Made-up features in which people differ less than each one's clips do."""

import numpy as np


def synthetic(people=6, clips=4, frames=6, dim=40, nuisance=1.0, seed=0):
    """A mapping from names to clips. Everyone varies along the same few nuisance directions."""
    random = np.random.default_rng(seed)
    directions = random.normal(size=(4, dim))

    def clip(mean):
        shared = (random.normal(size=4) + random.normal(size=(frames, 4))) @ directions
        return (mean + nuisance * shared + 0.3 * random.normal(size=(frames, dim))).astype("f4")

    means = random.normal(size=(people, dim))
    return {f"p{i:02}": [clip(mean) for _ in range(clips)] for i, mean in enumerate(means)}


def flat(dataset, part=slice(None)):
    """Clips and labels, as the estimators take them."""
    pairs = [(clip, name) for name, clips in dataset.items() for clip in clips[part]]
    return [clip for clip, _ in pairs], np.array([name for _, name in pairs])


def first(dataset, clips):
    return {name: own[:clips] for name, own in dataset.items()}


def write_npy(dataset, folder):
    for name, clips in dataset.items():
        (folder / name).mkdir(parents=True)
        for number, clip in enumerate(clips):
            np.save(folder / name / f"{number}.npy", clip)
    return folder


def random_bases(random, count, dim, rank):
    return np.linalg.qr(random.normal(size=(count, dim, rank)))[0]
