"""Random writes, on the drive and on a model of it that is too simple to be wrong in the same way."""

import random

import pytest

from tests.support.drive import entries

PATHS = ["a", "b", "a.b", "a/a", "a/b", "b/a", "a/a/a", "a/a/b"]


class Refused(Exception):
    pass


def within(path, target):
    return f"{path}/".startswith(f"{target}/")


class Model:
    def __init__(self):
        self.files, self.history, self.removals = {}, {}, []

    def upload(self, files, if_version=None):
        if any(if_version not in (None, self.version(entry["path"])) for entry in files):
            raise Refused("conflict")
        self.write({entry["path"]: entry["text"] for entry in files})

    def delete(self, path):
        self.write({}, remove=self.found(path))

    def move(self, path, to):
        leaving = self.found(path)
        arriving = {to + each.removeprefix(path): self.files[each] for each in leaving}
        if arriving.keys() & (self.files.keys() - leaving):
            raise Refused("conflict")
        self.write(arriving, remove=leaving)

    def restore(self, path):
        if len(self.history.get(path, ())) > 1 and path in self.files:
            return self.write({path: self.history[path][-2]})
        for removed in reversed(self.removals):
            if gone := [each for each in removed if within(each, path) and path not in self.files]:
                return self.write({each: self.history[each][-1] for each in gone})
        raise Refused("not_found")

    def version(self, path):
        return len(self.history[path]) if path in self.files else 0

    def found(self, target):
        if found := {path for path in self.files if within(path, target)}:
            return found
        raise Refused("not_found")

    def write(self, texts, remove=frozenset()):
        files = {path: text for path, text in self.files.items() if path not in remove} | texts
        if any(one != other and within(one, other) for one in files for other in files):
            raise Refused("conflict")
        self.files, self.removals = files, [removed - texts.keys() for removed in (*self.removals, remove)]
        for path, text in texts.items():
            self.history.setdefault(path, []).append(text)


def random_write(dice, step):
    verb = dice.choice(["upload", "upload", "move", "move", "delete", "restore", "restore"])
    path, other = dice.sample(PATHS, 2)
    if verb == "upload":
        paths = [path] if within(path, other) or within(other, path) else [path, other]
        files = entries({each: f"{each} at step {step}" for each in paths})
        return verb, {"files": files, "if_version": dice.choice([None, None, None, 0, 1])}
    if verb == "move":
        return verb, {"path": other, "to": path} if within(other, path) else {"path": path, "to": other}
    return verb, {"path": path}


@pytest.mark.parametrize("seed", [1, 2])
def test_random_writes_leave_the_drive_as_they_leave_the_model(drive, seed):
    dice, model = random.Random(seed), Model()
    for step in range(50):
        verb, input = random_write(dice, step)
        try:
            getattr(model, verb)(**input)
        except Refused as refused:
            drive.fail(verb, str(refused), **input)
        else:
            drive.do(verb, **input)
        assert drive.tree() == {path: model.version(path) for path in model.files}, (step, verb, input)

    assert {path: drive.text(path) for path in model.files} == model.files
    assert drive.used() == sum(map(len, {text for texts in model.history.values() for text in texts}))
    drive.purge()
    assert drive.used() == sum(map(len, set(model.files.values())))
