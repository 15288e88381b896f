"""The detector, the VQ-VAE and its prior. Each `forward` gives a loss or a figure for each row, as `Job` asks."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from abccont.loops.codes import BEATS, ECHO_BEATS
from abccont.loops.grooves import BASS_STATES, DRUMS
from abccont.loops.recipe import GeneratorSettings

DETECTOR_WIDTHS = (28, 14, 14, 7)
CODEBOOK_DECAY = 0.99
COMMITMENT = 0.25
UNUSED_BELOW = 0.02  # Of an even share of the beats. Such a code is restarted.


def _perceptron(widths: tuple[int, ...]) -> nn.Sequential:
    """Without biases, with which it could map everything to the centre."""
    layers = [each for pair in pairwise(widths) for each in (nn.Linear(*pair, bias=False), nn.LeakyReLU(0.1))]
    return nn.Sequential(*layers[:-1])


class Autoencoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = _perceptron(DETECTOR_WIDTHS), _perceptron(DETECTOR_WIDTHS[::-1])

    def forward(self, loop: Tensor) -> Tensor:
        return (self.decoder(self.encoder(loop)) - loop).square().mean(-1)


class Offsets(nn.Module):
    """From the centre of the loops' embeddings. The loop score is their mean square."""

    def __init__(self, encoder: nn.Module, loops: Tensor) -> None:
        super().__init__()
        self.encoder = encoder
        self.centre = nn.Buffer(encoder(loops).mean(0).detach())

    def forward(self, similarities: Tensor) -> Tensor:
        return self.encoder(similarities) - self.centre


class DeepSvdd(nn.Module):
    def __init__(self, offsets: Offsets, outlier_weight: float) -> None:
        super().__init__()
        self.offsets, self.outlier_weight = offsets, outlier_weight

    def forward(self, loop: Tensor, other: Tensor | None = None) -> Tensor:
        near = self.offsets(loop).square().mean(-1)
        if other is None:
            return near
        far = self.offsets(other).square().mean(-1)
        if self.training:
            return near + self.outlier_weight / (1 + far)
        return ((near - far).sign() + 1) / 2  # Its mean estimates 1 - AUC.


class Residual(nn.Module):
    """Over [groove, time, channel]. Time wraps round, as a loop does."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.kernel = kernel
        self.norm = nn.LayerNorm(channels)
        self.wide, self.back = nn.Linear(kernel * channels, channels), nn.Linear(channels, channels)

    def forward(self, signal: Tensor) -> Tensor:
        seen = self.norm(signal)
        if self.kernel == 3:
            seen = torch.cat([seen.roll(1, 1), seen, seen.roll(-1, 1)], -1)
        return signal + self.back(self.wide(seen).relu())


class Resample(nn.Linear):
    """A convolution whose kernel is its stride. As a linear layer it trains faster on a CPU."""

    def __init__(self, before: int, after: int, joined: int, made: int) -> None:
        super().__init__(joined * before, made * after)
        self.after = after

    def forward(self, signal: Tensor) -> Tensor:
        rows = signal.shape[0]
        return super().forward(signal.reshape(rows, -1, self.in_features)).reshape(rows, -1, self.after)


class Coder(nn.Module):
    """An encoder of steps to one vector a beat, a codebook, and a decoder."""

    def __init__(self, rows: int, settings: GeneratorSettings) -> None:
        super().__init__()
        channels, kernel, width = settings.channels, settings.kernel, settings.code_width
        self.encoder = nn.Sequential(
            Resample(rows, channels, 2, 1),
            Residual(channels, kernel),
            Resample(channels, channels, 2, 1),
            Residual(channels, kernel),
            nn.Linear(channels, width),
            nn.LayerNorm(width, elementwise_affine=False),
        )
        self.decoder = nn.Sequential(
            nn.Linear(width, channels),
            Residual(channels, kernel),
            Resample(channels, channels, 1, 2),
            Residual(channels, kernel),
            Resample(channels, rows, 1, 2),
        )
        self.codebook = nn.Buffer(torch.randn(settings.codebook, width))
        self.usage = nn.Buffer(torch.zeros(settings.codebook))  # A moving mean, in even shares.

    def nearest(self, vectors: Tensor) -> Tensor:
        with torch.autocast(vectors.device.type, enabled=False):
            return (self.codebook.square().sum(1) - 2 * vectors.detach() @ self.codebook.T).argmin(-1)

    def forward(self, steps: Tensor) -> tuple[Tensor, Tensor]:
        """The decoder's logits, and each groove's commitment loss."""
        vectors = self.encoder(steps).float()
        codes = self.nearest(vectors)
        chosen = self.codebook[codes]
        if self.training:
            self._follow(vectors.detach().flatten(0, 1), codes.flatten(), chosen.flatten(0, 1))
        return self.decoder(vectors + (chosen - vectors).detach()), (vectors - chosen).square().mean((1, 2))

    def _follow(self, vectors: Tensor, codes: Tensor, chosen: Tensor) -> None:
        """Move each code towards its vectors, and restart unused ones at vectors that are far from theirs."""
        share = len(self.usage) / len(codes)
        self.usage.lerp_(share * codes.bincount(minlength=len(self.usage)), 1 - CODEBOOK_DECAY)
        pulls = (1 - CODEBOOK_DECAY) * share / self.usage[codes, None] * (vectors - chosen)
        self.codebook.index_add_(0, codes, pulls)
        unused = (self.usage < UNUSED_BELOW).nonzero()[:, 0]
        if len(unused):
            errors = (vectors - chosen).square().sum(1) + 1e-9
            self.codebook[unused] = vectors[errors.multinomial(len(unused), replacement=True)]
            self.usage[unused] = 5 * UNUSED_BELOW


class VqVae(nn.Module):
    def __init__(self, settings: GeneratorSettings) -> None:
        super().__init__()
        self.rows = [DRUMS, BASS_STATES] if settings.codes_a_beat == 2 else [DRUMS + BASS_STATES]
        self.coders = nn.ModuleList(Coder(rows, settings) for rows in self.rows)
        self.size = settings.codebook

    def _parts(self, drums: Tensor, bass: Tensor) -> list[tuple[Coder, Tensor]]:
        steps = torch.cat([drums.float(), functional.one_hot(bass, BASS_STATES).float()], -1)
        return list(zip(self.coders, steps.split(self.rows, -1), strict=True))  # type: ignore[arg-type]

    def codebooks(self) -> Tensor:
        return torch.cat([coder.get_buffer("codebook") for coder in self.coders])

    @torch.no_grad()
    def encode(self, drums: Tensor, bass: Tensor) -> Tensor:
        """[groove, place], as codes.py has them."""
        codes = [coder.nearest(coder.encoder(steps)) for coder, steps in self._parts(drums, bass)]
        return (torch.stack(codes, -1) + self.size * torch.arange(len(codes))).flatten(1)

    def forward(self, drums: Tensor, bass: Tensor) -> Tensor:
        logits, commitments = zip(*(coder(steps) for coder, steps in self._parts(drums, bass)), strict=True)
        hits, states = torch.cat(logits, -1).float().split([DRUMS, BASS_STATES], -1)
        if not self.training:
            return (((hits > 0) != drums).any(-1) | (states.argmax(-1) != bass)).float().mean(1)
        losses = functional.binary_cross_entropy_with_logits(hits, drums.float(), reduction="none").sum(-1)
        losses = losses - states.log_softmax(-1).gather(-1, bass[..., None])[..., 0]
        return losses.mean(1) + COMMITMENT * sum(commitments)


class DecoderGraph(nn.Module):
    def __init__(self, vqvae: VqVae) -> None:
        super().__init__()
        self.decoders = nn.ModuleList(coder.get_submodule("decoder") for coder in vqvae.coders)
        self.codebooks = nn.Buffer(vqvae.codebooks())

    def forward(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        vectors, count = self.codebooks[codes], len(self.decoders)
        logits = torch.cat([decoder(vectors[:, n::count]) for n, decoder in enumerate(self.decoders)], -1)
        return logits[..., :DRUMS] > 0, logits[..., DRUMS:].argmax(-1)


class Prior(nn.Module):
    """An LSTM over codes. With echoes, it shares each step's chance between a fresh code and copying an echo.

    A code's embedding is its own vector plus a function of its codebook vector, so rare codes borrow from like ones.
    """

    def __init__(self, settings: GeneratorSettings, codebooks: Tensor) -> None:
        super().__init__()
        self.parts, self.echoes = settings.codes_a_beat, len(ECHO_BEATS) * settings.echoes
        embedding, width = settings.embedding, settings.width
        self.codebooks = nn.Buffer(functional.pad(codebooks, (0, 0, 0, 1)))
        self.owners = nn.Buffer(torch.arange(len(self.codebooks)) // settings.codebook)
        self.own, self.places = (
            nn.Embedding(len(self.codebooks), embedding),
            nn.Embedding(BEATS * self.parts, width),
        )
        for table in (self.own, self.places):
            nn.init.normal_(table.weight, std=0.1)
        self.traits = nn.Sequential(
            nn.Linear(settings.code_width, width), nn.ReLU(), nn.Linear(width, embedding)
        )
        self.read = nn.Linear((1 + self.echoes) * embedding + 2 * self.echoes, width)
        self.dropout = nn.Dropout(settings.dropout)
        between = settings.dropout if settings.layers > 1 else 0
        self.lstm = nn.LSTM(width, width, settings.layers, batch_first=True, dropout=between)
        self.write = nn.Linear(2 * width, embedding + 1 + self.echoes)

    def predict(
        self, shown: Tensor, matches: Tensor, places: Tensor, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The chance of each code at each place, and the LSTM's state."""
        table = self.own.weight + self.traits(self.codebooks)
        seen = self.dropout(functional.embedding(shown[..., : 1 + self.echoes], table).flatten(2))
        inputs = self.read(torch.cat([seen, matches[..., : 2 * self.echoes]], -1)) + self.places(places)
        hidden, state = self.lstm(inputs, state)
        written = self.write(self.dropout(torch.cat([hidden, inputs.relu()], -1)))
        query, gates = written[..., : table.shape[1]], written[..., table.shape[1] :].float()
        is_foreign = self.owners != (places % self.parts)[..., None]
        fresh = (query @ table.T).float().masked_fill(is_foreign, -math.inf).softmax(-1)
        echoes = shown[..., 1 : 1 + self.echoes]
        is_missing = functional.pad((echoes == len(table) - 1).float(), (1, 0)) > 0
        gates = gates.masked_fill(is_missing, -math.inf).softmax(-1)
        chances = fresh * gates[..., :1]
        return (chances.scatter_add(-1, echoes, gates[..., 1:]) if self.echoes else chances), state

    def forward(self, shown: Tensor, matches: Tensor, places: Tensor, codes: Tensor) -> Tensor:
        chances = self.predict(shown, matches, places)[0].gather(-1, codes[..., None])
        return -(chances + 1e-12).log2().mean((1, 2))


class PriorGraph(nn.Module):
    def __init__(self, prior: Prior) -> None:
        super().__init__()
        self.prior = prior

    def forward(self, shown: Tensor, matches: Tensor, places: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        chances, after = self.prior.predict(shown, matches, places, (state[0], state[1]))
        return chances[:, 0], torch.stack(after)
