"""Runs the commands of docs/tutorial.md, and compares what they print."""
import os
import re
import subprocess
import unittest

from harness import ENVIRONMENT, FYDBCTL, ROOT, Case


def without_recent_times(text):
    return re.sub(r"20(?!24)\d\d-\d\d-\d\dT[\d:.]+Z", "(now)", text)


class Tutorial(Case):
    def test_each_command_prints_what_the_tutorial_shows(self):
        text = (ROOT / "docs" / "tutorial.md").read_text()
        shown = "".join(re.findall(r"```console\n(.*?)```", text, re.S))
        steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", shown, re.M)
        self.assertGreater(len(steps), 10)
        (self.folder / "examples").symlink_to(ROOT / "examples")
        path = os.path.dirname(FYDBCTL) + os.pathsep + os.environ["PATH"]
        for command, expected in steps:
            done = subprocess.run(
                ["script", "-qec", command, "/dev/null"], cwd=self.folder,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                env={**ENVIRONMENT, "PATH": path, "NO_COLOR": "1",
                     "FYDB_AUTHOR": "shop", "SHELL": "/bin/sh"})
            self.assertEqual(without_recent_times(done.stdout),
                             without_recent_times(expected), command)
            self.assertEqual(done.returncode, "fydbctl: " in expected)


if __name__ == "__main__":
    unittest.main()
