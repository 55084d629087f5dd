"""From Hydra's config to a checked `Request`."""

from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

from hydra.utils import get_class
from omegaconf import DictConfig, OmegaConf
from pydantic import ValidationError

from scanvar_runner.cli.studies import refuse_unknown_experiments, study_configs
from scanvar_runner.errors import UserError
from scanvar_runner.study.settings import Experiment, Groups, Inputs, Request, Selection, Study

T = TypeVar("T")

_GROUPS = ("method", "regime", "normalisation", "probe")


def build_request(config: DictConfig, overrides: list[str]) -> Request:
    values = _plain(config)
    if values["action"] == "report" and any(o.startswith("statistics.") for o in overrides):
        raise UserError(
            "action=report keeps each experiment's own statistics settings. To change them, "
            "repeat the experiment's command with the new ones; nothing is trained again."
        )
    study = _study(values.pop("study", None), values.pop("study_file"))
    if study is None:
        experiments = {"only": _experiment(values)}
    else:
        configs = study_configs(study.pop("experiments", None), overrides)
        experiments = {name: _experiment(_plain(own)) for name, own in configs.items()}
        _experiment(values)
        values["study"] = _checked(Study, study, "study.")
        refuse_unknown_experiments(values["study"], experiments)
    labels = {name: _as_list(names) for name, names in values.pop("labels").items()}
    scanner = values.pop("scanner")
    if (scanner_file := values.pop("scanner_file")) is not None:
        scanner = _plain(OmegaConf.merge(_load(scanner_file), scanner))
    inputs = {"overview_mpp": values.pop("overview_mpp"), "scanner": scanner, "labels": labels}
    inputs["transfer"] = values.pop("transfer")
    selection = {key: _as_list(values.pop(key)) for key in Selection.__annotations__}
    del values["task"]
    values = (
        {"study": None}
        | values
        | {
            "inputs": _checked(Inputs, inputs),
            "experiments": experiments,
            "selection": _checked(
                Selection, {key: None if v == ["all"] else v for key, v in selection.items()}
            ),
            "out": Path(str(values["out"])).expanduser(),
        }
    )
    return _checked(Request, values)


def _study(preset: dict[str, Any] | None, file: str | None) -> dict[str, Any] | None:
    return preset if file is None else {"name": "own"} | _plain(_load(file))


def _experiment(values: dict[str, Any]) -> Experiment:
    """Takes the experiment's own settings out of `values`."""
    groups = Groups(**{group: values[group].pop("name") for group in _GROUPS})
    del values["probe"]
    own = {
        key: values.pop(key)
        for key in Experiment.__annotations__
        if key not in ("groups", "precision")
    }
    own["budget"] = _budget(own["budget"], is_demo=values["cohort"] == "demo")
    own["precision"] = values["hardware"]["precision"]
    built = {key: _built(value, key) for key, value in own.items()}
    return _checked(Experiment, built | {"groups": groups})


def _budget(given: dict[str, Any], is_demo: bool) -> dict[str, Any]:
    """A preset with the user's changes. If there are any, it loses the right to its plain name."""
    name = {"auto": "quick" if is_demo else "paper"}.get(given["name"], given["name"])
    file = resources.files("scanvar_runner.conf") / "budget" / f"{name}.yaml"
    if not file.is_file():
        return given
    preset = _plain(OmegaConf.create(file.read_text(encoding="utf-8")))
    budget = preset | {key: v for key, v in given.items() if v is not None} | {"name": name}
    return budget if budget == preset else budget | {"name": f"{name}-modified"}


def _built(value: Any, key: str) -> Any:
    """Each mapping that names a `_target_` class as an object of it; an empty one as None."""
    if not isinstance(value, dict):
        return value
    fields = {name: _built(v, f"{key}.{name}") for name, v in value.items() if name != "_target_"}
    if "_target_" in value:
        return _checked(get_class(value["_target_"]), fields, f"{key}.")
    return fields or None


def _checked(kind: Callable[..., T], values: Mapping[str, Any], prefix: str = "") -> T:
    try:
        return kind(**values)
    except ValidationError as error:
        mistake = error.errors()[0]
        key = prefix + ".".join(part for part in mistake["loc"] if isinstance(part, str))
        if mistake["type"] == "unexpected_keyword_argument":
            raise UserError(
                f"There is no option named {key}. `scanvar-run --help` lists them."
            ) from None
        cause = mistake["msg"].replace("Input", "it", 1).removeprefix("Value error, ")
        raise UserError(f"{key}={mistake['input']} cannot be used: {cause}.") from None


def _load(path: str) -> DictConfig:
    file = Path(path).expanduser()
    if not file.is_file():
        raise UserError(f"{path} does not exist. Give the path of a YAML file.")
    with file.open("rb") as stream:
        loaded = OmegaConf.load(stream)
    if not isinstance(loaded, DictConfig) or not loaded:
        raise UserError(f"{path} is empty or a list. It must hold `name: value` entries.")
    return loaded


def _plain(config: Any) -> dict[str, Any]:
    values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return values


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
