"""Tables 3 and 4 of Zhou et al. 2025, on an unpacked CPC2 folder. Run it again to resume."""

import argparse
from pathlib import Path

import pandas as pd

import sipred
from sipred.workflows.kinds import read_recipe
from sipred.workflows.recipes import parse_change

# The paper's training and test trials, then its RMSE and correlation for HASPI and for its own model.
PAPER = {
    "mild": ((627, 67), (29.85, 0.70), (24.91, 0.77)),
    "moderate-to-severe": ((11609, 830), (28.79, 0.69), (27.04, 0.75)),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus", type=Path)
parser.add_argument("--labels", action="append", default=[], help="A file with the test trials' scores. Repeatable.")
parser.add_argument("--out", type=Path, default=Path("runs/zhou"))
parser.add_argument("--boundary", type=float, default=26, help="The left ear's average, in dB HL, at which mild ends.")
parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="Change the two ViT recipes.")
parser.add_argument("--sizes-only", action="store_true", help="Stop after Table 3, to choose the boundary.")
arguments = parser.parse_args()

limits = dict(zip(PAPER, ([-20, arguments.boundary], [arguments.boundary, 140]), strict=True))
changes = {
    group: dict(map(parse_change, arguments.set)) | {"data.labels": arguments.labels, "data.left_average_db_hl": span}
    for group, span in limits.items()
}
data = {group: read_recipe(f"zhou-{group}", data=arguments.corpus, changes=changes[group]).data for group in PAPER}
sizes = {group: [*(len(part.table) for part in data[group].select()), *PAPER[group][0]] for group in PAPER}
print(pd.DataFrame(sizes, ["train", "test", "paper's train", "paper's test"]).T, end="\n\n")
if arguments.sizes_only:
    raise SystemExit

rows = []
for group, (_, *published) in PAPER.items():
    same_trials = {"data": data[group].model_dump(mode="json", exclude_none=True), "model.audibility": False}
    baseline = sipred.train("haspi-fit", out=arguments.out / f"haspi-{group}", changes=same_trials)
    fit = sipred.train if group == "mild" else sipred.search  # The paper tunes the larger group only.
    vit = fit(f"zhou-{group}", data=arguments.corpus, out=arguments.out / f"vit-{group}", changes=changes[group])
    for method, trained, paper in zip(("HASPI v2", "STM-ViT"), (baseline, vit), published, strict=True):
        ours = sipred.evaluate(trained.test, by=()).figures.iloc[0]
        rows.append([group, method, f"{ours['rmse']:.2f} ± {ours['std']:.2f}", round(ours["pearson"], 2), *paper])
print(pd.DataFrame(rows, columns=["group", "method", "RMSE", "r", "paper's RMSE", "paper's r"]).to_string(index=False))
