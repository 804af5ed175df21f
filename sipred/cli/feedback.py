"""``sipred feedback``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from sipred.cli import options
from sipred.cli.console import note, show_table, showing_progress
from sipred.cli.sounds import checked_sound, write_sound
from sipred.core.errors import SipredError

_CONTROLLER = "none, fs, pem-afc, pem-afc0, deepmfc or a checkpoint; join with +. Repeatable in a sweep."


def feedback(
    source: options.SoundIn,
    path: Annotated[str, Option(help="Feedback paths in a WAV, NumPy or MATLAB file. FILE#3 or FILE#0:20 picks some.")],
    out: Annotated[Path, Option("--out", "-o", help="A sound file or, for a sweep, a CSV file. A PNG goes beside it.")],
    controller: Annotated[list[str] | None, Option("--controller", "-c", help=_CONTROLLER)] = None,
    margin_db: Annotated[
        list[float] | None, Option(help="Below the maximum stable gain. Repeatable in a sweep.  [default: 0]")
    ] = None,
    sweep: Annotated[bool, Option("--sweep", help="Score margins from 2 down to -14 dB, for NH, N2 and N3.")] = False,
    index: Annotated[
        list[str] | None, Option(help="A sweep's index: hasqi, haaqi for music, pesq. Repeatable.")
    ] = None,
    settle_s: Annotated[float, Option(help="The start that a sweep does not score.")] = 2.0,
    change: Annotated[
        list[str] | None, Option(metavar="SECONDS=PATH", help="Change the path in mid-run. Repeatable.")
    ] = None,
    aid: Annotated[str | None, Option(help="A hearing aid for the forward path, fitted to the first listener.")] = None,
    listener: options.Listeners = None,
    delay_ms: Annotated[float | None, Option(help="From microphone to receiver.  [default: 12]")] = None,
    path_rate_hz: Annotated[int, Option(help="Of a NumPy or MATLAB path.")] = 16_000,
    limit_db_spl: Annotated[float, Option(help="The receiver clips at this peak pressure.")] = 120.0,
    full_scale_db_spl: options.FullScale = None,
    level_db_spl: options.Level = None,
    jobs: options.Jobs = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run a closed feedback loop, or sweep its gain."""
    from sipred.io.audio import read
    from sipred.io.files import check_output
    from sipred.io.tables import parse_number

    check_output(out, overwrite=overwrite, inputs=[source, path.partition("#")[0]])
    picture = check_output(out.with_suffix(".png"), overwrite=overwrite)
    loop: dict[str, Any] = {
        "aid": aid,
        "delay_ms": delay_ms,
        "path_rate_hz": path_rate_hz,
        "limit_db_spl": limit_db_spl,
    }
    if sweep:
        if out.suffix.lower() != ".csv" or change:
            raise SipredError("A sweep writes a table, so --out must end in .csv; and it takes no --change.")
        chosen = {
            "controllers": controller,
            "margins_db": margin_db,
            "listeners": listener,
            "indices": index,
            "jobs": jobs,
        }
        loop |= {name: value for name, value in chosen.items() if value} | {"settle_s": settle_s}
        _sweep(read(source, full_scale_db_spl=full_scale_db_spl, level_db_spl=level_db_spl), path, out, picture, loop)
        return
    if len(controller or ()) > 1 or len(margin_db or ()) > 1:
        raise SipredError("One run has one controller and one margin. Join controllers with +, or pass --sweep.")
    if wrong := [text for text in change or () if "=" not in text]:
        raise SipredError(f"--change {wrong[0]}: write SECONDS=PATH, such as 5=paths.npy#7.")
    loop["path_changes"] = {parse_number(at): new for at, _, new in (text.partition("=") for text in change or ())}
    loop |= {"controller": (controller or ["none"])[0], "margin_db": (margin_db or [0.0])[0], "listener": listener}
    _run(checked_sound(source, out, overwrite, full_scale_db_spl, level_db_spl), path, out, picture, loop)


def _run(sound: Any, path: str, out: Path, picture: Path, settings: dict[str, Any]) -> None:
    from sipred.feedback import RATE_HZ, loop_gain
    from sipred.report.figures import draw_loop, save_figure
    from sipred.workflows.feedback import feedback_run

    result = feedback_run(sound, path, **settings)
    gain_db, delay = float(result.loop.gains_db[0]), result.loop.delay
    write_sound(out, sound, result.output)
    save_figure(
        picture,
        draw_loop(result.loop.source[0], result.loop.output[0], loop_gain(result.path, gain_db, delay), RATE_HZ),
    )
    print(
        f"Maximum stable gain {result.maximum_stable_gain_db:.1f} dB; gain {gain_db:.1f} dB, which the file leaves out."
    )
    print(f"It howled for {result.howling_s:.1f} s." if result.howling_s else "It did not howl.")
    if result.added_stable_gain_db is not None:
        print(f"The canceller's last estimate adds {result.added_stable_gain_db:.1f} dB of stable gain.")


def _sweep(sound: Any, paths: str, out: Path, picture: Path, settings: dict[str, Any]) -> None:
    from sipred.io.tables import write_table
    from sipred.report.figures import draw_sweep, save_figure
    from sipred.workflows.feedback import CRITERIA, feedback_sweep

    with showing_progress() as progress:
        sweep = feedback_sweep(sound, paths, progress=progress, **settings)
    write_table(out, sweep.scores)
    save_figure(picture, draw_sweep(sweep.scores, CRITERIA))
    for index in sweep.added_gain["index"].unique():
        print(f"Additional stable gain in dB, for {index} of at least {CRITERIA[index]}; the median over paths:")
        show_table(sweep.table(index))
    note(f"The scores are in {out}, and their curves in {picture}.")
