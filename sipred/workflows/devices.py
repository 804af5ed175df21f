"""The device that a user asks for."""

import torch

from sipred.core.errors import SipredError


def checked_device(name: str) -> str:
    try:
        torch.empty(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SipredError(f"The device {name!r} cannot be used here: {str(error).splitlines()[0]:.120}") from error
    return name
