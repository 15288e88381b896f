"""The `Trainer` set-up. It fits any network, and leaves it with its best weights."""

import ctypes
import json
import math
import os
import platform
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from abccont.errors import ConfigError
from abccont.recipe import TrainSettings
from abccont.training.loss import pair_losses, token_loss, unlikelihood
from abccont.training.muon import Muon
from abccont.training.sampling import Draws, LengthGroups

Row = dict[str, Any]
Collate = Callable[[Sequence[Row]], dict[str, torch.Tensor]]

METRIC = "eval_bits_per_note"
FIGURE = "eval_figure"  # In place of METRIC, for a job with a loss of its own.
LOG_STEPS = 25
KEPT_KERNELS = 64
ENDLESS_STEPS = 10**8
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # From malloc.h.
STATE_FILE = "trainer_state.json"  # The last file of a checkpoint to be written.


@dataclass(frozen=True)
class Job:
    """What there is to train. A batch holds the arguments of `network.forward`.

    Without a `figure`, the network gives logits for the batch's `labels`, and each validation row has `notes`,
    the number of notes that its labels spell. With one, the network gives a number for each row: its loss in
    training mode, and in evaluation mode its figure, of which a lower mean is better.
    """

    network: nn.Module
    rows: Sequence[Row]
    lengths: Sequence[int]
    collate: Collate
    validation_rows: Sequence[Row]
    validation_collate: Collate
    # Writes the model's files, and returns its manifest.
    save: Callable[[Path], dict[str, Any]] = lambda _: {}
    figure: str | None = None  # What the validation figure measures, in words.

    @property
    def metric(self) -> str:
        """The validation figure's key in the log."""
        return FIGURE if self.figure else METRIC


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def choose_precision() -> str:
    """bf16 where the hardware has it. Older cards such as the V100 only emulate it, and get fp16."""
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    abilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    return "bf16" if abilities.get("avx512_bf16") or abilities.get("amx_bf16") else "fp32"


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the system, which took a third of a long batch's time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def limit_kernel_caches() -> None:
    """oneDNN keeps a kernel for each shape. Batches of long pairs seldom share one, and would hoard gigabytes."""
    for name in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(name, str(KEPT_KERNELS))


def latest_checkpoint(folder: Path) -> Path | None:
    """The newest checkpoint that was written to its end."""
    for path in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.partition("-")[2])):
        try:
            json.loads((path / STATE_FILE).read_bytes())
        except (OSError, ValueError):
            continue
        if len(list(path.glob("rng_state*"))) == process_count():
            return path
    return None


class Clock(TrainerCallback):
    """Knows how far the run has come, in steps or CPU time. It reports that, and ends the run on time."""

    def __init__(self, settings: TrainSettings, checkpoint: Path | None, figure: str | None = None) -> None:
        self.figure = figure
        self.budget_seconds = (
            None if settings.max_steps else settings.cpu_minutes and 60 * settings.cpu_minutes
        )
        history = json.loads((checkpoint / STATE_FILE).read_bytes())["log_history"] if checkpoint else []
        self.earlier_seconds = history[-1]["cpu_seconds"] if history else 0.0
        self.began = time.process_time()
        self.reported = -math.inf

    @property
    def cpu_seconds(self) -> float:
        return self.earlier_seconds + time.process_time() - self.began

    def share_done(self, step: int, steps: int) -> float:
        return min(1.0, self.cpu_seconds / self.budget_seconds if self.budget_seconds else step / steps)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        done = self.share_done(state.global_step, state.max_steps)
        if done >= 1:
            control.should_log = control.should_evaluate = control.should_save = True
            control.should_training_stop = True
        if time.monotonic() - self.reported > 15:
            self._report(state, "training")

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **_: Any) -> None:
        value = metrics[FIGURE if self.figure else METRIC]
        if not math.isfinite(value):
            raise ConfigError(f"training diverged by step {state.global_step}; lower train.learning_rate")
        news = f"{self.figure} {value:.4g}" if self.figure else f"{value:.3f} bits per note"
        self._report(state, f"validation {news}")

    def _report(self, state: Any, news: str) -> None:
        self.reported = time.monotonic()
        if state.is_world_process_zero:
            done = self.share_done(state.global_step, state.max_steps)
            print(f"{done:4.0%}  step {state.global_step}, epoch {state.epoch:.1f}: {news}", file=sys.stderr)


def _measuring(job: Job) -> dict[str, Any]:
    """The arguments of `Trainer` that say what is minimised and what is reported."""
    if job.figure:
        return {"compute_metrics": lambda result: {FIGURE: float(result.predictions.mean())}}
    notes = sum(row["notes"] for row in job.validation_rows)
    return {
        "compute_loss_func": token_loss,
        "preprocess_logits_for_metrics": pair_losses,
        "compute_metrics": lambda result: {METRIC: float(result.predictions.sum()) / notes / math.log(2)},
    }


class JobTrainer(Trainer):
    def __init__(self, job: Job, settings: TrainSettings, folder: Path, clock: Clock) -> None:
        super().__init__(
            model=job.network,
            args=_arguments(settings, folder, job.metric, endless=bool(clock.budget_seconds)),
            train_dataset=Draws(job.rows),
            eval_dataset=job.validation_rows,
            data_collator=job.collate,
            callbacks=[clock],
            **_measuring(job),
        )
        self.remove_callback(PrinterCallback)
        self.job, self.settings, self.clock = job, settings, clock

    def _get_train_sampler(self, train_dataset: Any = None) -> LengthGroups:
        return LengthGroups(self.job.lengths, self.get_total_train_batch_size(self.args), self.settings.seed)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        # With a generator of its own, starting a pass leaves dropout's random stream alone.
        loader = torch.utils.data.DataLoader(
            self.eval_dataset,
            self.settings.batch_size,
            collate_fn=self.job.validation_collate,
            generator=torch.Generator(),
        )
        return self.accelerator.prepare(loader)

    def compute_loss(
        self, model: nn.Module, inputs: Any, return_outputs: bool = False, **arguments: Any
    ) -> Any:
        if self.job.figure:
            return model(**inputs).mean()
        labels = inputs["labels"]
        loss, logits = super().compute_loss(model, inputs, return_outputs=True, **arguments)
        if self.settings.unlikelihood and model.training and "shown" in inputs:
            # Scaled like the main loss, which the processes' gradients are averaged over.
            scale = self.settings.unlikelihood * process_count() / arguments["num_items_in_batch"]
            loss = loss + scale * unlikelihood(logits, labels, inputs["shown"])
        return (loss, {"logits": logits}) if return_outputs else loss

    def prediction_step(self, model: nn.Module, inputs: Any, *arguments: Any, **options: Any) -> Any:
        if not self.job.figure:
            return super().prediction_step(model, inputs, *arguments, **options)
        with torch.no_grad():
            figures = model(**self._prepare_inputs(inputs)).float()
        return None, figures, figures  # Metrics are computed only if there are labels.

    def get_decay_parameter_names(self, model: nn.Module) -> list[str]:
        return [name for name, parameter in model.named_parameters() if parameter.dim() > 1]

    def create_optimizer(self, model: nn.Module | None = None) -> Any:
        if self.settings.optimizer == "muon":
            dtype = torch.bfloat16 if self.args.bf16 else torch.float32
            self.optimizer = Muon(
                self.job.network, self.settings.learning_rate, self.settings.weight_decay, dtype
            )
        return super().create_optimizer(model)

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        warmup = self.settings.warmup_share

        def rate(step: int) -> float:
            """A straight rise and a straight fall."""
            done = self.clock.share_done(step, num_training_steps)
            rise = (done + 1 / num_training_steps) / warmup if warmup else 1
            return min(rise, (1 - done) / (1 - warmup), 1)

        self.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer or self.optimizer, rate)
        return self.lr_scheduler

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        super().log({**logs, "cpu_seconds": round(self.clock.cpu_seconds, 1)}, start_time)


def check_settings(settings: TrainSettings) -> None:
    """Refuse what this machine, or this many processes, cannot do."""
    if settings.precision == "fp16" and not torch.cuda.is_available():
        raise ConfigError("train.precision: fp16 needs a GPU; use auto")
    if settings.cpu_minutes and settings.max_steps is None and process_count() > 1:
        raise ConfigError("train.cpu_minutes works in one process only; use epochs or max_steps")


def _arguments(settings: TrainSettings, folder: Path, metric: str, endless: bool) -> TrainingArguments:
    on_cpu = not torch.cuda.is_available()
    precision = choose_precision() if settings.precision == "auto" else settings.precision
    return TrainingArguments(
        output_dir=str(folder),
        num_train_epochs=settings.epochs,
        max_steps=ENDLESS_STEPS if endless else settings.max_steps or -1,
        per_device_train_batch_size=settings.batch_size,
        per_device_eval_batch_size=settings.batch_size,
        gradient_accumulation_steps=settings.accumulation,
        optim="adamw_torch_fused" if settings.optimizer in ("adamw", "muon") else settings.optimizer,
        learning_rate=settings.learning_rate,
        adam_beta2=0.98,
        weight_decay=settings.weight_decay,
        max_grad_norm=settings.max_gradient_norm,
        bf16=precision == "bf16",
        fp16=precision == "fp16",
        use_cpu=on_cpu,
        ddp_backend="gloo" if on_cpu and process_count() > 1 else None,
        ddp_find_unused_parameters=False,
        dataloader_num_workers=0 if on_cpu else 2,
        dataloader_pin_memory=not on_cpu,
        eval_strategy="steps",
        eval_steps=settings.checkpoint_steps,
        save_steps=settings.checkpoint_steps,
        save_total_limit=2,
        load_best_model_at_end=True,
        metric_for_best_model=metric,
        greater_is_better=False,
        logging_steps=min(LOG_STEPS, settings.checkpoint_steps),
        label_names=["labels"],
        remove_unused_columns=False,
        disable_tqdm=True,
        report_to="none",
        seed=settings.seed,
    )


def fit(job: Job, settings: TrainSettings, folder: Path) -> list[dict[str, float]]:
    """Train from the last checkpoint in `folder`, if there is one. Returns the log."""
    keep_freed_memory()
    limit_kernel_caches()
    checkpoint = latest_checkpoint(folder)
    trainer = JobTrainer(job, settings, folder, Clock(settings, checkpoint, job.figure))
    if checkpoint and trainer.is_world_process_zero():
        print(f"Resuming from {checkpoint}", file=sys.stderr)
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    return trainer.state.log_history
