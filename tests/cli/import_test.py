"""Files as people save them, their types, and their faults."""
import random
import subprocess
import unittest

from harness import Case

CLEAN = ('id,name,price,day\n'
         '1,"Tea, green",1234.50,2024-01-31\n'
         '2,Caf\u00e9,-0.25,2024-02-03\n')


def spelled(prices, days, delimiter=","):
    rows = [["id", "name", "price", "day"],
            ["1", '"Tea, green"', prices[0], days[0]],
            ["2", "Caf\u00e9", prices[1], days[1]]]
    return "".join(delimiter.join(row) + "\n" for row in rows)


PRICES = ("1234.50", "-0.25")
DAYS = ("2024-01-31", "2024-02-03")
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "byte-order mark": "\ufeff" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "semicolons": spelled(PRICES, DAYS, ";"),
    "tabs": spelled(PRICES, DAYS, "\t"),
    "spaces": spelled(PRICES, DAYS, " , "),
    "sep line": "sep=;\n" + spelled(PRICES, DAYS, ";"),
    "title": "Price list,,,\n,,,\n" + CLEAN,
    "title with a comma": "Prices, all shops\n\n" + CLEAN,
    "comments": "# Exported: today\n# By: the till\n" + CLEAN,
    "last column empty": CLEAN.replace("\n", ",\n"),
    "rows end with a comma": CLEAN.replace("1\n", "1,\n").replace(
        "3\n", "3,\n"),
    "thousands": spelled(('"1,234.50"', "-.25"), DAYS),
    "decimal commas": spelled(("1.234,50", "-0,25"), DAYS, ";"),
    "spaced thousands": spelled(("1 234,50", "-0,25"), DAYS, ";"),
    "exponents": spelled(("1.23450E+03", "-2.5e-1"), DAYS),
    "accounts": spelled(("+1234.50", "(0.25)"), DAYS),
    "minus sign": spelled(("1\u202f234.50", "\u22120.25"), DAYS),
    "day first": spelled(PRICES, ("31/01/2024", "03/02/2024")),
    "month first": spelled(PRICES, ("1/31/2024", "2/3/2024")),
    "dots": spelled(PRICES, ("31.01.2024", "3.2.2024")),
    "year first": spelled(PRICES, ("2024/01/31", "2024/2/3")),
    "month names": spelled(PRICES, ("31-Jan-2024", '"February 3, 2024"')),
    "json": '[{"id":1,"name":"Tea, green","price":1234.50,"day":"2024-01-31"},'
            '\n{"day":"2024-02-03","id":2,"name":"Caf\\u00e9","price":-0.25}]',
}
SAVED["json lines"] = SAVED["json"][1:-1].replace("},", "}")


class Spellings(Case):
    def test_saved_files_give_what_a_clean_one_does(self):
        for name, content in SAVED.items():
            with self.subTest(name):
                self.new_database()
                self.ctl("import", "t", stdin=content.encode())
                self.assertEqual(self.export(), CLEAN)
                self.assertEqual(self.types(),
                                 ["integer", "text", "decimal", "date"])

    def test_trimmed_spaces_are_counted(self):
        self.load('a,b,c\n1, x," y "\n')
        self.assertIn("around 1 value; --keep-spaces", self.said)
        self.assertEqual(self.export(), 'a,b,c\n1,x," y "\n')

    def test_header_case_and_column_order_change_nothing(self):
        self.load("id,Caf\u00e9\n1,x\n")
        self.load("CAFE\u0301 ,ID\nx,1\n", "--sync")
        self.assertIn("nothing changed", self.said)
        self.assertEqual(len(self.rows("log")), 1)

    def test_other_encodings_need_their_flag(self):
        for encoding, line in [("windows-1252", 3), ("utf-16", 1)]:
            self.new_database()
            path = self.file(CLEAN.encode(encoding))
            self.refused(["import", "t", path], f"line {line}", "--encoding")
            self.ctl("import", "t", path, "--encoding", encoding)
            self.assertEqual(self.export(), CLEAN)
        self.refused(["import", "t", self.file(CLEAN), "--encoding", "ascii"],
                     "line 3", "--encoding")

    def test_an_ambiguous_value_names_the_flag_that_settles_it(self):
        for content, flag, answers in [
                ("a,b\n1,03/04/2024\n", "--date-order",
                 {"dmy": "2024-04-03", "mdy": "2024-03-04"}),
                ('a,b\n1,"1,234"\n', "--decimal",
                 {"point": "1234", "comma": "1.234"}),
                ("a;b\n1;1.234\n", "--decimal",
                 {"point": "1.234", "comma": "1234"}),
                ('a,b\n1,"1,2"\n', "--decimal", {"comma": "1.2"})]:
            for choice, value in answers.items():
                self.new_database()
                self.refused(["import", "t", self.file(content)], "line 2",
                             flag)
                self.load(content, flag, choice)
                self.assertEqual(self.export(), f"a,b\n1,{value}\n")

    def test_another_column_can_settle_it(self):
        self.load("a;b;c;d;e\n1;03/04/2024;12/31/2024;1.234;0,5\n")
        self.assertEqual(self.export(),
                         "a,b,c,d,e\n1,2024-03-04,2024-12-31,1234,0.5\n")

    def test_a_row_of_totals_is_a_question(self):
        content = "item,n\nx,1\ny,2\nTotal,3\n"
        self.refused(["import", "t", self.file(content)], "line 4", "--totals")
        self.load(content, "--totals", "skip")
        self.assertEqual(self.export(), "item,n\nx,1\ny,2\n")
        self.load(content, "--totals", "keep")
        self.assertIn("Total,3", self.export())

    def test_a_row_of_units_is_a_question(self):
        content = "item,mass\n,kg\nx,1\ny,2\n"
        self.refused(["import", "t", self.file(content)], "line 2", "--units")
        self.load(content, "--units", "skip")
        self.assertIn("item text, mass integer", self.said)
        self.assertEqual(self.export(), "item,mass\nx,1\ny,2\n")
        self.load(content, "--units", "keep", dataset="u")
        self.assertEqual(self.ctl("export", "u"), content)

    def test_two_possible_delimiters_are_a_question(self):
        content = "name;amount, EUR\na;1,5\nb;2,5\n"
        self.refused(["import", "t", self.file(content)], "--delimiter")
        self.load(content, "--delimiter", ";")
        self.assertEqual(self.export(), 'name,"amount, EUR"\na,1.5\nb,2.5\n')

    def test_a_title_as_wide_as_the_rows_is_a_question(self):
        for title in ["Prices, all shops\n\n", "# Prices, all shops\n"]:
            self.new_database()
            content = title + "id,name\n1,a\n2,b\n"
            lines = title.count("\n")
            self.refused(["import", "t", self.file(content)],
                         f"--skip-lines {lines} if")
            self.load(content, "--skip-lines", lines)
            self.assertEqual(self.export(), "id,name\n1,a\n2,b\n")

    def test_a_list_inside_one_json_object_is_a_question(self):
        content = '{"count":2,"data":[{"a":1},{"a":2}]}\n'
        self.refused(["import", "t", self.file(content, "in.json")], '"data"',
                     "--input-format jsonl")
        self.load(content, "--input-format", "jsonl")
        self.assertEqual(self.export("--format", "jsonl"), content)

    def test_spaces_around_json_keys_change_nothing(self):
        self.load('[{" k ":1,"v":{" a ":2}}]', name="in.json")
        self.assertEqual(self.rows("export", "t"), [{"k": 1, "v": {" a ": 2}}])

    def test_the_summary_names_each_respelled_column(self):
        for value, respelled in [
                ("TRUE", True), ("true", False), ("2024-06-01T12:00", True),
                ("2024-06-01 12:00:00", True), ("2024-06-01T12:00:00Z", False),
                ("2024-06-01T12:00:00+02:00", True), ("12:00:00.5", False)]:
            self.new_database()
            self.load(f"k,v\n1,{value}\n")
            self.assertEqual("read the column v" in self.said, respelled)
            self.assertEqual(f"{value}\n" not in self.export(), respelled)

    def test_a_header_may_have_numbers(self):
        self.load("Sales\n\nshop,2020,2021\nx,1,2\ny,3,4\n")
        self.assertEqual(self.export(), "shop,2020,2021\nx,1,2\ny,3,4\n")
        self.load("1,2\n1,2\n", "--skip-lines", "0", dataset="u")
        self.assertEqual(self.ctl("export", "u"), "1,2\n1,2\n")

    def test_dialect_flags(self):
        self.load('a|b\nx|y\nk|v\n1| "q" r\n', "--skip-lines=2",
                  "--delimiter=|", "--no-quotes", "--keep-spaces")
        self.assertEqual(self.rows("export", "t"), [{"k": 1, "v": ' "q" r'}])

    def test_one_instant_from_two_time_zones_is_no_change(self):
        self.load("a,t\n1,2024-06-01T12:00:00Z\n")
        self.ctl("import", "t", self.file("a,t\n1,2024-06-01 17:30+05:30\n"),
                 environment={"TZ": "Asia/Kolkata"})
        self.assertIn("nothing changed", self.said)


class Types(Case):
    def test_inference_loses_nothing(self):
        columns = [
            ("text", "007", "8"), ("text", "NA", "DE"), ("text", "+44", "+1"),
            ("text", "12E3", "5"), ("text", "(1)", "2"), ("text", "NaN", "1"),
            ("text", "192.168.100.200", "10.100.100.100"),
            ("text", "12:30", "01:15"), ("text", "1/2/24", "3/4/24"),
            ("text", "2023-02-29", "2024-02-29"), ("text", "9" * 39, "1"),
            ("text", "555 123 456", "1"), ("text", "6.1.7601", "6.3.9600"),
            ("text", '""', "1"), ("null", "", ""),
            ("integer", "-9223372036854775808", "9223372036854775807"),
            ("unsigned", "18446744073709551615", "0"),
            ("decimal", "9" * 38, "-1"), ("decimal", "1.50", "2"),
            ("decimal", "0." + "0" * 37 + "1", "0.0"),
            ("boolean", "true", "false"), ("date", "0001-01-01", "9999-12-31"),
            ("time", "00:00:00", "23:59:59.999999999"),
            ("timestamp", "2024-01-31", "1969-12-31T23:59:59.50Z")]
        types, *rows = zip(("integer", "1", "2"), *columns)
        content = "".join(",".join(row) + "\n" for row in
                          [[f"c{i}" for i in range(len(types))], *rows])
        self.load(content)
        self.assertEqual(self.export(), content)
        self.assertEqual(self.types(), list(types))

    def test_the_whole_file_decides(self):
        start = "".join(f"{i},{i},,01/02/2024\n" for i in range(90000))
        self.load(f"k,a,b,c\n{start}x,007,1.5,01/13/2024\n")
        self.assertEqual(self.types(), ["text", "text", "decimal", "date"])
        self.assertEqual(self.export("--where", "k=5"),
                         "k,a,b,c\n5,5,,2024-01-02\n")
        self.load(f"k,a,b,c\n{start}90000,007,1.5,\n", "--type", "c=text",
                  dataset="u")
        self.assertEqual(self.ctl("export", "u", "--where", "a=007"),
                         "k,a,b,c\n90000,007,1.5,\n")

    def test_keys_that_look_like_decimals_stay_apart(self):
        self.load("section,b\n1.1,x\n1.10,y\n", "--key", "section")
        self.assertEqual(self.export(), "section,b\n1.1,x\n1.10,y\n")

    def test_later_keys_that_look_like_decimals_stay_apart(self):
        for key in ["1", "1.1", "1.10"]:
            self.load(f"k,v\n{key},x\n")
        self.assertEqual(self.export(), "k,v\n1,x\n1.1,x\n1.10,x\n")

    def test_a_stray_key_does_not_make_other_rows_double(self):
        for key in ["2024-01-31 10:00", "31/01/2024", "9:30 PM", "TRUE"]:
            self.new_database()
            self.load(f"k,v\n{key},a\n")
            content = f"k,v\n{key},b\nunknown,c\n"
            self.refused(["import", "t", self.file(content)], "line 3",
                         "--type 'k=text'")
            self.load(content, "--skip-bad-rows")
            self.assertEqual([row["v"] for row in self.rows("export", "t")],
                             ["b"])

    def test_keys_that_are_whole_numbers_match_with_any_point(self):
        self.load("k,v\n10.0,x\n9.0,y\n")
        self.load("k,v\n9,z\n")
        self.assertEqual(self.export(), "k,v\n9,z\n10.0,x\n")

    def test_a_declared_type_is_kept_and_enforced(self):
        self.load("a,b,c,d\n007,1e300,\\x00ff,12:30\n", "--type=a=integer",
                  "--type=b=double", "--type=c=bytes", "--type=d=time")
        self.assertEqual(self.export(),
                         "a,b,c,d\n7,1e+300,\\x00ff,12:30:00\n")
        self.refused(["import", "t", self.file("a,b\n8,1\n9,n/a\n")],
                     "line 3", "n/a", "--type")
        self.load("a,b\n9,n/a\n", "--type=b=text")
        self.assertEqual(self.types(), ["integer", "text", "bytes", "time"])

    def test_a_later_file_widens_without_changing_the_past(self):
        self.load("k,v\n1,5\n2,6\n", "--at", "2020-01-01")
        self.load("k,v\n1,5\n2,6.5\n", "--at", "2020-01-02")
        self.assertIn("widened the column v from integer to dec", self.said)
        self.assertIn("0 added, 1 changed", self.said)
        self.load("k,v\nA,n/a\n")
        self.assertIn("1 added, 0 changed", self.said)
        self.assertEqual(self.export(), "k,v\n1,5\n2,6.5\nA,n/a\n")
        self.assertEqual(self.rows("export", "t", "--as-of", "2020-01-01"),
                         [{"k": 1, "v": 5}, {"k": 2, "v": 6}])
        self.assertEqual([row["v"] for row in self.rows("history", "t", 2)],
                         ["6.5", 6])
        self.assertEqual(
            [row["k"] for row in self.rows("diff", "t", "--from=2020-01-01")],
            ["2", "A"])

    def test_narrowing_takes_a_sync(self):
        self.load("k,v\n1,x\n")
        narrow = ["import", "t", self.file("k,v\n1,5\n"), "--type=v=integer"]
        self.refused(narrow, "--sync")
        self.ctl(*narrow, "--sync")
        self.assertEqual(self.rows("export", "t"), [{"k": 1, "v": 5}])

    def test_json_keeps_its_kinds(self):
        content = ('{"k":1,"s":"5","n":12345678901234567890.10,"e":"",'
                   '"o":{"a":[1.0,null,"\\"x\\n"],"b":{}},"z":null}\n')
        self.load(content, name="in.jsonl")
        self.assertEqual(self.export("--format", "jsonl"), content)


class Faults(Case):
    def test_a_bad_file_names_its_line_and_commits_nothing(self):
        self.load("k,v\n0,0\n")
        for content, parts in [
                ('k,v\n1,"a\nb"\n2\n', ["line 4", "1 field,"]),
                ("k,v\r1,a\r2,b,c\r", ["line 3", "3 fields"]),
                ("k,v\n1,a\n,b\n", ["line 3", "k is empty"]),
                ("k,v\n1,a\n2,b\n1,c\n", ["line 4", "key 1 ", "line 2"]),
                ('k,v\n1,"a\n2,b\n', ["line 2", "never closed"]),
                ('k,v\n1,"a"b\n', ["line 2", "--no-quotes"]),
                ("k,v,V\n1,a,b\n", ["line 1", "two columns"]),
                ("k,,v\n1,a,b\n", ["line 2", "no name"]),
                ("j,v\n1,a\n", ["no column k"]),
                ("1,a\n2,b\n", ["line 1", "not like a header"]),
                ("k,v\n1,a\nk,v\n2,b\n", ["line 3", "header again"]),
                ("k\na, b\nc, d\ne, f\n", ["line 2", "--skip-lines"]),
                ("", ["empty"]),
                ("PK\3\4", ["workbook"]),
                ("k," + "," * 20000, ["line 1", "fields"]),
                ("k,v\n" + "x" * 40000 + ",1\n", ["line 2", "longer than"]),
                ('{"k":1}\n{"k":2,}\n', ["line 2", "not JSON"]),
                ('[{"k":1},\n2]', ["line 2", "object"]),
                ('[{"k":1}', ["not JSON"]),
                ('[{"k":1},{"k":NaN}]', ["not JSON near", "NaN"]),
                ('{"k":1,"k":2}', ["line 1", "twice"]),
                ('{"k":1}\n{"k":"\\ud800"}', ["line 2", "half"]),
                ('{"k":' + "[" * 5000, ["nested"])]:
            with self.subTest(content[:30]):
                self.refused(["import", "t", self.file(content, "in")], *parts)
        self.assertEqual(len(self.rows("log")), 1)

    def test_bad_rows_can_be_skipped_and_are_counted(self):
        self.load("k,v\n1,a\n2\n,c\n1,d\n3,e\n", "--key=k", "--skip-bad-rows")
        self.assertIn("skipped 2 bad rows; first, line 3", self.said)
        self.assertIn("skipped 1 row with the key", self.said)
        self.assertEqual(self.export(), "k,v\n1,a\n3,e\n")

    def test_a_large_file_names_its_first_bad_line(self):
        rows = [f'{i},"two\r\nlines"' for i in range(200000)]
        rows[150000] = rows[190000] = "short"
        self.refused(["import", "t", self.file("\r\n".join(["k,v", *rows]))],
                     "line 300002:")

    def test_sync_with_no_rows_needs_permission(self):
        self.load("k,v\n1,a\n")
        for content, name in [("k,v\n", "in.csv"), ("[]", "in.json")]:
            path = self.file(content, name)
            self.refused(["import", "t", path, "--sync"], "--allow-empty")
        self.ctl("import", "t", path, "--sync", "--allow-empty")
        self.assertEqual(self.export(), "k,v\n")

    def test_a_commit_cannot_go_before_the_last(self):
        self.load("k\n1\n", "--at", "2020-01-01")
        self.refused(["import", "t", self.file("k\n2\n"), "--at=2019-01-01"],
                     "2020-01-01")


class Commits(Case):
    def test_without_sync_other_rows_and_columns_stay(self):
        self.load("a,b,x,y\n1,p,5,6\n1,q,7,8\n", "--key", "a, b")
        self.load("b,a,y,z\nq,1,9,new\nr,1,0,\n")
        self.assertEqual(self.export(),
                         "a,b,x,y,z\n1,p,5,6,\n1,q,7,9,new\n1,r,,0,\n")
        self.load("w,b,a\n0,q,1\n", "--sync")
        self.assertEqual(self.export(), "w,b,a\n0,q,1\n")
        self.refused(["import", "t", "in.csv", "--key=w"], "key is a,b")

    def test_rows_without_a_key_get_ids_that_a_sync_keeps(self):
        self.load("a,b\nz,1\nz,1\ny,2\n")
        self.assertIn("generated row ids", self.said)
        self.assertEqual(self.export(), "a,b\nz,1\nz,1\ny,2\n")
        self.load("a,b\nx,3\ny,2\nz,1\n", "--sync")
        self.assertIn("1 added, 0 changed, 1 removed", self.said)
        self.assertEqual(self.export("--row-ids"),
                         "a,b,_row_id\nz,1,1\ny,2,3\nx,3,4\n")

    def test_files_are_dated_and_ordered_by_their_names(self):
        names = {"x 2021-03-04T120000Z.csv": "2021-03-04T12:00:00",
                 "v2_20210301.csv": "2021-03-01T00:00:00",
                 "2021_03_05_08-30.csv": "2021-03-05T08:30:00",
                 "2021-03-06T010000+0200.csv": "2021-03-05T23:00:00"}
        paths = [self.file(f"k\n{i}\n", name) for i, name in enumerate(names)]
        bad = self.file("k\n1,2\n", "2021-03-02.csv")
        self.refused(["import", "t", *paths, bad, "--at-from-name"],
                     "refused 1 of the 5")
        self.assertEqual(
            [(row["note"], row["time"][:19]) for row in self.rows("log")],
            sorted(names.items(), key=lambda pair: pair[1], reverse=True))
        for name, cause in [("03-04-2021.csv", "no date"),
                            ("2022-01-01_2022-02-01.csv", "more than one")]:
            self.refused(["import", "t", self.file("k\n9\n", name),
                          "--at-from-name"], cause)

    def test_a_dry_run_commits_nothing(self):
        self.load("k\n1\n", "--dry-run")
        self.assertIn("1 added", self.said)
        self.assertEqual(self.rows("log"), [])

    def test_a_file_many_times_the_memory_budget_is_one_commit(self):
        keys = list(range(150000))
        line = "{0},{0:x}" + "y" * 70 + "\n"
        expected = "k,v\n" + "".join(map(line.format, keys))
        random.Random(1).shuffle(keys)
        content = ("k,v\n" + "".join(map(line.format, keys))).encode()
        self.ctl("import", "t", "--memory", "1", stdin=content)
        self.assertTrue(self.export() == expected)
        self.assertEqual([row["added"] for row in self.rows("log")], [150000])
        self.ctl("import", "u", self.file(content), "--memory", "1", status=1,
                 environment={"TMPDIR": str(self.folder / "missing")})
        self.assertIn("TMPDIR", self.said)

    def test_only_a_terminal_gets_a_progress_bar(self):
        path = self.file("k\n" + "".join(f"{i}\n" for i in range(200000)))
        self.assertIn("[####", self.on_terminal("import", "t", path))
        said = subprocess.run(self.command("import", "u", path),
                              capture_output=True).stderr
        self.assertNotIn(b"#", said)


if __name__ == "__main__":
    unittest.main()
