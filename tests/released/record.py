"""What releases have offered to users, one fact a line. Only hack/record-release writes these files."""

from pathlib import Path

FOLDER = Path(__file__).parent


def read(part):
    return set((FOLDER / f"{part}.txt").read_text().splitlines())


def write(part, facts):
    (FOLDER / f"{part}.txt").write_text("".join(f"{fact}\n" for fact in sorted(facts)))


def assert_kept(part, offered):
    released = read(part)
    assert released, f"{part}.txt is empty"
    gone = sorted(released - set(offered))
    assert not gone, "Released, but no longer offered:\n" + "\n".join(gone)
