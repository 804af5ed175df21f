"""Every hearing aid, by name or by folder."""

from collections.abc import Callable

from sipred.aids.aid import Aid
from sipred.aids.baselines import Compressor, Nal, NoAid
from sipred.aids.causal import CausalAid
from sipred.aids.dnn_ha import DnnHa
from sipred.core.errors import SipredError, concerning, unknown
from sipred.io.checkpoints import find_checkpoint, read_checkpoint
from sipred.io.files import PathLike

BASELINES: dict[str, Callable[[], Aid]] = {
    "none": NoAid,
    "nal-r": Nal,
    "nal-rp": lambda: Nal(profound=True),
    "plack2004": Compressor,
}
TRAINED: dict[str, type[DnnHa | CausalAid]] = {"dnn-ha": DnnHa, "causal-aid": CausalAid}


def load_aid(aid: PathLike | Aid) -> Aid:
    if isinstance(aid, Aid):
        return aid
    if isinstance(aid, str) and aid.lower() in BASELINES:
        return BASELINES[aid.lower()]()
    if find_checkpoint(aid) is None:
        raise unknown("aid, or folder without a model.json:", str(aid), ["causal-aid", *BASELINES])
    checkpoint = read_checkpoint(aid)
    with concerning(aid):
        if checkpoint.kind not in TRAINED:
            raise SipredError(f"it is a {checkpoint.kind}, not a hearing aid.")
        return TRAINED[checkpoint.kind].from_checkpoint(checkpoint)
