"""Learning BPE merges from a text file of words, with YouTokenToMe if it is installed, or else `tokenizers`."""

import json
import subprocess
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from abccont.errors import DatasetError
from abccont.tokens.atoms import ALPHABET
from abccont.tokens.vocabulary import Vocabulary

BASE_SIZE = len(ALPHABET) + 1
WORD_START = "\u2581"
# In its own process, because the library prints from C++ and aborts rather than raises.
YOUTOKENTOME = "import sys, youtokentome as y; y.BPE.train(*sys.argv[1:3], int(sys.argv[3]), coverage=1.0)"


def train_bpe(words: Path, size: int, trainer: str = "auto") -> tuple[Vocabulary, str]:
    """A vocabulary of at most `size` tokens, and the name of the library that learned it."""
    merges, trainer = learn_merges(words, ALPHABET, size - 1, trainer)
    return Vocabulary.from_merges(merges), trainer


def learn_merges(
    words: Path, alphabet: Iterable[str], size: int, trainer: str
) -> tuple[list[tuple[str, str]], str]:
    """The merges that bring an alphabet up to at most `size` pieces, and the library that learned them."""
    if trainer == "auto":
        trainer = "youtokentome" if find_spec("youtokentome") else "tokenizers"
    learn = _youtokentome_merges if trainer == "youtokentome" else _tokenizers_merges
    known = set(alphabet)
    merges: dict[tuple[str, str], None] = {}
    for left, right in learn(words, size + 1):
        if len(known) >= size:
            break
        if left in known and right in known:
            merges[left, right] = None
            known.add(left + right)
    return list(merges), trainer


def _youtokentome_merges(words: Path, size: int) -> list[tuple[str, str]]:
    """Its merges without its mark for the start of a word. Merges with the mark are lost, so ask for more."""
    model = words.with_suffix(".model")
    command = [sys.executable, "-P", "-c", YOUTOKENTOME, str(words), str(model), str(2 * size)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2]
        raise DatasetError(f"YouTokenToMe failed ({reason}); set prepare.bpe_trainer to tokenizers")
    (characters, count), *rows = ([*map(int, line.split())] for line in model.read_text().splitlines())
    texts = {token: chr(code).replace(WORD_START, "") for code, token in rows[:characters]}
    merges = []
    for left, right, joined in rows[characters : characters + count]:
        texts[joined] = texts[left] + texts[right]
        merges.append((texts[left], texts[right]))
    return merges


def _tokenizers_merges(words: Path, size: int) -> list[tuple[str, str]]:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.train([str(words)], trainers.BpeTrainer(vocab_size=size, show_progress=False))
    return [(left, right) for left, right in json.loads(tokenizer.to_str())["model"]["merges"]]
