"""History, diff, revert, restore, erase, retention, dump and load."""
import unittest

from harness import Case


def day(number):
    return f"2020-01-{number:02}"


class Days(Case):
    """Each commit is made on the next day of January 2020."""

    today = 0

    def commit(self, *words):
        self.today += 1
        self.ctl(*words, "--at", day(self.today))

    def sync(self, content, *options):
        self.commit("import", "t", self.file(content), "--sync", *options)

    def conflicts(self, number):
        before = self.ctl("dump")
        found = self.rows("revert", day(number), status=1)
        self.assertEqual(self.ctl("dump"), before)
        return [(row["key"], row["column"]) for row in found]


class Reading(Days):
    def test_the_past_keeps_its_columns(self):
        self.sync("k,a,b\n1,x,y\n")
        self.commit("alter", "t", "--add=c=integer", "--default=7", "--drop=a",
                    "--rename", "b=bee")
        self.assertIn("0 added, 0 changed", self.said)
        self.assertEqual(self.export(), "k,bee,c\n1,y,7\n")
        self.assertEqual(self.export("--as-of", day(1)), "k,a,b\n1,x,y\n")
        self.commit("alter", "t", "--add", "a=text")
        self.load("k\n2\n")
        self.assertEqual(self.export(), "k,bee,c,a\n1,y,7,\n2,,7,\n")
        self.refused(["alter", "t", "--drop", "k"], "part of the key")
        self.refused(["alter", "t", "--type", "bee=date"], "cannot change")

    def test_history_has_each_version_and_what_changed(self):
        for value in ["", "5", ""]:
            self.sync(f"k,v,w\n1,{value},same\n", "--note", f"v is {value}")
        self.sync("k,v,w\n2,,\n", "--note", "gone")
        self.assertEqual(
            [(row["time"][:10], row["change"], row["changed_columns"],
              row["v"], row["author"], row["note"])
             for row in self.rows("history", "t", 1)],
            [(day(4), "removed", None, None, "tester", "gone"),
             (day(3), "changed", "v", None, "tester", "v is "),
             (day(2), "changed", "v", 5, "tester", "v is 5"),
             (day(1), "added", None, None, "tester", "v is ")])
        self.refused(["history", "t", 3], "no row")
        self.refused(["history", "t", 1, 2], "has 1 column")

    def test_diff_in_both_directions_and_across_columns(self):
        self.sync("k,v\n1,a\n2,b\n3,c\n")
        self.sync("k,v\n1,a\n2,B\n3,C\n4,d\n")
        self.sync("k,v\n2,B\n3,c\n4,d\n")
        self.assertEqual(self.ctl("diff", "t", "--from", day(1)),
                         "change,k,v,old_v\nremoved,1,a,\nchanged,2,B,b\n"
                         "added,4,d,\n")
        self.assertEqual(self.ctl("diff", "t", "--from=now", "--to", day(1)),
                         "change,k,v,old_v\nadded,1,a,\nchanged,2,b,B\n"
                         "removed,4,d,\n")
        self.assertEqual(self.ctl("diff", "t", "--from", day(1), "--summary"),
                         "change,column,rows\nadded,,1\nremoved,,1\n"
                         "changed,,1\nchanged,v,1\n")
        self.sync("k,change\n2,\n")
        self.assertEqual(
            self.ctl("diff", "t", "--from", day(3)).split("\n")[:2],
            ["change,k,change_,v,old_change,old_v", "changed,2,,,,B"])

    def test_a_row_is_found_in_the_past_by_a_later_key(self):
        self.sync("id,code\n1,x\n2,y\n")
        self.commit("drop", "t")
        self.refused(["export", "t"], "dropped")
        self.assertEqual(self.rows("list"), [])
        self.sync("code,id\ny,2\nz,3\n")
        self.assertEqual(self.export("--as-of", day(1), "--where", "code=y"),
                         "id,code\n2,y\n")
        self.assertEqual(
            [(row["change"], row["code"])
             for row in self.rows("diff", "t", "--from", day(1))],
            [("removed", "x"), ("added", "z")])
        self.assertEqual(self.rows("list"), [
            {"dataset": "t", "rows": 2, "columns": 2, "key": "code"}])

    def test_unique_indexes(self):
        self.sync("k,a,b\n1,x,1\n2,x,2\n3,,1\n4,,1\n")
        self.refused(["index", "t", "a", "--unique"], '"x"', "unique index a")
        self.commit("index", "t", "ab", "--on", "a,b", "--unique", "--hash")
        self.assertEqual(self.ctl("index", "t"),
                         'index,on,kind,unique\nab,"a,b",hash,true\n')
        self.refused(["import", "t", self.file("k,a,b\n5,x,2\n")], "line 2")
        self.refused(["import", "t", self.file("k\n5\n"), "--sync"], "ab")
        self.load("k,b\n1,2\n2,1\n")
        self.assertEqual(self.export("--where=a=x", "--where=b=1"),
                         "k,a,b\n2,x,1\n")
        self.assertEqual(self.export("--where=a=x", "--where=b=1", "--as-of",
                                     day(2)), "k,a,b\n1,x,1\n")
        self.ctl("index", "t", "ab", "--delete")
        self.load("k,a,b\n5,x,2\n")


class Undoing(Days):
    def test_revert_keeps_later_work(self):
        self.sync("k,a,b\n1,x,x\n2,x,x\n3,x,x\n")
        self.sync("k,a,b\n1,bad,x\n2,x,x\n4,bad,bad\n")
        self.sync("k,a,b\n1,bad,good\n2,good,x\n4,bad,bad\n")
        self.ctl("revert", day(2), "--dry-run")
        self.assertIn("1 added, 1 changed, 1 removed", self.said)
        self.assertEqual(len(self.rows("log")), 3)
        self.ctl("revert", day(2))
        self.assertEqual(self.export(), "k,a,b\n1,x,good\n2,good,x\n3,x,x\n")
        self.ctl("revert", day(2))
        self.assertIn("nothing changed", self.said)
        self.ctl("revert", self.last_commit())
        self.assertEqual(self.export(), self.export("--as-of", day(3)))
        self.refused(["revert", day(9)], "no commit was made")

    def test_revert_lists_conflicts_and_writes_nothing(self):
        self.sync("k,a\n1,x\n2,x\n3,x\n5,x\n")
        self.sync("k,a\n1,bad\n2,bad\n4,bad\n5,bad\n")
        self.sync("k,a\n1,again\n3,other\n4,edited\n5,bad\n")
        self.assertEqual(self.conflicts(2),
                         [("1", "a"), ("2", None), ("3", "a"), ("4", "a")])

    def test_revert_of_columns(self):
        self.sync("k,a,b\n1,p,q\n2,r,s\n")
        self.sync("k,b,c\n1,q,new\n2,s,new\n")
        self.sync("k,b,c\n1,later,new\n2,s,new\n")
        self.commit("revert", day(2))
        self.assertEqual(self.export(), "k,a,b\n1,p,later\n2,r,s\n")
        self.commit("alter", "t", "--add", "d=text")
        self.load("k,d\n2,work\n")
        self.assertEqual(self.conflicts(5), [("2", "d")])

    def test_revert_of_creating_dropping_and_plain_keys(self):
        self.sync("k\n1\n")
        self.commit("revert", day(1))
        self.refused(["export", "t"], "dropped")
        self.commit("revert", day(2))
        self.assertEqual(self.export(), "k\n1\n")
        for value in "abc":
            self.commit("put", "i", "k", value)
        self.assertEqual(self.conflicts(5), [("k", None)])
        self.ctl("revert", day(6))
        self.assertEqual(self.ctl("get", "i", "k"), "b\n")

    def test_a_dropped_dataset_is_restored_and_its_ids_go_on(self):
        self.sync("a\nx\nx\ny\n")
        self.sync("a\nx\nx\n")
        self.commit("drop", "t")
        self.commit("restore", "t", "--as-of", day(2))
        self.ctl("retain", "--keep", "0s", "--yes")
        self.ctl("compact")
        self.load("a\nz\n")
        self.assertEqual(self.export("--row-ids"),
                         "a,_row_id\nx,1\nx,2\nz,4\n")

    def test_retention_says_what_goes_and_keeps_tags(self):
        for value in "abc":
            self.sync(f"k,v\n1,{value}\n")
        self.ctl("tag", "first", day(1))
        self.refused(["tag", "2020-01-01"], "read as a time")
        self.refused(["retain", "--keep", "90d"], "3 commits", "--yes")
        self.assertEqual(self.export("--as-of", day(2)), "k,v\n1,b\n")
        self.ctl("retain", "--keep", "90d", "--yes")
        self.ctl("compact")
        self.refused(["export", "t", "--as-of", day(2)], "oldest")
        self.assertEqual(self.ctl("diff", "t", "--from", "first"),
                         "change,k,v,old_v\nchanged,1,c,a\n")
        self.ctl("retain", "--keep", "forever")
        self.ctl("tag", "first", "--delete")
        self.assertEqual(self.rows("tag"), [])

    def test_history_goes_back_to_the_oldest_readable_version(self):
        self.sync("k,v\n1,a\n")
        self.sync("k,v\n1,b\n")
        self.commit("put", "i", "k", "b")
        self.load("k,v\n1,c\n")
        self.ctl("put", "i", "k", "c")
        self.ctl("retain", "--keep", "90d", "--yes")
        for _ in range(2):
            for name, key, column in [("t", 1, "v"), ("i", "k", "value")]:
                self.assertEqual([(row[column], row["author"])
                                  for row in self.rows("history", name, key)],
                                 [("c", "tester"), ("b", None)])
            self.ctl("compact")


class Erasing(Days):
    def assert_erased(self, *words):
        self.assertTrue(self.on_disk("secret"))
        self.refused(["erase", "t", *words], "would erase", "--yes")
        self.assertIn("secret", self.ctl("dump"))
        self.ctl("erase", "t", *words, "--yes", "--note", "on request")
        self.assertFalse(self.on_disk("secret"))
        self.assertNotIn("secret", self.ctl("dump"))
        # The past is compressed, so look into each index as well.
        times = [day(i) for i in range(1, self.today + 1)]
        if self.stats()["released_before"]:
            times = [row["tag"] for row in self.rows("tag")]
        for time in times:
            for index in self.secondaries:
                self.assertNotIn(
                    "secret", self.ctl("scan", index, "--as-of", time))
                self.assertNotIn(
                    b"secret".hex(), self.ctl("scan", index, "--as-of", time))
        entry = self.rows("log")[0]
        self.assertEqual((entry["event"], entry["note"], entry["removed"]),
                         ("erasure", "on request", 1))
        self.refused(["revert", entry["time"]], "cannot be undone")

    secondaries = []

    def test_a_deleted_row_leaves_no_version_entry_or_byte(self):
        self.sync("k,v\n1,secret-a\n2,kept\n")
        self.commit("index", "t", "v", "--unique")
        self.sync("k,v\n1,secret-b\n2,kept\n")
        self.commit("index", "t", "v", "--delete")
        self.commit("index", "t", "v")
        self.sync("k,v\n1,secret-c\n2,kept\nx,widens the key\n")
        self.sync("k,v\n2,kept\n")
        self.secondaries = ["fydb.1.2.1", "fydb.1.4.1", "fydb.1.5.1"]
        self.assert_erased(1)
        self.assertEqual(self.export("--as-of", day(2), "--where", "v>=a"),
                         "k,v\n2,kept\n")
        self.refused(["history", "t", 1], "no row")

    def test_tags_and_released_versions_lose_it_too(self):
        self.sync("k,v\n0,kept\n")
        self.commit("index", "t", "v")
        for value in "abc":
            self.sync(f"k,v\n0,kept\n1,secret-{value}\n")
        self.sync("k,v\n0,kept\n")
        self.ctl("tag", "old", day(3))
        self.ctl("retain", "--keep", "0s", "--yes")
        self.secondaries = ["fydb.1.2.1"]
        self.assert_erased(1)
        self.assertEqual(self.export("--as-of", "old"), "k,v\n0,kept\n")

    def test_the_preview_says_when_the_key_is_a_row_id(self):
        self.sync("k,v\n2,a\n2,b\n")
        self.refused(["erase", "t", 2], "--row-ids", "--yes")

    def test_an_earlier_dataset_with_another_key_loses_it_too(self):
        self.sync("id,code\n1,secret\n2,kept\n")
        self.commit("drop", "t")
        self.sync("code,id\nsecret,1\n")
        self.assert_erased("secret")
        self.assertEqual(self.export("--as-of", day(1)), "id,code\n2,kept\n")


class Dumps(Days):
    def make_history(self):
        self.sync('k,v,d\n1,"tab\t\\N\n",1.50\n2,,2\n3,"",3\n', "--note=a\nb")
        self.commit("put", "i", "k\\", "v")
        self.commit("index", "t", "v", "--hash")
        self.sync("k,v,d\n1,x,1.50\n3,y,3\n4,,\n")
        self.commit("import", "u", self.file("a\nx\nx\n"), "--author=other")
        self.commit("alter", "t", "--add=e=bytes", "--default=\\xff")
        self.commit("import", "t", self.file("k\nwide\n"))
        self.commit("drop", "u")
        self.commit("delete", "i", "k\\")
        self.commit("erase", "t", 4, "--yes")
        self.ctl("tag", "early", day(2))

    def state(self, times):
        return [self.rows("tag")] + [
            self.rows(*words, "--as-of", time) for time in times
            for words in [["list"], ["describe", "t"], ["export", "t"],
                          ["scan", "i"]]]

    def reload(self):
        dump = self.ctl("dump")
        self.new_database()
        self.ctl("load", stdin=dump.encode())
        return dump

    def test_every_version_time_note_and_tag_comes_back(self):
        self.make_history()

        def everything():
            return (self.state([day(i) for i in range(2, 11)]),
                    self.ctl("log"), self.ctl("history", "t", 1))
        before = everything()
        dump = self.reload()
        self.assertEqual(everything(), before)
        self.assertEqual(self.ctl("dump"), dump)
        self.load("a\ny\ny\n", dataset="u")
        self.assertEqual(self.ctl("export", "u", "--row-ids"),
                         "a,_row_id\ny,3\ny,4\n")

    def test_what_retention_left_comes_back(self):
        self.make_history()
        self.load("k,v\n1,recent\n")
        self.ctl("retain", "--keep", "1d", "--yes")
        before = self.state(["early", "1 hour ago", "now"])
        self.reload()
        self.assertEqual(self.state(["early", "1 hour ago", "now"]), before)
        self.assertEqual(self.stats()["retention"], "86400s")
        self.refused(["export", "t", "--as-of", day(4)], "oldest")

    def test_a_dump_survives_other_line_ends(self):
        self.sync('k,v\n1,"a\r"\n')
        dump = self.ctl("dump")
        self.new_database()
        self.ctl("load", self.file(dump.replace("\n", "\r\n \r\n")))
        self.assertEqual(self.ctl("dump"), dump)

    def test_load_refuses_a_cut_dump_and_a_used_database(self):
        self.sync("k\n1\n")
        dump = self.ctl("dump")
        self.refused(["load", self.file(dump)], "empty database")
        self.new_database()
        self.refused(["load", self.file(dump[:-6])], "cut short")
        self.refused(["load", self.file(dump.replace("row\t1", "row\tx"))],
                     "line 6")
        self.assertEqual(self.rows("log"), [])


if __name__ == "__main__":
    unittest.main()
