"""What sipred is timed against. Each takes ``(ear, time)`` samples of signal and reference, and their rate."""

import numpy as np


def _audiogram():
    from clarity.utils.audiogram import Audiogram

    frequencies_hz = np.array([250, 500, 1000, 2000, 3000, 4000, 6000, 8000])
    return Audiogram(np.array([35, 35, 40, 50, 55, 60, 65, 65]), frequencies_hz)  # N3


def haspi(signal, reference, rate_hz):
    """pyclarity's; the better ear of two."""
    from clarity.evaluator.haspi import haspi_v2

    return max(haspi_v2(x, rate_hz, y, rate_hz, _audiogram(), 100)[0] for y, x in zip(signal, reference, strict=True))


def hasqi(signal, reference, rate_hz):
    from clarity.evaluator.hasqi import hasqi_v2

    return hasqi_v2(reference[0], rate_hz, signal[0], rate_hz, _audiogram(), 1, 100)


def haaqi(signal, reference, rate_hz):
    from clarity.evaluator.haaqi import haaqi_v1

    return haaqi_v1(reference[0], rate_hz, signal[0], rate_hz, _audiogram(), 1, 100)


def msbg(signal, reference, rate_hz):
    from clarity.evaluator.msbg.msbg import Ear

    ear = Ear(sample_rate=rate_hz, ahr=0)
    ear.set_audiogram(_audiogram())
    return ear.process(signal[0])


def nal_r(signal, reference, rate_hz):
    from clarity.enhancer.nalr import NALR

    aid = NALR(nfir=220, sample_rate=rate_hz)
    return aid.apply(aid.build(_audiogram())[0], signal[0])


def stoi(signal, reference, rate_hz):
    import pystoi

    return pystoi.stoi(reference[0], signal[0], rate_hz)


def estoi(signal, reference, rate_hz):
    import pystoi

    return pystoi.stoi(reference[0], signal[0], rate_hz, extended=True)


def mbstoi(signal, reference, rate_hz):
    from clarity.evaluator.mbstoi import mbstoi

    return mbstoi(*reference, *signal, rate_hz)


def pesq(signal, reference, rate_hz):
    import pesq

    return pesq.pesq(rate_hz, reference[0], signal[0], "wb")


def srmr(signal, reference, rate_hz):
    import torch
    from torchmetrics.functional.audio.srmr import speech_reverberation_modulation_energy_ratio

    return speech_reverberation_modulation_energy_ratio(torch.tensor(signal[0]), rate_hz)


def pem_afc(signal, reference, rate_hz):
    """A plain per-sample NumPy loop."""
    from benchmarks.inputs import feedback_path
    from sipred.feedback import maximum_stable_gain_db
    from tests.plain_loop import plain_pem_afc

    return plain_pem_afc(signal[0], feedback_path(), maximum_stable_gain_db(feedback_path()))


def on_files(peer, signal, reference):
    """A call of ``peer`` on two sound files, which are read beforehand."""
    import soundfile

    (y, rate_hz), (x, _) = (soundfile.read(path, always_2d=True) for path in (signal, reference))
    return lambda: peer(y.T, x.T, rate_hz)
