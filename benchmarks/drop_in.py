"""What whole calls of other libraries gain when `numpy.pad` is replaced by the drop-in.

It needs SciPy, scikit-image and librosa.
"""

from functools import partial
from unittest import mock

import librosa
import numpy as np
from scipy import signal
from skimage import feature, filters, morphology, transform

from tensorpad.bench.timing import race
from tensorpad.dialects.numpy import pad


def calls():
    random = np.random.default_rng(0)
    audio, image = random.standard_normal(160_000, np.float32), random.random((512, 512))
    small = image[:32, :32].copy()
    return {
        "librosa.stft, 10 s": partial(librosa.stft, audio),
        "librosa.feature.rms, 10 s": partial(librosa.feature.rms, y=audio),
        "scipy.signal.ShortTimeFFT": partial(signal.ShortTimeFFT(np.ones(512), 256, 1).stft, audio),
        "threshold_sauvola, 512x512": partial(filters.threshold_sauvola, image),
        "threshold_sauvola, 32x32": partial(filters.threshold_sauvola, small),
        "match_template, 512x512": partial(feature.match_template, image, small),
        "local_maxima, 32x32": partial(morphology.local_maxima, small),
        "downscale_local_mean, 512x512": partial(transform.downscale_local_mean, image, 3),
    }


def main():
    original = np.pad

    def using(function, call):
        np.pad = function
        try:
            return call()
        finally:
            np.pad = original

    for name, call in calls().items():
        spy = mock.Mock(wraps=pad)
        assert np.array_equal(using(spy, call), call()) and spy.called, name
        times = race(
            {"numpy": partial(using, original, call), "ours": partial(using, pad, call)}, 15
        )
        print(f"{name:32}{times['numpy'] / times['ours']:5.2f}x")


if __name__ == "__main__":
    main()
