"""Runs fydb-bench at a tiny size, and checks its output but not its speed."""
import json
import os
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

BENCH, CHART = map(os.path.abspath, sys.argv[1:3])


def rows_of(results):
    return {f"{group['name']}/{row['name']}": row
            for group in results["groups"] for row in group["rows"]}


class HarnessTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name)

    def start(self, flags, **how):
        return subprocess.run(
            [BENCH, "--entries", "2000", "--seconds", "0.005",
             "--json", "out.json", *flags.split()],
            cwd=self.dir, capture_output=True, text=True, **how)

    def results(self):
        self.assertEqual(os.listdir(self.dir), ["out.json"])
        return json.loads((self.dir / "out.json").read_text())

    def bench(self, flags):
        done = self.start(flags)
        self.assertEqual(done.returncode, 0, done.stderr)
        results = self.results()
        verdicts = []
        for name, row in rows_of(results).items():
            with self.subTest(row=name):
                self.check_cells(row)
                verdicts += [self.check_target(row, target)
                             for target in row["targets"]]
                self.assertIn(f"\n  {row['name']} ", done.stdout)
        self.assertIn(f"Targets: {verdicts.count('met')} met, "
                      f"{verdicts.count('missed')} missed, "
                      f"{verdicts.count('not run')} not run", done.stdout)
        self.assertEqual(done.stdout.count("MISSED"), verdicts.count("missed"))
        return results

    def check_cells(self, row):
        self.assertTrue(row["engines"])
        for engine, cell in row["engines"].items():
            if "not_run" in cell:
                self.assertTrue(cell["not_run"])
                # A file system in memory counts no writes.
                self.assertTrue(engine != "fydb" or row["name"] == "written")
                continue
            middle = max if row["name"] == "stall" else statistics.median
            self.assertAlmostEqual(cell["value"] / middle(cell["samples"]), 1)
            latencies = [cell.get(f"{name}_seconds", 0)
                         for name in ("p50", "p99", "p999", "slowest")]
            self.assertEqual(latencies, sorted(latencies))

    def check_target(self, row, target):
        values = {engine: cell["value"]
                  for engine, cell in row["engines"].items()
                  if "value" in cell}
        theirs = target.get("bound") or values.get(target["peer"])
        expected = "not run"
        if "fydb" in values and theirs:
            ratio = values["fydb"] / theirs
            if row["unit"] in ("seconds", "bytes"):
                ratio = 1 / ratio
            self.assertAlmostEqual(target["ratio"] / ratio, 1)
            expected = "met" if ratio >= target.get("factor", 1) else "missed"
        self.assertEqual(target["verdict"], expected)
        return expected

    def test_default_run_has_every_engine_in_every_row(self):
        results = self.bench("")
        for group in results["groups"]:
            for row in group["rows"]:
                self.assertLessEqual(set(group["versions"]),
                                     set(row["engines"]), row["name"])
        rows = rows_of(results)
        self.assertLessEqual(
            {"put/stall", "sync/16-threads", "load/scan", "history/get-past",
             "history-1000/get-unslowed"}, set(rows))
        for mix in "abcdef":
            row = rows[f"load/ycsb-{mix}"]
            peers = {engine: cell.get("value")
                     for engine, cell in row["engines"].items()
                     if engine != "fydb"}
            best = (max(peers, key=peers.get) if all(peers.values())
                    else "best peer")
            self.assertEqual(row["targets"][0]["peer"], best)

    def test_every_shape_gives_right_answers(self):
        groups = self.bench("--only shapes --engines fydb")["groups"]
        data = {group["name"]: group["data"] for group in groups}
        self.assertIn("url keys of 200 bytes", data["keys-url"])
        self.assertIn("values of 1048576 bytes", data["values-1m"])
        self.assertIn("threads: 4", data["threads-load"])

    def test_one_row_in_one_process_for_several_rounds(self):
        rows = rows_of(self.bench(
            "--only load/get --engines fydb --in-process --rounds 2"))
        self.assertEqual(list(rows), ["load/get"])
        self.assertEqual(list(rows["load/get"]["engines"]), ["fydb"])
        self.assertEqual(
            len(rows["load/get"]["engines"]["fydb"]["samples"]), 10)

    def test_sustained_load_overwrites_and_reads_back(self):
        self.bench("--only put --sustain 0.1 --entries 777 --threads 3")

    def test_a_failed_job_is_reported_and_leaves_no_figures(self):
        def fill_the_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))
        done = self.start("--only load/get --engines fydb",
                          preexec_fn=fill_the_disk)
        self.assertEqual(done.returncode, 1)
        self.assertIn("fydb failed in the group load", done.stderr)
        self.assertEqual(rows_of(self.results())["load/get"]["engines"],
                         {"fydb": {"not_run": "its job failed"}})

    def test_mistakes_are_named(self):
        for flags, message in [
            ("--only load/gte", "'load/gte'"),
            ("--engines fydb,lmbd", "'lmbd'"),
            ("--entries 4X", "--entries takes a number from 1"),
            ("--threads 1.5", "whole number"),
            ("--keys uuid --key-bytes 20", "uuid keys have 36"),
            ("--order backwards", "'backwards'"),
        ]:
            done = self.start(flags)
            self.assertEqual(done.returncode, 2, flags)
            self.assertIn(message, done.stderr)

    def test_chart_compares_with_the_fastest_peer(self):
        results = self.bench("--only load/get,load/scan --engines fydb")
        chart = [sys.executable, CHART, "out.json", "out.svg"]
        done = subprocess.run(chart, cwd=self.dir, capture_output=True)
        self.assertIn(b"both FyDB and a peer", done.stderr)

        get, scan = results["groups"][0]["rows"]
        get["title"] = "<get> & more"
        for row, values in ((get, (9e6, 1e6, 3e6)), (scan, (1e3, 4e3, 2e3))):
            row["engines"] = {engine: {"value": value} for engine, value
                              in zip(("fydb", "rocksdb", "lmdb"), values)}
        (self.dir / "out.json").write_text(json.dumps(results))
        subprocess.run(chart, cwd=self.dir, check=True)
        svg = ElementTree.parse(self.dir / "out.svg")
        self.assertEqual(
            [text.text for text in svg.findall("{*}text")][-6:],
            ["<get> & more", "3.0×", "9M/s; LMDB 3M/s",
             "Full scan", "0.25×", "1k/s; RocksDB 4k/s"])
        self.assertEqual([bar.get("class") for bar in svg.findall("{*}rect")],
                         [None, "faster", "slower"])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
