"""Exports come back exactly, and stored text stays text."""
import json
import random
import unittest

from harness import Case, parse_csv

PIECES = ['"', ",", ";", "\t", "\n", "\r", "\r\n", " ", "\\", "\0", "\x1b[2J",
          "\u009b", "\u202e", "\ufeff", "=", "x", "\u00e9", "\U0001f600", "1"]


class Output(Case):
    def load_texts(self, texts, name="v"):
        rows = [{"k": i, name: text} for i, text in enumerate(texts)]
        self.load(json.dumps(rows), name="in.json")
        return rows

    def test_every_format_round_trips_any_text(self):
        chance = random.Random(7)
        rows = self.load_texts(
            ["".join(chance.choices(PIECES, k=chance.randrange(5)))
             for _ in range(600)] + [None], name='odd, "name";')
        for form in ["csv", "tsv", "json", "jsonl"]:
            exported = self.export("--format", form).encode()
            self.ctl("import", form, stdin=exported)
            self.assertEqual(self.rows("export", form), rows)

    def test_every_type_round_trips_into_its_dataset(self):
        self.load('k,b,u,d,f,x,day,t,s,j\n'
                  '1,true,18446744073709551615,-0.10,0.1,\\x00,2024-02-29,'
                  '01:02:03.4,2024-01-01T00:00:00Z,"{""a"":[1]}"\n'
                  '2,,,,-Infinity,,,,,\n3,,,,5e-324,\\x,,,,[]\n',
                  "--type=f=double", "--type=x=bytes", "--type=j=json")
        for form in ["csv", "tsv", "json", "jsonl"]:
            self.ctl("import", "t", "--sync",
                     stdin=self.export("--format", form).encode())
            self.assertIn("nothing changed", self.said)

    def test_one_column_of_lists_is_not_split(self):
        rows = [{"v": f"{i};b;c"} for i in range(5)]
        self.load(json.dumps(rows), name="in.json")
        self.ctl("import", "u", stdin=self.export().encode())
        self.assertEqual(self.rows("export", "u"), rows)

    def test_a_terminal_gets_no_control_codes(self):
        bait = "a\x1b]0;title\x07\u009b2J\u202e\x7f\x08"
        self.load_texts([bait], name=bait)
        self.load(json.dumps([{"k": 0, "j": [bait]}]), "--note", bait,
                  name="in.json")
        self.ctl("put", "i", bait, bait)
        commands = [["export", "t", "--format", form] for form in
                    ["table", "csv", "tsv", "json", "jsonl", "safe-csv"]]
        commands += [["log"], ["describe", "t"], ["history", "t", 0],
                     ["diff", "t", "--from", "1 day ago"], ["scan", "i"],
                     ["get", "i", bait], ["export", bait], ["dump"]]
        for words in commands:
            shown = self.on_terminal(*words)
            self.assertIn("title", shown)
            for code in ["\x1b]", "\x07", "\u009b", "\u202e", "\x7f", "\x08"]:
                self.assertNotIn(code, shown, words)

    def test_tables_line_up_and_diffs_have_colour(self):
        self.load("k,name,n\n1,\u65e5\u672c,5\n2,abc,100\n", "--at=2020-01-01")
        self.assertEqual(self.on_terminal("export", "t").split("\r\n"), [
            "k  name  n", "-  ----  ---", "1  \u65e5\u672c    5",
            "2  abc   100", ""])
        self.load("k,name,n\n2,abc,7\n", "--sync")
        shown = self.on_terminal("diff", "t", "--from", "2020-01-01")
        self.assertIn("abc   \x1b[33m100 \u2192 7\x1b[0m", shown)
        self.assertIn("\x1b[31mremoved", shown)

    def test_no_cell_of_safe_csv_can_run_as_a_formula(self):
        self.load_texts(["=1+1", "+1", "-1+2", "@a", "\t=1", "\r=1", " =1",
                         "\uff1d1", "a;=1", "a\n=1", 'a;"=1', "ok"], name="=h")
        self.load("k,n\n0,-5\n")
        text = self.export("--format", "safe-csv")
        self.assertEqual(parse_csv(text)[1], ["0", "'=1+1", "-5"])
        self.assertEqual(parse_csv(text)[-1], ["11", "ok", ""])
        for delimiter in ",;\t":
            for row in parse_csv(text, delimiter):
                for cell in row:
                    if cell != "-5":
                        self.assertNotRegex(cell, "^ *[-=+@\uff1d]")


if __name__ == "__main__":
    unittest.main()
