"""PEM-AFC in a closed loop as plainly as NumPy allows: the check on the compiled loop, and its baseline for speed."""

import numpy as np
import scipy.linalg

LEAD, FRAME, ORDER, DELAY, STEP = 640, 160, 20, 192, 0.005


def plain_pem_afc(source, path, gain_db):
    gain, taps, source = 10 ** (gain_db / 20), len(path), np.pad(source, (LEAD, 0))
    receiver, microphone, cancelled, whitened = np.zeros((4, len(source)))
    estimate, whitener = np.zeros(taps), np.eye(ORDER + 1)[0]
    for t in range(LEAD, len(source)):
        receiver[t] = gain * cancelled[t - DELAY]
        recent = receiver[t : t - taps : -1]
        microphone[t] = source[t] + path @ recent
        cancelled[t] = microphone[t] - estimate @ recent
        if t % FRAME == 0 and t > LEAD:
            lags = np.correlate(cancelled[t - FRAME : t], cancelled[t - FRAME : t], "full")[FRAME - 1 : FRAME + ORDER]
            whitener = np.r_[1, -scipy.linalg.solve_toeplitz(np.r_[lags[0] * 1.00001, lags[1:-1]], lags[1:])]
        earlier = slice(t - FRAME, t - FRAME - ORDER - 1, -1)
        whitened[t] = whitener @ receiver[earlier]
        inputs = whitened[t : t - taps : -1]
        error = whitener @ microphone[earlier] - estimate @ inputs
        estimate += STEP * error * inputs / (inputs @ inputs + 0.25 * taps * (gain * error) ** 2 + 1e-10)
        estimate -= estimate.mean()
    return receiver[LEAD:]
