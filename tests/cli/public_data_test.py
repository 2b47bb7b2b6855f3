"""Real tables, read by Python's csv and json for comparison."""
import json
import os
import re
import unittest
from pathlib import Path

from harness import Case, parse_csv

DATA = Path(os.environ["FYDB_DATA"])
KEYS = {"harmonized-system.csv": "hscode", "navaids.csv": "id",
        "raw-polls.tsv": "pollno", "tate-artists.csv": "id",
        "item_prose.csv": "item_id,local_language_id", "xcopa-vi.jsonl": "idx",
        "subdivision-codes.csv": "SUCountry,SUCode"}


def text_of(path):
    return path.read_bytes().decode("utf-8-sig")


def time_of(path):
    return re.sub(r"T(..)(..)", r"T\1:\2:", path.stem)


def good_rows(path):
    header, *rows = parse_csv(text_of(path))
    return [header] + sorted([cell.strip() for cell in row] for row in rows
                             if len(row) == len(header))


def iso_date(cell):
    found = re.fullmatch(r"(\d\d?)/(\d\d?)/(\d{4})", cell)
    return f"{found[3]}-{found[1]:0>2}-{found[2]:0>2}" if found else cell


class Snapshots(Case):
    files = sorted((DATA / "history" / "sp500").iterdir())
    options = ["--key", "Symbol", "--sync", "--at-from-name"]

    def test_each_date_gives_its_file_before_and_after_compact(self):
        self.assertEqual(len(self.files), 189)
        self.ctl("import", "t", *self.files, *self.options, "--skip-bad-rows")
        for _ in range(2):
            for path in self.files:
                rows = parse_csv(self.export("--as-of", time_of(path)))
                self.assertEqual(rows, good_rows(path), path.name)
            self.ctl("compact")

        # Only the rows that differ from the file before are stored again.
        changes, before = 0, {}
        for path in self.files:
            header, *rows = good_rows(path)
            now = {row[0]: dict(zip(header, row)) for row in rows}
            changes += len(before.keys() ^ now.keys()) + sum(
                any(before[key].get(name, "") != cell
                    for name, cell in now[key].items())
                for key in before.keys() & now.keys())
            before = now
        log, stats = self.rows("log"), self.stats()
        self.assertEqual(changes, sum(
            row["added"] + row["changed"] + row["removed"] for row in log))
        self.assertLess(stats["current_versions"] + stats["history_versions"],
                        changes + 4 * len(log))

    def test_the_seven_ragged_files_are_refused(self):
        self.refused(["import", "t", *self.files, *self.options],
                     "refused 7 of the 189", "201758Z.csv: line 135: 4 fields")
        self.assertEqual(parse_csv(self.export()), good_rows(self.files[-1]))


class Tables(Case):
    def assert_round_trips(self, key):
        rows = self.rows("export", "t")
        for form in ["csv", "tsv", "json", "jsonl"]:
            self.ctl("import", form, *key,
                     stdin=self.export("--format", form).encode())
            self.assertTrue(self.rows("export", form) == rows, form)

    def test_every_table_keeps_each_value(self):
        paths = [path for path in (DATA / "tables").iterdir()
                 if path.suffix != ".txt"]
        self.assertEqual({path.name for path in paths}, KEYS.keys())
        for path in paths:
            with self.subTest(path.name):
                self.new_database()
                key = ["--key", KEYS[path.name]]
                if path.name == "subdivision-codes.csv":
                    self.refused(["import", "t", path, *key],
                                 "is also that of line")
                    key = []
                self.ctl("import", "t", path, *key, "--keep-spaces")
                self.assert_round_trips(key)
                if path.suffix == ".jsonl":
                    self.assertEqual(self.rows("export", "t"), list(
                        map(json.loads, text_of(path).splitlines())))
                    continue
                tabs = path.suffix == ".tsv"
                header, *rows = parse_csv(text_of(path), "\t" if tabs else ",")
                if tabs:
                    rows = [list(map(iso_date, row)) for row in rows]
                exported = parse_csv(self.export())
                self.assertEqual(exported[0], header)
                self.assertEqual(len(exported) - 1, len(rows))
                for got, expected in zip(sorted(exported[1:]), sorted(rows)):
                    self.assertEqual(got, expected)

    def test_the_csv_specification(self):
        paths = list((DATA / "csv-spec").glob("*.csv"))
        self.assertEqual(len(paths), 11)
        for path in paths:
            expected = json.loads(text_of(path.with_suffix(".json")))
            for source in [path, path.with_suffix(".json")]:
                self.new_database()
                self.ctl("import", "t", source)
                header, *rows = parse_csv(self.export())
                self.assertCountEqual([dict(zip(header, row)) for row in rows],
                                      expected, source.name)


if __name__ == "__main__":
    unittest.main()
