"""Fit a scikit-learn model on a device, keep it there, and ask it questions from asyncio."""

import asyncio

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

import actorflow as af


def fit(images, labels):
    return RandomForestClassifier(50, random_state=0).fit(images, labels)


@af.kernel
def classify(model, images):
    return model.predict(images)


async def main():
    images, labels = load_digits(return_X_y=True)
    async with af.EagerSession() as session:
        # The forest never leaves the device. If that restarts, it is fitted again.
        model = await session.resource(fit, images[::2], labels[::2])
        guesses = await asyncio.gather(*(classify(model, batch) for batch in np.array_split(images[1::2], 8)))
    print(f"{np.mean(np.concatenate(guesses) == labels[1::2]):.0%} of the unseen digits are right.")


asyncio.run(main())
