"""``sipred score``."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from sipred.cli import options
from sipred.cli.console import note, show_table, showing_progress
from sipred.core.errors import SipredError

_AT_RISK_PERCENT = 50
_CAUSES_SHOWN = 5


def score(
    source: Annotated[Path, Argument(help="A sound file; or a table, a Clarity folder, or a folder of sounds.")],
    reference: Annotated[Path | None, Option("--reference", "-r", help="The clean sound, or a folder of them.")] = None,
    listener: options.Listeners = None,
    model: Annotated[
        list[str] | None, Option("--model", "-m", help="A name or a checkpoint. Repeatable.  [default: stm-vit]")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="A CSV file for a table's results. Run again to resume.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    prompt: Annotated[str | None, Option(help="The words spoken in one sound, for fusion.")] = None,
    full_scale_db_spl: options.FullScale = None,
    level_db_spl: options.Level = None,
    reference_level_db_spl: options.ReferenceLevel = None,
    reference_has_nal_r: Annotated[
        bool, Option("--reference-has-nal-r", help="HASQI and HAAQI: do not add NAL-R.")
    ] = False,
    fibres: options.Fibres = None,
    split: Annotated[list[str] | None, Option(help="Score only this split of a corpus. Repeatable.")] = None,
    labels: options.Labels = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    device: Annotated[str, Option(help="Such as cuda.")] = "cpu",
    overwrite: options.Overwrite = False,
) -> None:
    """Score one signal for some listeners, or many signals."""
    models = model or ["stm-vit"]
    if source.is_dir() or source.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"):
        _refuse("many signals", prompt=prompt, level_db_spl=level_db_spl)
        from sipred.workflows.score_table import score_table

        with showing_progress() as progress:
            table = score_table(
                source,
                models=models,
                out=out,
                listeners=listener,
                references=reference,
                split=split or (),
                labels=labels or (),
                fibres=fibres,
                full_scale_db_spl=100.0 if full_scale_db_spl is None else full_scale_db_spl,
                reference_level_db_spl=reference_level_db_spl,
                reference_has_nal_r=reference_has_nal_r,
                jobs=jobs,
                scheduler=scheduler,
                device=device,
                overwrite=overwrite,
                progress=progress,
            )
        _summarise(table, out, as_json)
        return

    _refuse("one signal", out=out, split=split, labels=labels, scheduler=scheduler)
    from sipred.io.audio import read, read_reference

    signal = read(source, full_scale_db_spl=full_scale_db_spl, level_db_spl=level_db_spl)
    clean = read_reference(reference, full_scale_db_spl, reference_level_db_spl) if reference else None
    if not listener and {name.lower() for name in models} - {"stoi", "estoi", "mbstoi", "pesq", "srmr"}:
        raise SipredError("Say who listens with --listener: a name such as N3, thresholds, or a listener file.")
    from sipred.io.listeners import resolve_listeners

    people = resolve_listeners(listener or "NH", fibres=fibres)
    from sipred.workflows.score import score_many

    found = score_many(
        signal, people, models, reference=clean, prompt=prompt, reference_has_nal_r=reference_has_nal_r, device=device
    )
    _show_results(list(found), as_json)


def _refuse(job: str, **given: Any) -> None:
    if names := [name for name, value in given.items() if value is not None]:
        raise SipredError(f"--{names[0].replace('_', '-')} does not apply when scoring {job}.")


def _show_results(results: list[Any], as_json: bool) -> None:
    if as_json:
        finite = ({k: v for k, v in dataclasses.asdict(r).items() if v is not None and v != -math.inf} for r in results)
        print(json.dumps(list(finite), indent=1))
        return
    widths = [max(len(getattr(result, key)) for result in results) for key in ("listener", "model")]
    for result in results:
        line = f"{result.listener:{widths[0]}}  {result.model:{widths[1]}}  "
        line += f"{result.value:5.1f} {result.unit}" if result.unit else f"{result.value:5.3f}"
        if result.interval:
            line += "  (80% of such trials: {:.0f} to {:.0f})".format(*result.interval)
        if at_risk := [word for word, chance in result.words or () if chance < _AT_RISK_PERCENT]:
            line += f"  at risk: {' '.join(at_risk)}"
        print(line)
    first = results[0]
    print(f"The signal is at {first.level_db_spl:.1f} dB SPL; an RMS of 1 is {first.full_scale_db_spl:g} dB SPL.")


def _summarise(table: Any, out: Path | None, as_json: bool) -> None:
    from sipred.io.results import read_results
    from sipred.io.tables import as_csv

    results = read_results(table)
    if as_json:
        print(table.to_json(orient="records", indent=1))
    elif out:
        counts = table[list(results.models)].agg(["count", "mean"]).T.rename_axis("model").reset_index()
        counts["empty"] = len(table) - counts["count"]
        show_table(counts.astype({"count": int, "empty": int}).rename(columns={"count": "scored"}), 3)
    else:
        print(as_csv(table), end="")
    full_scale_db_spl = results.settings["full_scale_db_spl"]
    note(f"{len(table):,} rows{f' in {out}' if out else ''}; an RMS of 1 is {full_scale_db_spl:g} dB SPL.")
    if "error" in table:
        causes = table["error"][table["error"] != ""]
        note(
            f"{len(causes):,} rows failed; each has its cause under 'error'. Mend them and run the same command again."
        )
        for cause in causes.unique()[:_CAUSES_SHOWN]:
            note(f"  {cause}")
        raise Exit(1)
