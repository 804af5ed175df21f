"""Commands that make corpora and models."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sipred.cli import options
from sipred.cli.console import show_facts, showing_progress
from sipred.cli.results import show_evaluation


def synthesize(
    speech: Annotated[list[Path], Option(help="A folder of clean speech. Repeatable.")],
    out: Annotated[Path, Option("--out", "-o", help="The corpus's folder. Run again to resume, or to add scenes.")],
    noise: Annotated[list[Path] | None, Option(help="A folder of everyday noise. Repeatable.")] = None,
    listener: options.Listeners = None,
    scenes: Annotated[int, Option(help="How many signals to make.")] = 1000,
    trials_per_scene: Annotated[int, Option(help="Listeners and volume settings for each.")] = 4,
    teacher: Annotated[str, Option(help="The predictor that labels them.")] = "fusion",
    seed: Annotated[int, Option(help="Another seed makes other scenes.")] = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Make a model-labelled corpus from folders of speech and noise."""
    from sipred.workflows.synthesize import synthesize as workflow

    corpus: dict[str, Any] = {"scenes": scenes, "trials_per_scene": trials_per_scene, "teacher": teacher, "seed": seed}
    with showing_progress() as progress:
        running: dict[str, Any] = {"jobs": jobs, "scheduler": scheduler, "progress": progress}
        table = workflow(speech, out=out, noise=noise or (), listeners=listener, **corpus, **running)
    print(f"{len(table):,} trials in {out}, model-labelled by {teacher}.")


def _run(workflow: Any, recipe: str, out: Path, changes: list[str] | None, **settings: Any) -> None:
    from sipred.io.results import read_results
    from sipred.workflows.evaluate import evaluate
    from sipred.workflows.recipes import parse_change

    with showing_progress() as progress:
        trained = workflow(
            recipe, out=out, changes=dict(map(parse_change, changes or ())), progress=progress, **settings
        )
    for folder, validation in trained.models.items():
        show_facts(f"The model is in {folder}. On validation:", validation)
    if trained.test:
        print(f"Its predictions for the test trials are in {trained.test}.")
        if "correctness" in (table := read_results(trained.test).table) and table["correctness"].ne("").any():
            show_evaluation(evaluate(trained.test, by=["severity"]))


def train(
    recipe: options.Recipe,
    data: options.Data = None,
    out: options.RunFolder = None,
    changes: options.Changes = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a predictor, an aid or a feedback controller. Run again to resume."""
    from sipred.workflows.train import train as workflow

    folder = out or Path("runs", Path(recipe).stem)
    _run(workflow, recipe, folder, changes, data=data, jobs=jobs, scheduler=scheduler, overwrite=overwrite)


def search(
    recipe: options.Recipe,
    data: options.Data = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="The study's folder.  [default: runs/RECIPE-search]")
    ] = None,
    changes: options.Changes = None,
    trials: Annotated[int | None, Option(help="How many the study should have in all.")] = None,
    workers: Annotated[int, Option(help="Local processes that each run trials.")] = 1,
    storage: Annotated[
        str | None, Option(metavar="URL", help="An Optuna storage, in place of the journal file.")
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Tune a recipe with Optuna. Run again to resume, or to add a worker."""
    from sipred.workflows.search import search as workflow

    study = {"trials": trials, "workers": workers, "storage": storage, "overwrite": overwrite}
    folder = out or Path("runs", f"{Path(recipe).stem}-search")
    _run(workflow, recipe, folder, changes, data=data, jobs=jobs, scheduler=scheduler, **study)


def adapt(
    trials: Annotated[Path, Argument(help="A table or corpus with the listener's correctness.")],
    out: Annotated[Path, Option("--out", "-o", help="The new checkpoint's folder.")],
    model: Annotated[str, Option("--model", "-m", help="The predictor to adapt.")] = "stm-vit",
    listener_id: Annotated[
        str | None, Option("--id", help="Whose trials to use, if there are several listeners'.")
    ] = None,
    listener: options.Listeners = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a predictor to one listener's scored trials."""
    from sipred.workflows.adapt import adapt as workflow

    with showing_progress() as progress:
        adapted = workflow(
            trials,
            model=model,
            out=out,
            listener_id=listener_id,
            listeners=listener,
            overwrite=overwrite,
            progress=progress,
        )
    print(f"{out} is {model} adapted {adapted.provenance['adapted']}.")
