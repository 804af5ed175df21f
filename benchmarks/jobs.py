"""Whole jobs through the command line, start-up included. Each function gives named figures."""

import os
import shutil

from benchmarks import peers
from benchmarks.measure import command, isolated, python, warm


def _make(name, *arguments, **options):
    from benchmarks import inputs

    return getattr(inputs, name)(*arguments, **options)


def _table(folder, sentences, systems, *, fitted):
    from functools import partial

    return isolated(partial(_make, "write_table", folder, sentences, systems, fitted=fitted))


def _pyclarity_s(folder):
    return warm(peers.on_files(peers.haspi, folder / "0-0-0.wav", folder / "clean-0.wav"))


def start_up(folder):
    signal, reference = isolated(_make, "write_pair", folder, 6, 32_000, 2)
    script = f"from benchmarks import peers; peers.on_files(peers.haspi, {str(signal)!r}, {str(reference)!r})()"
    figures = {"--help, s": min(command("--help")[0] for _ in range(5))}
    for model in ("stm-vit", "haspi"):
        figures[f"one pair, {model}, s"] = command("score", signal, "-r", reference, "-l", "N3", "-m", model)[0]
    return figures | {"one pair, pyclarity's HASPI, s": python("-c", script)[0]}


def many_listeners(folder):
    """Better-ear HASPI with 20 listeners to a reference: who share a signal, or who each have their own."""
    figures = {}
    for name, fitted in (("shared signal", False), ("own signals", True)):
        table, people = _table(folder / name, 20, 1, fitted=fitted)
        seconds, _ = command("score", table, "-l", people, "-m", "haspi", "-j", 1, "-o", folder / name / "results.csv")
        figures[f"{name}, s a pair"] = seconds / 400
    theirs = isolated(_pyclarity_s, folder / "own signals")
    return figures | {f"{key.split(',')[0]}, times faster": theirs / value for key, value in figures.items()}


def comparison(folder):
    """3 systems, 20 listeners and 200 sentences by stm-vit on two cores, from a twentieth of them."""
    figures = {}
    for sentences in (1, 10):
        table, people = _table(folder / str(sentences), sentences, 3, fitted=True)
        out = folder / f"{sentences}.csv"
        seconds, figures[f"{60 * sentences} signals, GB"] = command("score", table, "-l", people, "-j", 2, "-o", out)
    report_s, _ = command("compare", out, "-o", folder / "report.html")
    return figures | {"12,000 signals, minutes": 20 * seconds / 60, "report, s": report_s}


def _extract(table, people, jobs):
    import time

    import sipred
    from benchmarks.measure import peak_gb
    from sipred.workflows.execution import Execution
    from sipred.workflows.extraction import corpus_features

    corpus, model = sipred.read_corpus(table, listeners=people), sipred.load("stm-vit")
    start = time.perf_counter()
    corpus_features(corpus, model, Execution(jobs))
    return time.perf_counter() - start, peak_gb()


def extraction(folder):
    """stm-vit's features for CPC3's 15,520 trials, from 600; then training and a search on the cached features."""
    cache, figures, seconds = folder / "cache", {}, {}
    os.environ["SIPRED_CACHE"], usual = str(cache), os.environ.get("SIPRED_CACHE")
    try:
        for sentences, jobs in ((3, 1), (30, 1), (30, 2)):
            shutil.rmtree(cache, ignore_errors=True)
            table, people = _table(folder / str(sentences), sentences, 1, fitted=True)
            seconds[jobs], gb = isolated(_extract, table, people, jobs)
            figures |= {f"{20 * sentences} trials, GB": gb} if jobs == 1 else {}
        stored_gb = sum(path.stat().st_size for path in cache.rglob("*.safetensors")) / 1e9
        run = ["stm-vit", "--data", table, "--set", f"data.listeners={people}", "--set", "data.disjoint=scene"]
        run += ["--set", "training.epochs=2", "--set", "model.members=1", "--out"]
        figures["train, 2 epochs, s"] = command("train", *run, folder / "run")[0]
        figures["search, 3 such trials, s"] = command("search", *run, folder / "study", "--trials", 3)[0]
    finally:
        os.environ["SIPRED_CACHE"] = usual or ""
    scale = 15_520 / 600
    cpc3 = {"CPC3 on two cores, minutes": scale * seconds[2] / 60, "CPC3's cache, GB": scale * stored_gb}
    return cpc3 | {"two workers, times faster": seconds[1] / seconds[2]} | figures


JOBS = {job.__name__: job for job in (start_up, many_listeners, comparison, extraction)}
