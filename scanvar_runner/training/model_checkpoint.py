"""A network from a state_dict or a checkpoint, and the class or function that builds it."""

import argparse
import inspect
import pickle
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from scanvar_runner.errors import UserError
from scanvar_runner.training.model_formats import Format, brief, format_of
from scanvar_runner.training.model_settings import ModelSettings

_NESTS = ("state_dict", "model_state_dict", "model")
_SAVE_WEIGHTS = (
    "Where it loads, run torch.save(model.state_dict(), 'weights.pt'), and give that file with "
    "its class as method.module."
)


class _Unloaded:
    """Stands in for each pickled class or function that is not PyTorch's, and runs none of it."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def restored(model: ModelSettings) -> nn.Module:
    saved = _read(model.path)
    weights = _weights_in(saved, model.path.name)
    if not model.module:
        raise UserError(
            f"{model.path.name} holds only weights ({_some(list(weights))}). Set method.module to "
            "the class or function that builds their network, as in method.module=lab.nets.Net."
        )
    network = _built(model, saved)
    network.load_state_dict(_matched(model, weights, network.state_dict(keep_vars=True)))
    return network


def _read(path: Path) -> Any:
    if format_of(path) is Format.SAFETENSORS:
        return safetensors.torch.load_file(path)
    # Checkpoints also hold callbacks, configs and scores, which the weights do not need.
    is_archive = zipfile.is_zipfile(path)
    others = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_archive else []
    allowed: list[Any] = [(_stand_in(name), name) for name in others]
    try:
        with torch.serialization.safe_globals(allowed), path.open("rb") as file:
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise UserError(
            f"{path.name} holds a pickled model or other objects, and loading those could run any "
            f"code. {_SAVE_WEIGHTS}"
        ) from error


def _stand_in(name: str) -> object:
    if name == "argparse.Namespace":
        return argparse.Namespace
    if name == "collections.defaultdict":
        return lambda *_: {}
    return dict if name.endswith(".AttributeDict") else _Unloaded


def _weights_in(saved: Any, name: str) -> Mapping[str, Tensor]:
    if isinstance(saved, _Unloaded):
        raise UserError(
            f"{name} holds a whole pickled model, and loading that could run any code. "
            f"{_SAVE_WEIGHTS}"
        )
    entries = saved if isinstance(saved, Mapping) else {}
    for nest in _NESTS:
        if isinstance(entries.get(nest), Mapping | _Unloaded):
            return _weights_in(entries[nest], name)
    if entries and all(isinstance(value, Tensor) for value in entries.values()):
        return entries
    raise UserError(
        f"{name} holds {_some(list(entries)) or f'a {type(saved).__name__}'}, and no weights at "
        f"its top or under {', '.join(_NESTS)}. {_SAVE_WEIGHTS}"
    )


def _built(model: ModelSettings, saved: Mapping[str, Any]) -> nn.Module:
    arguments = _hyper_parameters(model, saved) | dict(model.arguments or {})
    for name, value in arguments.items():
        if any(leaf is _Unloaded or isinstance(leaf, _Unloaded) for leaf in tree_leaves(value)):
            raise UserError(
                f"{model.path.name} holds the hyper-parameter {name} as a pickled object, which is "
                f"not loaded. Give it as +method.arguments.{name}=..., or name a function that "
                "builds the network as method.module."
            )
    try:
        network = model.builder()(**arguments)
    except Exception as error:  # the lab's own code
        given = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        raise UserError(
            f"{model.module}({given}) fails: {brief(error)}. Give its arguments as in "
            "+method.arguments.classes=2."
        ) from error
    if not isinstance(network, nn.Module):
        raise UserError(
            f"method.module={model.module} gives a {type(network).__name__}, not a torch.nn.Module."
        )
    return network


def _hyper_parameters(model: ModelSettings, saved: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the builder takes, as in Lightning's `load_from_checkpoint`."""
    stored = saved.get("hyper_parameters", {})
    parameters = inspect.signature(model.builder()).parameters
    if saved.get("hparams_name") in parameters.keys() - {"kwargs"}:  # all in one argument
        return {saved["hparams_name"]: stored}
    if isinstance(stored, _Unloaded) and parameters and not model.arguments:
        raise UserError(
            f"{model.path.name} holds its hyper-parameters as a pickled object, which is not "
            f"loaded. Give those of {model.module} as in +method.arguments.classes=2."
        )
    stored = stored if isinstance(stored, Mapping) else getattr(stored, "__dict__", {})
    takes_any = not model.arguments and any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return {
        name: value
        for name, value in stored.items()
        if name in parameters or (takes_any and not name.startswith("_"))
    }


def _matched(
    model: ModelSettings, weights: Mapping[str, Tensor], wanted: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """The file's weights by the network's names. None may be missing, left over or misshapen."""
    given = _within_wrapper(model, {_bare(name): one for name, one in weights.items()}, wanted)
    # Safetensors keeps a weight that two layers share under one name.
    by_weight = {id(one): given[_bare(n)] for n, one in wanted.items() if _bare(n) in given}
    # Old files lack batch norm's counter, which only training reads.
    by_weight = {id(o): o for n, o in wanted.items() if n.endswith("batches_tracked")} | by_weight
    found = {name: by_weight[id(one)] for name, one in wanted.items() if id(one) in by_weight}
    faults = {
        "The file lacks": [name for name in wanted if name not in found],
        "The network lacks": sorted(given.keys() - set(map(_bare, wanted))),
        "The shapes differ for": [
            f"{name} ({tuple(one.shape)} in the file, {tuple(wanted[name].shape)} in the network)"
            for name, one in found.items()
            if not nn.parameter.is_lazy(wanted[name]) and one.shape != wanted[name].shape
        ],
    }
    if said := [f"{fault} {_some(names)}." for fault, names in faults.items() if names]:
        raise UserError(
            f"The weights in {model.path.name} do not fit {model.module}. {' '.join(said)} Check "
            "method.module and method.arguments."
        )
    return found


def _within_wrapper(
    model: ModelSettings, given: dict[str, Tensor], wanted: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """A LightningModule puts its own name for the network before each weight's."""
    names = set(map(_bare, wanted))
    first = _bare(next(iter(wanted), ""))
    prefixes = ["", *(key.removesuffix(first) for key in given if key.endswith(f".{first}"))]
    hits = {prefix: sum(prefix + name in given for name in names) for prefix in prefixes}
    prefix, *rivals = (prefix for prefix in prefixes if hits[prefix] == max(hits.values()))
    if prefix and rivals:
        raise UserError(
            f"{model.path.name} holds several networks like {model.module}, under "
            f"{_some([prefix, *rivals])} Set method.module to the class that holds them all, or "
            "save the state_dict of one."
        )
    return {key.removeprefix(prefix): one for key, one in given.items() if key.startswith(prefix)}


def _bare(name: str) -> str:
    """Without what `DataParallel` and `torch.compile` add to a weight's name."""
    return re.sub(r"^(module\.)+", "", name.replace("_orig_mod.", ""))


def _some(names: list[Any]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(map(str, names[:3])) + more
