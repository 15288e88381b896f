"""ABC text as tokens: one a character, or the pieces of a BPE."""

import re
import string
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from abccont.model.text_pairs import TextPair
from abccont.tokens.bpe import learn_merges

PAD, START, END = range(3)
SPECIAL_TOKENS = ("<pad>", "<start>", "<end>")
TOKENIZER_FILE = "tokenizer.json"
VISIBLE = string.digits + string.ascii_letters + string.punctuation
# BPE trainers take all white space for one kind of gap between words, so both kinds get a sign.
SPACE, LINE_END = "\u00b7", "\u00b6"


class Characters:
    """The spaces beside a bar line say nothing, so they are left out, which saves a sixth of the steps."""

    size = 128  # A character's token is its ASCII code.

    def encode(self, text: str) -> list[int]:
        return list(text.replace(" |", "|").replace("| ", "|").encode("ascii"))

    def encode_pair(self, pair: TextPair) -> tuple[list[int], list[int]]:
        return self.encode(pair.prompt), self.encode(pair.target)

    def decode(self, tokens: Sequence[int]) -> str:
        return "".join(chr(token) for token in tokens if token != PAD)


class Pieces:
    """Merges stop only at white space, so a piece may be several notes or part of one."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.size = tokenizer.get_vocab_size()

    @classmethod
    def learn(cls, texts: Iterable[str], size: int, trainer: str) -> "Pieces":
        alphabet = [*SPECIAL_TOKENS, *VISIBLE, SPACE, LINE_END]
        with TemporaryDirectory() as folder:
            words = Path(folder) / "words.txt"
            lines = (" ".join(SPACE + word for word in _one_line(text).split()) for text in texts)
            words.write_text("\n".join(lines), encoding="utf-8")
            merges, _ = learn_merges(words, alphabet, size, trainer)
        pieces = dict.fromkeys([*alphabet, *map("".join, merges)])
        tokenizer = Tokenizer(models.BPE({piece: token for token, piece in enumerate(pieces)}, merges))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(SPACE)
        tokenizer.decoder = decoders.Metaspace(SPACE)
        return cls(tokenizer)

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(_one_line(text)).ids

    def encode_pair(self, pair: TextPair) -> tuple[list[int], list[int]]:
        return self.encode(pair.prompt), [*self.encode(pair.target), END]

    def decode(self, tokens: Sequence[int]) -> str:
        lines = self.tokenizer.decode([token for token in tokens if token > END]).split(LINE_END)
        return "\n".join(map(str.strip, lines))


def _one_line(text: str) -> str:
    """With each number of the cue as a word."""
    spaced = re.sub("%.*", lambda cue: " " + cue[0].replace(",", " "), text)
    return spaced.replace("\n", f" {LINE_END} ").strip()
