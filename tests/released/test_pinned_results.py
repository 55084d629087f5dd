"""A stored result is reused by its key, so the same key must keep giving the same result."""

import json
import runpy
from pathlib import Path

import cv2
import numpy as np

from scanvar_runner.engine.keys import plain
from scanvar_runner.segmentation.methods import Threshold

PIN = runpy.run_path(str(Path(__file__).with_name("pin.py")))


def test_no_result_and_no_key_has_changed(tmp_path):
    pins, found = json.loads(PIN["PINS"].read_text()), PIN["results"](tmp_path)
    assert PIN["changed"](pins, found) == [], "Raise the version of what made these."
    assert found.keys() == pins.keys(), "If a version was raised on purpose, run pin.py."


def test_a_change_to_a_method_is_noticed(tmp_path, monkeypatch):
    def wider(method, frame, segment=Threshold.segment):
        return cv2.dilate(segment(method, frame).view(np.uint8), np.ones((2, 1), np.uint8)) > 0

    monkeypatch.setattr(Threshold, "segment", wider)
    monkeypatch.setitem(PIN["results"].__globals__, "COMMANDS", [f"{PIN['SLIDES']} method=hct"])
    pins = json.loads(PIN["PINS"].read_text())
    assert PIN["changed"](pins, PIN["results"](tmp_path / "same"))

    name = plain(Threshold())
    monkeypatch.setattr(Threshold, "version", 2)
    found = PIN["results"](tmp_path / "raised")
    assert PIN["changed"](pins, found) == []
    assert {key.split("/")[0] for key in found.keys() - pins} == {
        "prediction",
        "scores",
        "consistency",
    }
    assert plain(Threshold()) == name
