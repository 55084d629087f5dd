"""Keeps `report.html` and `report/` in step with the study folder, at no cost if they are."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scanvar_runner.errors import ForeignFile, UserError
from scanvar_runner.files import read_json, stamps, starts_alike, write_json, write_whole
from scanvar_runner.publish.results import Results, folder_state, gather
from scanvar_runner.study.folder import StudyFolder
from scanvar_runner.study.keys import digest

_OPENING_BYTES = 200  # the same in every report, and in no other page


class ReportError(UserError):
    pass


@dataclass(frozen=True)
class Report:
    folder: StudyFolder

    @property
    def path(self) -> Path:
        return self.folder.root / "report.html"

    @property
    def exports(self) -> Path:
        return self.folder.root / "report"

    def refresh(self, *, again: bool = False) -> None:
        """Under a lock, so that of several jobs the last to write has seen everything."""
        try:
            faults = self.folder.exclusively("report", lambda: self._refresh(again))
        except ForeignFile as error:
            raise ReportError(str(error)) from error
        except Exception as error:  # whatever it was, the results matter more
            raise ReportError(
                f"{self.path} was not updated, so any that is there is out of date "
                f"({type(error).__name__}: {error}). All results are safe in {self.folder.root}."
            ) from error
        if faults:
            more = f" and {len(faults) - 1} more" if len(faults) > 1 else ""
            raise ReportError(f"{self.path} lacks {faults[0]}{more}. All results are safe.")

    def is_current(self, results: Sequence[Results]) -> bool:
        written = self._written()
        is_untouched = written.get("stamps") == self._stamps(written.get("files", ()))
        return is_untouched and written.get("state") == self._state(results)

    def figures(self, result: Results) -> list[Path]:
        """Only if they show the experiment as it now stands."""
        written, name = self._written(), result.record.name
        if written.get("experiments", {}).get(name) != result.state:
            return []
        paths = (self.exports / file for file in written["files"] if file.startswith(f"{name}/"))
        return [path for path in paths if path.suffix == ".svg" and path.exists()]

    @property
    def _marker(self) -> Path:
        return self.folder.root / "views" / "report" / "written.json"

    def _written(self) -> dict[str, Any]:
        return read_json(self._marker) or {}

    def _stamps(self, files: Iterable[str]) -> dict[str, list[int]]:
        names = [self.path.name, *(f"{self.exports.name}/{name}" for name in files)]
        return stamps(self.folder.root, names)

    def _state(self, results: Sequence[Results]) -> str:
        own = (Path(__file__).with_name(name) for name in ("page.jinja", "page.css"))
        return digest([folder_state(self.folder, results), [p.read_text("utf-8") for p in own]])

    def _refresh(self, again: bool) -> list[str]:
        results = gather(self.folder)
        if not again and self.is_current(results):
            return []
        from scanvar_runner.publish.report.page import make_page

        state = self._state(results)  # first, so that what arrives meanwhile is not taken as shown
        page = make_page(self.folder, results)
        if not starts_alike(self.path, page.html.encode()[:_OPENING_BYTES]):
            raise ForeignFile(self.path)
        earlier = self._written().get("files", [])
        write_json(self._marker, {"files": sorted({*earlier, *page.files})})  # in case of a kill
        for name, text in page.files.items():
            path, content = self.exports / name, text.encode()
            if not path.exists() or path.read_bytes() != content:
                write_whole(path, content)
        self._remove(set(earlier) - set(page.files))
        write_whole(self.path, page.html.encode())
        written = {
            "state": None if page.faults else state,
            "experiments": {result.record.name: result.state for result in results},
            "files": list(page.files),
            "stamps": self._stamps(page.files),
        }
        write_json(self._marker, written)
        return page.faults

    def _remove(self, names: set[str]) -> None:
        """Only files of ours: users may keep their own beside them."""
        for path in (self.exports / name for name in names if ".." not in Path(name).parts):
            if path.is_relative_to(self.exports):
                path.unlink(missing_ok=True)
                with suppress(OSError):
                    path.parent.rmdir()
