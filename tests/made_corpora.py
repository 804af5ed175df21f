"""Small corpora of made audio, in the layouts that sipred reads."""

import itertools
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import soundfile

from sipred.core.listener import Listener
from sipred.io.listeners import listener_to_json
from tests.material import buzz, hiss

GRADES = ("Mild", "Moderate", "Moderately severe")
PROMPT = "she put the kettle on for tea"


def write_wav(path, samples, rate_hz=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.transpose(samples), rate_hz, "FLOAT")
    return path


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def write_pair(signal_path, reference_path, scene, percent, ears=2):
    """A signal whose noise gets louder as the score falls."""
    clean = buzz(0.7, seed=scene)
    write_wav(reference_path, np.tile(clean, (ears, 1)))
    write_wav(signal_path, np.tile(5 * (clean + hiss(len(clean), 75 - 0.4 * percent, scene)), (ears, 1)))


def trial_table(folder, scenes=3, listeners=("N1", "N2"), systems=("a", "b")):
    rows = []
    for scene, system in itertools.product(range(scenes), systems):
        names = {"signal": f"{system}/s{scene}.wav", "reference": f"clean/s{scene}.wav"}
        percent = (17 * scene) % 40 + 60 * systems.index(system) // max(len(systems) - 1, 1)
        write_pair(*(folder / name for name in names.values()), scene, percent, ears=1)
        rows += [
            names | {"listener": one, "system": system, "scene": f"s{scene}", "correctness": percent}
            for one in listeners
        ]
    pd.DataFrame(rows).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


def speech_folder(folder, talkers=3):
    for talker in range(talkers):
        write_wav(folder / f"t{talker}-1.wav", buzz(2.5, seed=talker))
    return folder


def _records(first_scene, listeners, systems):
    cells = enumerate(itertools.product(listeners, systems, range(2)))
    return [
        {
            "scene": f"S{first_scene + n:05}",
            "listener": f"L{listener:04}",
            "system": system,
            "prompt": PROMPT,
            "correctness": (37 * n) % 101,
        }
        for n, (listener, system, _) in cells
    ]


def _audiograms():
    people = (Listener.symmetric(Listener.standard("N2").left.shifted(4 * n - 8), name=f"L{n:04}") for n in range(6))
    return {person.name: listener_to_json(person) for person in people}


def unlabelled(records):
    return [{key: value for key, value in record.items() if key != "correctness"} for record in records]


def cpc1(folder, splits=None, listeners=None):
    """``splits`` maps names to records, such as the real ones."""
    splits = splits or {
        "train": _records(0, range(4), ("E001", "E002", "E003")),
        "test": _records(100, (1, 4), ("E001", "E004")),
    }
    for split, records in splits.items():
        root = folder / ("clarity_CPC1_data_test" if "test" in split else "clarity_CPC1_data")
        for record in records:
            record["signal"] = "{scene}_{listener}_{system}".format(**record)
            paths = f"HA_outputs/{split}/{record['signal']}.wav", f"scenes/{record['scene']}_target_anechoic.wav"
            write_pair(
                *(root / "clarity_data" / path for path in paths), int(record["scene"][1:]), record["correctness"]
            )
        write_json(root / "metadata" / f"CPC1.{split}.json", records)
        write_json(root / "metadata" / "listeners.CPC1_all.json", listeners or _audiograms())
    return None


def cpc2(folder):
    """Returns the file of test labels."""
    root, labels = folder / "clarity_CPC2_data" / "clarity_data", []
    write_json(root / "metadata" / "listeners.json", _audiograms())
    for part in (1, 2, 3):
        people = [n for n in range(6) if n // 2 != part - 1]
        files = {
            f"CEC1.train.{part}": [r for r in _records(0, range(6), ("E001",)) if int(r["listener"][1:]) in people],
            f"CEC2.train.{part}": [
                r for r in _records(20, range(6), ("E001", "E008_hr")) if int(r["listener"][1:]) in people
            ],
            f"CEC2.test.{part}": _records(100 * part, (2 * part - 2, 2 * part - 1), (f"E03{part}",)),
        }
        for name, records in files.items():
            for record in records:
                record["signal"] = "{scene}_{listener}_{system}".format(**record)
                paths = (
                    f"HA_outputs/signals/{name[:4]}/{record['signal']}.wav",
                    f"scenes/{name[:4]}/{record['scene']}_target_ref.wav",
                )
                write_pair(*(root / path for path in paths), int(record["scene"][1:]), record["correctness"])
            labels += records * ("test" in name)
            write_json(root / "metadata" / f"{name}.json", unlabelled(records) if "test" in name else records)
    write_json(folder / "labels.json", labels)
    return folder / "labels.json"


def cpc3(folder):
    root, training, labels = folder / "clarity_CPC3_data" / "clarity_data", [], []
    for record in _records(0, range(4), ("E001", "E002", "E003")):
        name = "CEC2_{system}_{scene}_{listener}".format(**record)
        paths = f"signals/{name}.wav", f"references/CEC2_{record['scene']}_ref.wav"
        write_pair(*(root / "train" / path for path in paths), int(record["scene"][1:]), record["correctness"])
        training.append({"signal": name, "prompt": PROMPT, "response": "#", "correctness": record["correctness"]})
    for n in range(8):
        name = f"{n:024x}"
        write_pair(root / "dev" / "signals" / f"{name}.wav", root / "dev" / "references" / f"{name}_ref.wav", n, 12 * n)
        labels.append({"signal": name, "prompt": PROMPT, "hearing_loss": GRADES[n % 3], "correctness": 12 * n})
    write_json(root / "metadata" / "CPC3.train.json", training)
    write_json(root / "metadata" / "CPC3.dev.json", unlabelled(labels))
    (root / "metadata" / "listeners.csv").write_text(
        "listener_id,severity\n" + "".join(f"L{n:04},{GRADES[n % 3]}\n" for n in range(6))
    )
    write_json(folder / "labels.json", labels)
    return folder / "labels.json"


def start(*arguments, **options):
    """The command line, in a process of its own."""
    command = [sys.executable, "-m", "sipred", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(is_ready, process=None, limit_s=180):
    deadline = time.monotonic() + limit_s
    while not is_ready():
        assert process is None or process.poll() is None, f"it ended too soon: {process.stderr.read()}"
        assert time.monotonic() < deadline
        time.sleep(0.005)


def interrupt(arguments, is_ready, how=signal.SIGKILL):
    """Stop a command once it has got some way, and return what it said."""
    with start(*arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)) as process:
        try:
            wait_until(is_ready, process)
        finally:
            process.send_signal(how)
        said = process.communicate()[1]
    assert process.returncode != 0, "it finished before it could be stopped"
    return said
