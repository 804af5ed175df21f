import itertools
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import sipred


def simulated(seed, effects=(0, 0, 0), listeners=8, sentences=30):
    """Listeners and sentences differ, and each also suits one system better than another."""
    random, shape = np.random.default_rng(seed), (len(effects), listeners, sentences)
    values = 50 + np.reshape(effects, (-1, 1, 1)) + random.normal(0, 8, shape)
    for sd, varies in ((10, (0, 1, 0)), (10, (0, 0, 1)), (4, (1, 1, 0)), (4, (1, 0, 1))):
        values += random.normal(0, sd, np.where(varies, shape, 1))
    cells = itertools.product(
        "abc"[: len(effects)], [f"L{n}" for n in range(listeners)], [f"s{n}" for n in range(sentences)]
    )
    return pd.DataFrame(cells, columns=["system", "listener", "scene"]).assign(**{"stm-vit": values.ravel()})


@pytest.mark.parametrize(("systems", "listeners", "sentences"), [(2, 3, 12), (2, 8, 30), (3, 12, 10), (2, 1, 20)])
def test_no_true_difference_is_seldom_called_one(systems, listeners, sentences):
    verdicts = []
    for seed in range(120):
        results = simulated(seed, [0] * systems, listeners, sentences)
        if listeners == 1:  # For one listener, suiting them is a true difference.
            results["stm-vit"] = np.random.default_rng(seed).normal(50, 10, len(results))
        differences = sipred.compare(results).differences
        verdicts.append((differences[differences["listener"] == ""]["verdict"] != "no clear difference").any())
    print(f"false verdicts {np.mean(verdicts):.3f}")
    assert np.mean(verdicts) <= 0.07


def test_a_planted_difference_is_found():
    found = [sipred.compare(simulated(seed, (0, 8, 0), 20, 50)) for seed in range(10)]
    assert all(one.best == "b" and one.verdict.startswith("b is best") for one in found)


def test_only_shared_trials_are_compared():
    results = simulated(0, (0, 0))
    hard = results.groupby("scene")["stm-vit"].mean().nsmallest(20).index
    assert sipred.compare(results[(results["system"] == "a") | ~results["scene"].isin(hard)]).best is None


def test_speech_reception_thresholds():
    rows = [
        (system, "N2", f"s{n}", snr, 100 / (1 + np.exp((srt - snr) / 3)))
        for system, srt in (("a", -1), ("b", 30))
        for n in range(3)
        for snr in (-6, -3, 0, 3)
    ]
    thresholds = sipred.compare(pd.DataFrame(rows, columns=["system", "listener", "scene", "snr", "fusion"])).thresholds
    assert thresholds["srt_db"][0] == pytest.approx(-1, abs=0.1) and thresholds["note"][1] == "above 3"


def test_the_report_is_self_contained_and_names_stay_text(run, tmp_path):
    results = simulated(0, (0, 20), 3, 8).replace({"b": "<script>$\\x$</script>", "L0": '"><iframe src=x>', "L1": "N3"})
    results.to_csv(tmp_path / "r.csv", index=False)
    run("compare", tmp_path / "r.csv", "--out", tmp_path / "report.html")
    tags, texts = [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append((tag, dict(attributes)))

        def handle_data(self, text):
            texts.append(text)

    Reader().feed((tmp_path / "report.html").read_text())
    assert not {"script", "iframe", "link"} & {tag for tag, _ in tags} and "polyline" in dict(tags)
    assert all(attributes["src"].startswith("data:") for _, attributes in tags if "src" in attributes)
    assert any(text.startswith("<script>$\\x$</script> is best") for text in texts)


def test_an_interval_of_percentages_stays_on_their_scale():
    results = simulated(0, (0, 0), listeners=3, sentences=4)
    results["stm-vit"] = np.where(results["listener"] == "L0", 2.0, 97.0)
    assert sipred.compare(results).systems[["low", "high"]].to_numpy().tolist() == [[0, 100], [0, 100]]
