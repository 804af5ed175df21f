"""Model cards, written from a checkpoint's provenance."""

import textwrap

from sipred.io.checkpoints import Checkpoint

_FACTS = {
    "data": "Data",
    "labelled_by": "Labelled by",
    "split": "Split",
    "started_from": "Started from",
    "adapted": "Adapted",
    "training": "Training",
    "seed": "Seed",
}


def model_card(checkpoint: Checkpoint) -> str:
    provenance = checkpoint.provenance
    lines = [f"# {checkpoint.kind}", "", textwrap.dedent(provenance.get("description", "")).strip(), ""]
    lines += [f"- **{title}:** {provenance[key]}" for key, title in _FACTS.items() if key in provenance]
    if checkpoint.fitted_on:
        lines.append(f"- **Real trials behind it:** {len(checkpoint.fitted_on):,}, as hashed ids in `model.json`")
    for title, key, form in (("Validation", "validation", ".4g"), ("Versions", "versions", "")):
        if provenance.get(key):
            lines.append(f"- **{title}:** " + ", ".join(f"{name} {v:{form}}" for name, v in provenance[key].items()))
    return "\n".join(lines) + "\n"
