"""Recipes: the typed settings of `prepare` and `train`, read from YAML. Unknown keys are errors."""

from pathlib import Path
from typing import Literal, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from abccont.errors import ConfigError, Place
from abccont.files import read_text
from abccont.tokens.bpe import BASE_SIZE


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class PrepareSettings(Section):
    textures: tuple[Literal["written", "merged", "top"], ...] = Field(("written",), min_length=1)
    max_voices: int = Field(8, ge=1)
    stride_bars: int = Field(8, ge=1, le=8)
    half_pairs: bool = False
    reverse_pairs: bool = False
    max_silent_bars: int = Field(1, ge=0)
    likeness_measure: Literal["notes", "text"] = "notes"
    min_distance: float = Field(0.12, ge=0, le=1)
    max_equal_bar_pairs: int = Field(12, ge=0)
    validation_share: float = Field(0.05, gt=0, lt=0.5)
    test_share: float = Field(0.05, ge=0, lt=0.5)
    vocabulary_size: int = Field(700, ge=BASE_SIZE, le=30_000)
    bpe_trainer: Literal["auto", "youtokentome", "tokenizers"] = "auto"
    seed: int = Field(0, ge=0)


class ModelSettings(Section):
    architecture: Literal["mbart", "bart", "t5", "bert2bert", "rnn", "lstm", "gru", "original"] = "mbart"
    width: int = Field(128, ge=4)
    heads: int = Field(4, ge=1)
    feed_forward: int = Field(512, ge=1)
    encoder_layers: int = Field(2, ge=1)
    decoder_layers: int = Field(3, ge=1)
    dropout: float = Field(0.1, ge=0, lt=1)
    echoes: bool = True
    max_prompt_tokens: int = Field(512, ge=1)
    # These three are for the text baselines; see docs/baselines.md.
    layers: int = Field(2, ge=1)
    activation: Literal["tanh", "relu"] = "relu"
    text_vocabulary_size: int = Field(3000, ge=100, le=30_000)

    @property
    def is_text(self) -> bool:
        return self.architecture in ("rnn", "lstm", "gru", "original")

    @model_validator(mode="after")
    def _heads_divide_width(self) -> "ModelSettings":
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self


class TrainSettings(Section):
    epochs: float = Field(10, gt=0)
    max_steps: int | None = Field(None, ge=0)
    cpu_minutes: float | None = Field(None, gt=0)
    batch_size: int = Field(32, ge=1)
    accumulation: int = Field(1, ge=1)
    optimizer: Literal["adamw", "muon", "rmsprop", "adagrad", "sgd"] = "muon"
    learning_rate: float = Field(4e-3, gt=0)
    warmup_share: float = Field(0.04, ge=0, lt=1)
    weight_decay: float = Field(0.1, ge=0)
    max_gradient_norm: float = Field(1.0, ge=0)
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    max_target_tokens: int = Field(512, ge=1)
    short_prompt_share: float = Field(0.05, ge=0, le=1)
    source_balance: float = Field(0, ge=0, le=1)
    shifted_share: float = Field(0, ge=0, lt=1)
    unlikelihood: float = Field(0, ge=0)
    checkpoint_steps: int = Field(250, ge=1)
    max_validation_pairs: int = Field(1000, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)


class SearchSettings(Section):
    """What `generate` does with the trained model unless its options say otherwise."""

    search: Literal["stochastic", "plain"] | None = None
    beams: int | None = Field(None, ge=1, le=64)
    temperature: float | None = Field(None, ge=0.01, le=10)


class Recipe(Section):
    version: Literal[1] = 1
    prepare: PrepareSettings = PrepareSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    generate: SearchSettings = SearchSettings()


AnyRecipe = TypeVar("AnyRecipe", bound=Section)


def read_recipe(path: Path | None) -> Recipe:
    """The recipe in a file, or the defaults."""
    return Recipe() if path is None else read_sections(path, Recipe)


def read_sections(path: Path, kind: type[AnyRecipe]) -> AnyRecipe:
    """A recipe of any kind whose sections all have defaults."""
    text = read_text(path).replace("\xa0", " ")  # As pasted from a web page.
    try:
        tree = yaml.compose(text, yaml.SafeLoader)
        lines = _key_lines(tree, path)
        sections = yaml.safe_load(text) or {}
        if not isinstance(sections, dict):
            raise ConfigError("not a recipe; start with a section such as 'train:'", Place(str(path), 1))
        return kind.model_validate({name: value for name, value in sections.items() if value is not None})
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        raise ConfigError(f"{error.problem}; mend the YAML", Place(str(path), line)) from error
    except yaml.YAMLError as error:
        raise ConfigError("not UTF-8 text; save it as UTF-8", Place(str(path))) from error
    except ValidationError as error:
        problem = error.errors()[0]
        keys = tuple(map(str, problem["loc"][:2]))
        message = f"{problem['msg']}; change it"
        if problem["type"] == "extra_forbidden":
            section = type(getattr(kind(), keys[0])) if len(keys) > 1 else kind
            message = f"unknown setting; use one of {', '.join(section.model_fields)}"
        raise ConfigError(f"{'.'.join(keys)}: {message}", Place(str(path), lines.get(keys, 0))) from error


def _key_lines(node: yaml.Node | None, path: Path, above: tuple[str, ...] = ()) -> dict[tuple[str, ...], int]:
    """The line of each section and setting. YAML would let the later of two equal keys win unnoticed."""
    lines: dict[tuple[str, ...], int] = {}
    for key, value in node.value if isinstance(node, yaml.MappingNode) and len(above) < 2 else ():
        keys, line = (*above, str(key.value)), key.start_mark.line + 1
        if keys in lines:
            raise ConfigError(f"{'.'.join(keys)} is set twice; keep one", Place(str(path), line))
        lines |= {keys: line} | _key_lines(value, path, keys)
    return lines


def recipe_to_yaml(recipe: Section) -> str:
    """Every setting, so that the text means the same if a default changes."""
    return yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False)
