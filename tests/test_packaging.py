import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_is_complete_and_runs_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    for name in "scanvar_runner", "conf":
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "setup.py", "README.md":
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = source.glob("dist/*.whl")
    installed = tmp_path / "installed"
    zipfile.ZipFile(wheel).extractall(installed)
    for folder, home in ("scanvar_runner", "scanvar_runner"), ("conf", "scanvar_runner/conf"):
        files = [path for path in (source / folder).rglob("*") if path.is_file()]
        assert [
            p for p in files if not (installed / home / p.relative_to(source / folder)).exists()
        ] == []

    code = (
        "import scanvar_runner.cli.main as m, scanvar_runner.conf as c; print(c.__file__); m.main()"
    )
    command = [sys.executable, "-c", code, "method=hct", "demo.slides=2", "mlflow.enabled=false"]
    printed = subprocess.check_output(command, cwd=installed, text=True)
    assert printed.startswith(str(installed))
    assert (installed / "scanvar-results" / "scores.csv").exists()


def test_the_training_benchmark_loads_on_a_bare_machine():
    absent = (
        "pydantic",
        "cv2",
        "hydra",
        "omegaconf",
        "openslide",
        "mlflow",
        "numba",
        "timm",
        "pandas",
    )
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import benchmarks.training"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "scripts", check=True)
