"""Commands that take a sound and a listener."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sipred.cli import options
from sipred.cli.console import note, show_table, showing_progress


def checked_sound(
    source: Path, out: Path, overwrite: bool, full_scale_db_spl: float | None, level_db_spl: float | None
) -> Any:
    """The input of a command that writes a sound, once it is known that the output may be written."""
    from sipred.io.audio import check_audio_suffix, read
    from sipred.io.files import check_output

    check_audio_suffix(check_output(out, overwrite=overwrite, inputs=[source]))
    return read(source, full_scale_db_spl=full_scale_db_spl, level_db_spl=level_db_spl)


def write_sound(out: Path, before: Any, after: Any) -> None:
    from sipred.io.audio import write

    write(out, after)
    levels = f"{before.level_db_spl:.1f} dB SPL in, {after.level_db_spl:.1f} out"
    print(f"{out}: {levels}; an RMS of 1 is {after.full_scale_db_spl:g} dB SPL.")
    if (peak := abs(after.to_array()).max()) > 1:
        note(f"Its peak is {peak:.2f} of full scale. The file holds that unclipped, but a player may clip it.")


def simulate(
    source: options.SoundIn,
    out: options.SoundOut,
    listener: options.Listener,
    temporal_lowpass: Annotated[bool, Option("--temporal-lowpass", help="Also blur the envelopes in time.")] = False,
    full_scale_db_spl: options.FullScale = None,
    level_db_spl: options.Level = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write what a listener hears."""
    sound = checked_sound(source, out, overwrite, full_scale_db_spl, level_db_spl)
    from sipred.workflows.simulate import simulate as workflow

    write_sound(out, sound, workflow(sound, listener, temporal_lowpass=temporal_lowpass))


def process(
    source: options.SoundIn,
    out: options.SoundOut,
    listener: options.Listener,
    aid: Annotated[
        str, Option("--aid", "--model", help="causal-aid, nal-r, nal-rp, plack2004, none, or a checkpoint.")
    ] = "causal-aid",
    limit_db_spl: Annotated[float, Option(help="No sample's pressure goes above this.")] = 110.0,
    full_scale_db_spl: options.FullScale = None,
    level_db_spl: options.Level = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run a hearing aid on a file. For research: this is not a medical device."""
    sound = checked_sound(source, out, overwrite, full_scale_db_spl, level_db_spl)
    from sipred.workflows.process import process as workflow

    write_sound(out, sound, workflow(sound, listener, aid=aid, limit_db_spl=limit_db_spl))


def features(
    source: options.SoundIn,
    listener: options.Listener,
    out: Annotated[
        list[Path], Option("--out", "-o", help="Arrays (.npz) or a picture (.png, .pdf, .svg). Repeatable.")
    ],
    reference: Annotated[
        Path | None, Option("--reference", "-r", help="The clean sound.  [default: IN itself]")
    ] = None,
    kind: Annotated[list[str] | None, Option(help="stm or neurogram. Repeatable.  [default: both]")] = None,
    timing: Annotated[str, Option(help="Of neurograms: mean-rate or fine-timing.")] = "mean-rate",
    by_type: Annotated[bool, Option("--by-type", help="Keep a neurogram for each fibre type.")] = False,
    spike_seed: Annotated[
        int | None, Option(help="Draw spikes with this seed instead of expected rates.", min=0, max=2**32)
    ] = None,
    fibres: options.Fibres = None,
    full_scale_db_spl: options.FullScale = None,
    level_db_spl: options.Level = None,
    reference_level_db_spl: options.ReferenceLevel = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Save or draw modulation maps, their correlation, and neurograms."""
    import numpy as np

    from sipred.io.audio import read, read_reference
    from sipred.io.files import atomic, check_output
    from sipred.io.listeners import resolve_listener
    from sipred.report.figures import check_picture_suffix, draw_features, save_figure

    for path in out:
        if check_output(path, overwrite=overwrite, inputs=[source, reference]).suffix != ".npz":
            check_picture_suffix(path)
    sound = read(source, full_scale_db_spl=full_scale_db_spl, level_db_spl=level_db_spl)
    clean = read_reference(reference, full_scale_db_spl, reference_level_db_spl) if reference else None
    person = resolve_listener(listener, fibres=fibres)
    from sipred.workflows.features import KINDS, extract_features

    nerve: dict[str, Any] = {"timing": timing, "by_type": by_type, "spike_seed": spike_seed}
    arrays: dict[str, Any] = extract_features(sound, person, reference=clean, kinds=kind or KINDS, **nerve)
    for path in out:
        if path.suffix == ".npz":
            with atomic(path) as temporary:
                np.savez(temporary, **arrays)
        else:
            save_figure(path, draw_features(arrays))
    print(*(f"{name}: {values.shape}" for name, values in arrays.items()), sep="\n")


def evaluate_aids(
    aids: Annotated[list[str], Argument(help="Checkpoints, or names such as nal-rp and plack2004.")],
    speech: Annotated[list[Path], Option(help="A folder of speech that the aids were not trained on. Repeatable.")],
    listener: options.Listener,
    fibres: options.Fibres = None,
    out: Annotated[Path | None, Option("--out", "-o", help="A folder for the tables and a figure.")] = None,
    sentences: Annotated[int, Option(help="How many to use.")] = 8,
    cfs: Annotated[int, Option(help="Characteristic frequencies of the nerve model.")] = 201,
    noise: Annotated[bool, Option(help="Also evaluate in speech-shaped noise.")] = True,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure how far aids restore the auditory nerve's response."""
    from sipred.workflows import evaluate_aids as workflow

    sizes: dict[str, Any] = {"sentences": sentences, "cfs": cfs, "snrs_db": workflow.SNRS_DB if noise else ()}
    with showing_progress() as progress:
        found = workflow.evaluate_aids(
            aids, speech, listener, fibres=fibres, out=out, overwrite=overwrite, progress=progress, **sizes
        )
    print(f"In quiet (NRMSE in percent; a normal ear's EFR_sum is {found.normal_efr_sum_nv:.2f} nV):")
    show_table(found.quiet)
    if noise:
        print("\nIn speech-shaped noise:")
        show_table(found.noise, 3)
