"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_SPEC = "A standard name (N3), thresholds (500:25,1000:35,4000:60), LEFT/RIGHT, or a listener file (FILE#ID picks one)."
SoundIn = Annotated[Path, Argument(metavar="IN", help="A WAV, FLAC, OGG or MP3 file.", show_default=False)]
SoundOut = Annotated[Path, Argument(metavar="OUT", help="The file to write.", show_default=False)]
ResultsIn = Annotated[Path, Argument(metavar="RESULTS", help="A table that `sipred score` wrote.", show_default=False)]
Listener = Annotated[str, Option("--listener", "-l", metavar="SPEC", help=_SPEC, show_default=False)]
Listeners = Annotated[
    list[str] | None, Option("--listener", "--listeners", "-l", metavar="SPEC", help=f"{_SPEC} Repeatable.")
]
Fibres = Annotated[
    str | None, Option(help="Auditory-nerve fibres by name (high=7,medium=0,low=0), or a profile (cnd60).")
]
FullScale = Annotated[float | None, Option(help="The level of samples with an RMS of 1.  [default: 100]")]
Level = Annotated[float | None, Option(help="Instead, scale the sound to this level.")]
ReferenceLevel = Annotated[float | None, Option(help="Scale the reference to this level. Predictors always use 65.")]
Labels = Annotated[list[Path] | None, Option(help="A file of measured scores, for a split that has none. Repeatable.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", help="Local processes.  [default: as many as help]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Work on a Dask cluster.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier output.")]
Recipe = Annotated[
    str, Argument(metavar="RECIPE", help="A TOML file, or a name that `sipred info` lists.", show_default=False)
]
RunFolder = Annotated[Path | None, Option("--out", "-o", help="The run's folder.  [default: runs/RECIPE]")]
Data = Annotated[Path | None, Option(help="The corpus or, for an aid or a controller, the folder of speech.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key of the recipe. Repeatable.")
]
