"""Made-up tunes, tiny recipes and a way to run the command line."""

import random
import subprocess
import sys

import yaml

from abccont.notation.reader import parse_tune
from abccont.score.passage import tune_to_passage

TINY = {"width": 32, "heads": 2, "feed_forward": 48, "encoder_layers": 1, "decoder_layers": 2}


def random_bars(chance, count, letters="CDEFGABcdefg", lengths=(1, 1, 2), units=8):
    bars = []
    for _ in range(count):
        notes, left = [], units
        while left:
            length = min(left, chance.choice(lengths))
            notes.append(chance.choice(letters) + (str(length) if length > 1 else ""))
            left -= length
        bars.append("".join(notes))
    return bars


def tune_text(body, number=1, meter="4/4", key="C"):
    return f"X:{number}\nT:Toy {number}\nM:{meter}\nL:1/8\nK:{key}\n{body}\n"


def random_tune(number, bars=16):
    return tune_text("|".join(random_bars(random.Random(number), bars)) + "|]", number)


def random_book(count, bars=16):
    return "\n".join(random_tune(number, bars) for number in range(1, count + 1))


def passage_of(body, **header):
    return tune_to_passage(parse_tune(tune_text(body, **header)))


def write_recipe(path, model=None, prepare=None, **train):
    sections = {"prepare": prepare, "model": TINY | (model or {}), "train": {"precision": "fp32"} | train}
    path.write_text(yaml.safe_dump(sections))
    return path


def command_line(*arguments):
    return [sys.executable, "-m", "abccont", *map(str, arguments)]


def run(*arguments, stdin=b""):
    return subprocess.run(command_line(*arguments), input=stdin, capture_output=True, timeout=300)


def refusal(result):
    """The one line that a refused command prints."""
    assert result.returncode == 1
    assert not result.stdout
    (line,) = result.stderr.decode().splitlines()
    return line
