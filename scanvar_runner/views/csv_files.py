"""The tables of a study folder as CSV files."""

from pathlib import Path

from scanvar_runner.engine.folder import StudyFolder
from scanvar_runner.errors import ForeignFile
from scanvar_runner.files import starts_alike
from scanvar_runner.views.ledger import Ledger
from scanvar_runner.views.snapshot import Snapshot, Tasks


def refresh_tables(folder: StudyFolder, tasks: Tasks) -> Snapshot:
    """Under a lock, so that of several jobs the last to write has seen everything."""

    def write() -> Snapshot:
        snapshot, ledger = Snapshot(folder, tasks), Ledger(folder, "tables")
        if ledger.is_current(snapshot.state):
            return snapshot
        files, foreign = {}, list[Path]()
        always = {t.name for r in snapshot.results for t in r.task.tables if t.is_always_written}
        for table in snapshot.tables.values():
            path = folder.root / (name := f"{table.name}.csv")
            is_due = not table.is_empty or table.name in always
            if not (_has_our_header(path, table.header) or ledger.is_untouched(name)):
                foreign += [path] if is_due else []
            elif is_due or path.exists():
                files[name] = table.csv().encode()
        ledger.write(files, None if foreign else snapshot.state, prunes=False)
        if foreign:
            raise ForeignFile(foreign[0])
        return snapshot

    return folder.exclusively("tables", write)


def _has_our_header(path: Path, header: list[str]) -> bool:
    """As some release gave it: columns are only ever added after `data`. An absent file has."""
    fewest = header.index("data") + 1 if "data" in header else len(header)
    headers = (",".join(header[:length]) for length in range(fewest, len(header) + 1))
    return any(starts_alike(path, f"{own}{end}".encode()) for own in headers for end in "\r\n")
