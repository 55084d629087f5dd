"""Finds the packages, so that a new task needs no entry. `conf` lies beside them."""

from setuptools import find_packages, setup

setup(packages=[*find_packages(include=["scanvar_runner*"]), "scanvar_runner.conf"])
