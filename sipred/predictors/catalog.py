"""Every scorer, by name or by folder."""

from functools import lru_cache
from typing import Any

from sipred.core.errors import SipredError, concerning, unknown
from sipred.io.checkpoints import Checkpoint, checkpoint_digest, find_checkpoint, read_checkpoint
from sipred.io.files import PathLike
from sipred.metrics.haspi import Haspi
from sipred.metrics.mbstoi import Mbstoi
from sipred.metrics.ncc import Ncc
from sipred.metrics.nsim import Nsim
from sipred.metrics.quality import Haaqi, Hasqi
from sipred.metrics.scorer import Scorer
from sipred.metrics.srmr import Srmr
from sipred.metrics.wrapped import Estoi, Pesq, Stoi
from sipred.predictors.fusion import Fusion
from sipred.predictors.haspi_fit import HaspiFit
from sipred.predictors.nsim_svr import NsimSvr
from sipred.predictors.predictor import Predictor
from sipred.predictors.stm_vit import StmVit

INDICES: dict[str, Any] = {
    index.name: index for index in (Haspi, Hasqi, Haaqi, Nsim, Ncc, Stoi, Estoi, Mbstoi, Pesq, Srmr)
}
PREDICTORS: dict[str, type[Predictor]] = {
    predictor.kind: predictor for predictor in (StmVit, Fusion, HaspiFit, NsimSvr)
}


def predictor_class(checkpoint: Checkpoint) -> type[Predictor]:
    if checkpoint.kind not in PREDICTORS:
        raise SipredError(f"it is a {checkpoint.kind}, which processes sound and does not score it.")
    return PREDICTORS[checkpoint.kind]


def load_scorer(model: PathLike | Scorer, *, reference_has_nal_r: bool = False) -> Scorer:
    """An index or a shipped predictor by name, or a checkpoint's folder. A scorer is passed through."""
    if isinstance(model, Scorer):
        return model
    name = str(model).lower()
    if isinstance(model, str) and name in INDICES:
        return INDICES[name](reference_has_nal_r=reference_has_nal_r) if name in ("hasqi", "haaqi") else INDICES[name]()
    folder = find_checkpoint(model)
    if folder is None:
        raise unknown("model, or folder without a model.json:", str(model), [*PREDICTORS, *INDICES])
    checkpoint = read_checkpoint(folder)
    with concerning(model):
        predictor = predictor_class(checkpoint).from_checkpoint(checkpoint)
    place = folder.resolve()
    predictor.name = place.parent.name if place.name == "model" else place.name
    return predictor.requires_grad_(False)


def model_version(model: PathLike | Scorer) -> str | None:
    """A digest of a checkpoint's files; None for an index or an object."""
    folder = None if isinstance(model, Scorer) or model in INDICES else find_checkpoint(model)
    return checkpoint_digest(folder) if folder else None


def cached_scorer(model: Any, *, reference_has_nal_r: bool = False, device: str = "cpu") -> Scorer:
    """``load_scorer`` for callers that leave the scorer unchanged: a checkpoint is loaded again only if it changes."""
    return (
        model.to(device)
        if isinstance(model, Scorer)
        else _cached(model, model_version(model), reference_has_nal_r, device)
    )


@lru_cache(maxsize=16)
def _cached(model: Any, version: str | None, reference_has_nal_r: bool, device: str) -> Scorer:
    return load_scorer(model, reference_has_nal_r=reference_has_nal_r).to(device)
