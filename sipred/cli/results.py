"""Commands that read results, and those that need no input."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from sipred.cli import options
from sipred.cli.console import note, show_facts, show_table, showing_progress

Report = Annotated[Path | None, Option("--out", "-o", help="Write a report to this HTML file.")]


def demo(out: Report = None, overwrite: options.Overwrite = False) -> None:
    """Predict scores for five listeners and three aids, on bundled speech."""
    from sipred.workflows import demo as workflow

    with showing_progress() as progress:
        comparison = workflow.demo(out=out, overwrite=overwrite, progress=progress)
    scene = f"speech at {workflow.LEVEL_DB_SPL} dB SPL in noise {workflow.SNR_DB} dB below it"
    print(f"Percent words correct by stm-vit, for {scene}:\n")
    _show_listeners(comparison, 0)
    if out:
        print(f"\nThe report is in {out}.")


def _show_listeners(comparison: Any, digits: int) -> None:
    means = comparison.listeners.pivot_table("mean", "listener", "system", sort=False)
    show_table(means.rename_axis(columns=None).reset_index(allow_duplicates=True), digits)


def compare(
    results: options.ResultsIn,
    model: Annotated[
        str | None, Option("--model", "-m", help="The column to compare by.  [default: the first]")
    ] = None,
    out: Report = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Say which hearing aid is best, for whom, and how surely."""
    from sipred.workflows.compare import compare as workflow

    comparison = workflow(results, model=model, out=out, overwrite=overwrite)
    digits = 1 if comparison.systems["mean"].max() > 20 else 3
    print(f"{comparison.verdict}\n\nMean {comparison.model}, with 95% intervals:")
    show_table(comparison.systems, digits)
    overall = comparison.differences[comparison.differences["listener"] == ""]
    if len(overall):
        print("\nPaired differences:")
        show_table(overall.drop(columns="listener"), digits)
    print("\nBy listener:")
    show_table(comparison.listeners, digits)
    if len(comparison.thresholds):
        print("\nSNR for 50% correct:")
        show_table(comparison.thresholds, 1)
    if out:
        note(f"The report is in {out}.")


def evaluate(
    results: options.ResultsIn,
    model: Annotated[
        list[str] | None, Option("--model", "-m", help="A column to evaluate. Repeatable.  [default: all]")
    ] = None,
    labels: options.Labels = None,
    by: Annotated[
        list[str] | None, Option(help="A column to group by. Repeatable.  [default: severity, listener, system]")
    ] = None,
    out: Annotated[Path | None, Option("--out", "-o", help="Write the figures to this CSV file.")] = None,
    figure: Annotated[Path | None, Option(help="Draw scatter and calibration in this PNG, PDF or SVG file.")] = None,
    submission: Annotated[Path | None, Option(help="Write a challenge submission to this CSV file.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Set predictions against measured scores, or write a challenge submission."""
    from sipred.workflows import evaluate as workflow

    files: dict[str, Any] = {"out": out, "figure": figure, "submission": submission, "overwrite": overwrite}
    show_evaluation(
        workflow.evaluate(results, models=model or (), labels=labels or (), by=by or workflow.GROUPINGS, **files)
    )
    if submission:
        note(f"The submission is in {submission}.")


def show_evaluation(evaluation: Any) -> None:
    figures = evaluation.figures
    if figures.empty:
        return
    shown = figures[["model", "by", "group", "trials"]].copy()
    for name, digits in {"rmse": 2, "pearson": 3, "kendall": 3, "std": 2}.items():
        if name in figures:
            triples = figures[[name, f"{name}_low", f"{name}_high"]].dropna(subset=name)
            shown[name] = triples.apply(
                lambda row, n=digits: "{:.{n}f} ({:.{n}f}, {:.{n}f})".format(*row, n=n), axis=1, result_type="reduce"
            )
    show_table(shown)
    for model, count in evaluation.overlap.items():
        if count:
            print(f"{model} was fitted on {count:,} of these trials; 'not fitted on' gives its figures without them.")
        if evaluation.left_out[model]:
            print(f"{evaluation.left_out[model]:,} rows lack {model} or a measured score, and are left out.")


def info(
    path: Annotated[str | None, Argument(help="A corpus, table, listener file, checkpoint, recipe or sound.")] = None,
    listener: options.Listeners = None,
) -> None:
    """List models and recipes, or check a file or folder."""
    from sipred.workflows.info import info as workflow

    with showing_progress() as progress:
        found = workflow(path, listeners=listener, progress=progress)
    for title, facts in found.sections.items():
        show_facts(title, facts)
    if found.problems:
        print("Missing or unreadable", *(f"  {problem}" for problem in found.problems), sep="\n")
        raise Exit(1)
