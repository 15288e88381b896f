"""The tokens of one model: the atoms, and BPE merges of the atoms within a word. Token 0 is padding."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers

from abccont.errors import ModelError, Place
from abccont.tokens.atoms import ALPHABET, CHARACTER_TO_ATOM, Length, shift_atoms, split_words

PAD = 0
PAD_TEXT = "<pad>"
TOKENIZER_FILE = "tokenizer.json"


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.texts = ["", *sorted(ids := tokenizer.get_vocab(), key=ids.__getitem__)[1:]]
        self.atoms = [[CHARACTER_TO_ATOM[character] for character in text] for text in self.texts]
        # A token that stops inside a word has length 0.
        self.units = np.array([sum(a.units for a in atoms if type(a) is Length) for atoms in self.atoms])
        # The staff step of a token's top note, or 0 if it has none.
        self.steps = np.array([getattr(atoms[0], "step", 0) if atoms else 0 for atoms in self.atoms])

    def __len__(self) -> int:
        return len(self.texts)

    @classmethod
    def from_merges(cls, merges: Sequence[tuple[str, str]] = ()) -> "Vocabulary":
        texts = dict.fromkeys([PAD_TEXT, *ALPHABET, *(left + right for left, right in merges)])
        tokenizer = Tokenizer(models.BPE({text: token for token, text in enumerate(texts)}, list(merges)))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        return cls(tokenizer)

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        path = folder / TOKENIZER_FILE
        try:
            return cls(Tokenizer.from_file(str(path)))
        except Exception as error:  # The tokenizers library raises nothing narrower.
            raise ModelError(f"damaged or missing ({error}); restore it", Place(str(path))) from error

    def save(self, folder: Path) -> None:
        self.tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)

    def encode(self, words: str) -> list[int]:
        return self.tokenizer.encode(words).ids

    def decode(self, tokens: Iterable[int]) -> str:
        """The atoms, with no spaces."""
        return "".join([self.texts[token] for token in tokens])

    def translate(self, tokens: Iterable[int], source: "Vocabulary", steps: int = 0) -> list[int]:
        """The notes of another vocabulary's `tokens`, moved by so many staff steps."""
        return self.encode(" ".join(split_words(shift_atoms(source.decode(tokens), steps))))
