"""Usage, plain keys, and living beside other processes."""
import os
import re
import subprocess
import unittest
from pathlib import Path

from harness import ENVIRONMENT, FYDBCTL, ROOT, Case


def output_of(*words):
    return subprocess.run([FYDBCTL, *words], capture_output=True, text=True,
                          check=True).stdout


class Usage(Case):
    def test_wrong_usage_exits_with_2_and_makes_no_database(self):
        for words, cause in [
                (["nonsense"], "no command"),
                (["import"], "DATASET is missing"),
                (["import", "t", "--what"], "no option --what"),
                (["import", "t", "--key"], "--key takes"),
                (["import", "t", "--sync=1"], "takes no value"),
                (["import", "t", "--at", "now", "--at-from-name"], "exclude"),
                (["export", "t", "u"], "too many"),
                (["export", "t", "--format", "xml"], "table|csv"),
                (["scan", "i", "--limit", "few"], "whole number"),
                (["diff", "t"], "--from TIME is missing")]:
            self.ctl(*words, status=2)
            self.assertIn(cause, self.said)
        self.assertFalse(self.db.exists())

    def test_only_commands_that_add_data_create_a_database(self):
        for words in [["export", "t"], ["log"], ["get", "i", "k"], ["stats"],
                      ["delete", "i", "k"], ["compact"], ["tag", "x"],
                      ["drop", "t"], ["import", "t", "missing.csv"]]:
            self.ctl(*words, status=1)
            self.assertFalse(self.db.exists(), words)

    def test_the_manual_has_every_command_and_option(self):
        manual = (ROOT / "docs" / "fydbctl.md").read_text()
        commands = re.findall(r"^  (\w+) ", output_of("--help"), re.M)
        self.assertGreater(len(commands), 20)
        for command in commands:
            self.assertIn(f"`{command} DB", manual)
            for option in re.findall(r"^  (--[\w-]+)",
                                     output_of(command, "--help"), re.M):
                self.assertIn(option, manual)


class Keys(Case):
    def test_put_get_delete_scan_and_their_past(self):
        self.ctl("put", "i", "a", "1", "--at", "2020-01-01")
        self.ctl("put", "i", "b", "-2", "--at", "2020-01-02")
        self.ctl("put", "i", "a", "3", "--at", "2020-01-03", "--note", "why")
        self.ctl("delete", "i", "b")
        self.assertEqual(self.ctl("get", "i", "a"), "3\n")
        self.assertEqual(self.ctl("get", "i", "b", "--as-of", "1 day ago"),
                         "-2\n")
        self.refused(["get", "i", "b"], "no key")
        self.refused(["delete", "i", "b"], "no key")
        self.refused(["get", "i", "a", "--as-of", "2200-01-01"], "future")
        self.refused(["get", "i", "a", "--as-of", "soon"], "neither a tag")
        past = ["scan", "i", "--as-of", "2020-01-02T01:00+01:00"]
        self.assertEqual(self.ctl(*past), "key,value\na,1\nb,-2\n")
        self.assertEqual(self.ctl(*past, "b"), "key,value\nb,-2\n")
        for option in ["--prefix=a", "--limit=1"]:
            self.assertEqual(self.ctl(*past, option), "key,value\na,1\n")
        self.assertEqual(
            [(row["added"], row["changed"], row["removed"], row["note"])
             for row in self.rows("log")],
            [(0, 0, 1, None), (0, 1, 0, "why"), (1, 0, 0, None),
             (1, 0, 0, None)])

    def test_history_and_erasure_of_a_key(self):
        self.ctl("put", "i", "k", "secret", "--note", "why")
        self.ctl("put", "i", "other", "kept")
        self.ctl("delete", "i", "k")
        self.assertEqual(
            [(row["change"], row["value"], row["note"])
             for row in self.rows("history", "i", "k")],
            [("deleted", None, None), ("put", "secret", "why")])
        self.refused(["erase", "i", "k"], "would erase 1 version")
        self.assertTrue(self.on_disk("secret"))
        self.ctl("erase", "i", "k", "--yes")
        self.assertFalse(self.on_disk("secret"))
        self.assertEqual(self.rows("log")[0]["event"], "erasure")
        self.refused(["history", "i", "k"], "no such key")
        self.refused(["erase", "i", "k", "--yes"], "no such key")
        self.assertEqual(self.ctl("scan", "i"), "key,value\nother,kept\n")

    def test_any_bytes_come_back(self):
        value = b"\xef\xbb\xbf" + bytes(range(256))
        self.ctl("put", "i", "k", stdin=value)
        self.assertEqual(self.ctl("get", "i", "k", "--raw"),
                         value.decode(errors="surrogateescape"))
        self.assertEqual(self.rows("scan", "i"),
                         [{"key": "k", "value": "\\x" + value.hex()}])

    def test_the_indices_of_datasets_take_no_raw_writes(self):
        self.refused(["put", "fydb.catalog", "k", "v"], "hold the datasets")


class Files(Case):
    def test_backup_verify_and_salvage(self):
        self.load("a,b\n" + "".join(f"{i},row {i}\n" for i in range(20000)))
        self.ctl("compact")
        rows = self.export()
        self.ctl("verify")
        self.ctl("backup", "copy")
        self.ctl("salvage", "whole")

        [damaged] = [path for path in self.db.iterdir()
                     if b"row 10000" in path.read_bytes()]
        damaged.write_bytes(
            damaged.read_bytes().replace(b"row 10000", b"row 10001"))
        self.refused(["verify"], damaged.name)
        self.refused(["export", "t"], damaged.name)
        losses = self.rows("salvage", "rest", status=1)
        self.assertIn(damaged.name, losses[0]["loss"])

        for name in ["copy", "whole"]:
            self.db = self.folder / name
            self.assertTrue(self.export() == rows)
        self.db = self.folder / "rest"
        self.ctl("verify")
        left = set(self.export().split("\n"))
        self.assertTrue(left < set(rows.split("\n")) and len(left) > 15000)

    def test_a_new_dataset_does_not_inherit_salvaged_rows(self):
        self.load("a,b\n" + "".join(f"{i},row {i}\n" for i in range(20000)))
        self.ctl("compact")
        largest = max(self.db.iterdir(), key=lambda path: path.stat().st_size)
        damaged = bytearray(largest.read_bytes())
        damaged[100] ^= 1  # the catalog's page
        largest.write_bytes(damaged)
        self.rows("salvage", "rest", status=1)
        self.db = self.folder / "rest"
        self.refused(["export", "t"], "t")
        self.load("a,b\n-1,new\n")
        self.assertEqual(self.export(), "a,b\n-1,new\n")

    def test_salvage_without_a_witness_keeps_later_commits(self):
        for key in ["first", "second", "third"]:
            self.ctl("put", "notes", key, f"{key} value")
        (self.db / "manifest").unlink()
        (self.db / "lock").unlink()
        [journal] = self.db.iterdir()
        journal.write_bytes(
            journal.read_bytes().replace(b"second value", b"second velue"))
        losses = self.rows("salvage", "rest", status=1)
        self.assertEqual(len(losses), 2)
        self.assertIn("where the journal ended", losses[1]["loss"])
        self.db = self.folder / "rest"
        self.assertEqual([row["key"] for row in self.rows("scan", "notes")],
                         ["first", "third"])


class OtherProcesses(Case):
    def test_reading_works_beside_a_writer(self):
        self.load("a\n1\n")
        pipe = self.folder / "pipe"
        os.mkfifo(pipe)
        with subprocess.Popen(self.command("import", "t", pipe),
                              stderr=subprocess.DEVNULL) as writer:
            # The import opens its file once it holds the database.
            with open(pipe, "w") as stream:
                self.assertEqual(self.export(), "a\n1\n")
                for words in [["log"], ["tag"], ["dump"], ["stats"], ["list"],
                              ["history", "t", "1"], ["index", "t"]]:
                    self.ctl(*words)
                self.refused(["erase", "t", "1"], "would erase")
                self.refused(["put", "i", "k", "v"], str(writer.pid))
                stream.write("a\n2\n")
        self.assertEqual(self.export(), "a\n1\n2\n")

    def test_a_file_cut_short_while_open_is_named(self):
        self.load("a,b\n" + "".join(f"{i},{'x' * 90}\n" for i in range(40000)))
        self.ctl("compact")
        with subprocess.Popen(self.command("export", "t"), env=ENVIRONMENT,
                              stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE) as reader:
            reader.stdout.read(1)  # it now waits for room in the pipe
            maps = Path(f"/proc/{reader.pid}/maps").read_text()
            mapped = [path for path in self.db.iterdir() if str(path) in maps]
            largest = max(mapped, key=lambda path: path.stat().st_size)
            os.truncate(largest, 0)
            said = reader.communicate()[1].decode()
        self.assertEqual(reader.returncode, 1)
        self.assertIn(f"{largest} was cut short", said)

    def test_a_full_output_is_a_failure(self):
        self.load("a\n1\n")
        with open("/dev/full", "w") as full:
            done = subprocess.run(self.command("export", "t"), stdout=full,
                                  stderr=subprocess.PIPE, text=True)
        self.assertEqual(done.returncode, 1)
        self.assertIn("cannot write", done.stderr)


if __name__ == "__main__":
    unittest.main()
