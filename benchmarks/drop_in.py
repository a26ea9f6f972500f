"""What whole calls of other libraries gain when `numpy.pad` is replaced by the drop-in.

It needs SciPy, scikit-image and librosa.
"""

from functools import partial
from unittest import mock

import librosa
import numpy as np
from scipy import signal
from skimage import feature, filters, morphology, transform
from tables import duration, print_table, ratio

from tensorpad.bench.timing import race
from tensorpad.dialects.numpy import pad


def calls():
    random = np.random.default_rng(0)
    audio, image = random.standard_normal(160_000, np.float32), random.random((512, 512))
    small, short_time_fft = image[:32, :32].copy(), signal.ShortTimeFFT(np.ones(512), 256, 1)
    return {
        "librosa's `stft`, 10 s of audio": partial(librosa.stft, audio),
        "librosa's `feature.rms`, 10 s": partial(librosa.feature.rms, y=audio),
        "SciPy's `ShortTimeFFT`, 10 s": partial(short_time_fft.stft, audio),
        "scikit-image's `threshold_sauvola`, 512x512": partial(filters.threshold_sauvola, image),
        "scikit-image's `threshold_sauvola`, 32x32": partial(filters.threshold_sauvola, small),
        "scikit-image's `match_template`, 512x512": partial(feature.match_template, image, small),
        "scikit-image's `local_maxima`, 32x32": partial(morphology.local_maxima, small),
        "scikit-image's `downscale_local_mean`, 512x512": partial(
            transform.downscale_local_mean, image, 3
        ),
    }


def main():
    original = np.pad

    def using(function, call):
        np.pad = function
        try:
            return call()
        finally:
            np.pad = original

    rows = []
    for name, call in calls().items():
        spy = mock.Mock(wraps=pad)
        assert np.array_equal(using(spy, call), call()) and spy.called, name
        contenders = {"numpy": partial(using, original, call), "ours": partial(using, pad, call)}
        before, after = race(contenders, rounds=25).values()
        rows.append((name, duration(before), duration(after), ratio(before / after)))
    print_table(("Call", "Before", "After", "Gain"), rows)


if __name__ == "__main__":
    main()
