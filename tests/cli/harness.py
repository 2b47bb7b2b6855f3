"""Runs the real fydbctl on a database in a scratch folder."""
import csv
import io
import json
import os
import pty
import subprocess
import tempfile
import unittest
from pathlib import Path

FYDBCTL = os.path.abspath(os.environ["FYDBCTL"])
ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = {**os.environ, "FYDB_AUTHOR": "tester", "TERM": "xterm"}
ENVIRONMENT.pop("NO_COLOR", None)


def parse_csv(text, delimiter=","):
    stream = io.StringIO(text, newline="")
    return list(csv.reader(stream, delimiter=delimiter))


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="fydb-test-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.databases = 0
        self.new_database()

    def new_database(self):
        self.databases += 1
        self.db = self.folder / f"db{self.databases}"

    def command(self, name, *words):
        return [FYDBCTL, name, str(self.db), *map(str, words)]

    def ctl(self, *words, status=0, stdin=b"", environment=None):
        """Returns standard output, and keeps standard error in self.said."""
        done = subprocess.run(
            self.command(*words), input=stdin, capture_output=True,
            cwd=self.folder, env={**ENVIRONMENT, **(environment or {})})
        self.said = done.stderr.decode()
        self.assertEqual(done.returncode, status, (words, self.said))
        self.assertNotIn("Sanitizer", self.said)
        return done.stdout.decode(errors="surrogateescape")

    def refused(self, words, *parts):
        self.ctl(*words, status=1)
        for part in parts:
            self.assertIn(part, self.said)

    def on_terminal(self, *words):
        """Returns all that a terminal would be sent."""
        ours, theirs = pty.openpty()
        process = subprocess.Popen(self.command(*words), stdout=theirs,
                                   stderr=theirs, env=ENVIRONMENT)
        os.close(theirs)
        shown = b""
        try:
            while piece := os.read(ours, 65536):
                shown += piece
        except OSError:
            pass  # how a terminal says that the program has ended
        os.close(ours)
        process.wait()
        return shown.decode()

    def file(self, content, name="in.csv"):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str)
                         else content)
        return path

    def load(self, content, *options, name="in.csv", dataset="t"):
        self.ctl("import", dataset, self.file(content, name), *options)

    def export(self, *options):
        return self.ctl("export", "t", *options)

    def rows(self, *words, status=0):
        text = self.ctl(*words, "--format", "jsonl", status=status)
        return [json.loads(line, parse_float=str)
                for line in text.split("\n") if line]

    def types(self):
        return [column["type"] for column in self.rows("describe", "t")]

    def last_commit(self):
        return self.rows("log")[0]["time"]

    def stats(self):
        return {row["name"]: row["value"] for row in self.rows("stats")}

    def on_disk(self, text):
        return any(text.encode() in path.read_bytes()
                   for path in self.db.iterdir())
