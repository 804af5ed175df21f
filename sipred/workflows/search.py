"""Tuning any recipe with Optuna."""

import logging
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import optuna
from optuna.storages import RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from sipred.core.config import differences
from sipred.core.errors import SipredError, concerning
from sipred.core.progress import Progress, silent
from sipred.io.checkpoints import read_checkpoint
from sipred.io.files import PathLike, atomic, digest, write_text
from sipred.io.tables import write_table
from sipred.training.loop import DivergedError
from sipred.workflows.execution import Execution
from sipred.workflows.fit_predictors import PredictorRecipe, training_set
from sipred.workflows.kinds import KINDS, checked, read_recipe
from sipred.workflows.recipes import Range, Recipe
from sipred.workflows.runs import Run, new_model
from sipred.workflows.train import MODEL, RECIPE, Trained, claim, fit_once, over_partitions

SEARCH = "search.toml"
log = logging.getLogger(__name__)


def search(
    recipe: PathLike,
    *,
    out: PathLike,
    data: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
    trials: int | None = None,
    workers: int = 1,
    storage: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Trained:
    """Search the recipe's ``[search.space]`` for the lowest validation error; the other options are ``train``'s.

    The same call resumes the study, or joins it from another process or machine. The best trial ends as the
    checkpoint ``model`` and the recipe ``recipe.toml`` in ``out``. Only that model is scored on the test trials.

    Args:
        trials: How many the study should have in all.
        workers: Local processes that each run trials.
        storage: An Optuna storage URL, in place of the journal file in ``out``.
    """
    read = read_recipe(
        recipe, data=data, changes={**(changes or {}), **({} if trials is None else {"search.trials": trials})}
    )
    if not read.search.space or workers < 1:
        raise SipredError(f"A search needs at least one worker, and a [search.space] in the recipe {recipe}.")
    for key, span in read.search.space.items():
        with concerning(f"[search.space] {key}"):
            for value in span.choices or (span.low, span.high):
                checked(read.changed({key: value}))
    run = Run(Path(out).absolute(), Execution(jobs, scheduler), progress)
    with _lock(run.folder):
        claim(run.folder, read, overwrite=overwrite, inputs=[recipe], name=SEARCH)
    return over_partitions(read, run, partial(_search, workers=workers, storage=storage))


def _lock(path: Path, **options: Any) -> filelock.BaseFileLock:
    return filelock.FileLock(path.with_name(f".{path.name}.lock"), **options)


@dataclass(frozen=True)
class _Study:
    recipe: Recipe
    run: Run
    storage: str | None

    def open(self, seed: int = 0) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.run.folder.mkdir(parents=True, exist_ok=True)
        try:
            storage = RDBStorage(self.storage) if self.storage else _journal(self.run.folder / "study.journal")
        except Exception as error:  # SQLAlchemy and the drivers under it have no common base.
            raise SipredError(f"Cannot open the study's storage: {str(error).splitlines()[0]}") from error
        name = (
            "/".join(self.run.folder.parts[-2:])
            if self.run.folder.name.startswith("partition-")
            else self.run.folder.name
        )
        return optuna.create_study(
            storage=storage,
            study_name=name if self.storage else "sipred",
            load_if_exists=True,
            sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=5, constant_liar=True),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=1),
        )

    def folder(self, number: int) -> Path:
        return self.run.folder / "trials" / str(number)

    def work(self, worker: int) -> None:
        while claimed := self._next_trial():
            study, trial, lock = claimed
            try:
                self._run(study, trial)
            finally:
                lock.release()

    def _next_trial(self) -> tuple[optuna.Study, optuna.Trial, filelock.BaseFileLock] | None:
        """One that a killed worker left, or else a new one. A running trial's worker holds its lock."""
        with _lock(self.run.folder / "trials"):
            known = self.open().get_trials(deepcopy=False)
            self.run.progress("Searching", sum(trial.state.is_finished() for trial in known), self.recipe.search.trials)
            study = self.open(int(digest(self.recipe.seed, len(known))[:7], 16))
            for left in known:
                if left.state == TrialState.RUNNING and left.user_attrs.get("folder", "") in ("", str(self.run.folder)):
                    with suppress(filelock.Timeout):
                        (lock := _lock(self.folder(left.number), timeout=0)).acquire()
                        # Its worker may have finished it, and let go, since the trials were listed.
                        if study.get_trials(deepcopy=False)[left.number].state == TrialState.RUNNING:
                            return study, optuna.Trial(study, left._trial_id), lock
                        lock.release()
            if len(known) >= self.recipe.search.trials:
                return None
            trial = study.ask()
            trial.set_user_attr("folder", str(self.run.folder))
            (lock := _lock(self.folder(trial.number))).acquire()
            return study, trial, lock

    def _run(self, study: optuna.Study, trial: optuna.Trial) -> None:
        values = {key: _suggest(trial, key, span) for key, span in self.recipe.search.space.items()}
        reported = study.get_trials(deepcopy=False)[trial.number].intermediate_values

        def on_epoch(epoch: int, error: float) -> None:
            if epoch not in reported:
                trial.report(error, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned

        try:
            run = replace(self.run, folder=self.folder(trial.number), on_epoch=on_epoch)
            validation = read_checkpoint(fit_once(checked(self.recipe.changed(values)), run)).provenance["validation"]
            error = validation.get("rmse", validation.get("loss"))
            study.tell(trial, error)
            log.info("Trial %d: validation error %.4g with %s", trial.number, error, values)
        except (optuna.TrialPruned, DivergedError) as stop:
            study.tell(trial, state=TrialState.FAIL if isinstance(stop, DivergedError) else TrialState.PRUNED)
            log.info("Trial %d: stopped early with %s", trial.number, values)
        for state in self.folder(trial.number).rglob("state.pt"):
            state.unlink()


class _JournalLock:
    """Optuna's own lock is a file that a killed worker leaves behind. This one dies with its process."""

    def __init__(self, path: Path) -> None:
        self.lock = _lock(path)

    def acquire(self) -> bool:
        return bool(self.lock.acquire())

    def release(self) -> None:
        self.lock.release()


def _journal(path: Path) -> JournalStorage:
    lock: Any = _JournalLock(path)
    return JournalStorage(JournalFileBackend(str(path), lock))


def _suggest(trial: optuna.Trial, key: str, span: Range) -> Any:
    if span.low is None or span.high is None:
        return trial.suggest_categorical(key, span.choices)
    if isinstance(span.low, int) and isinstance(span.high, int):
        return trial.suggest_int(key, span.low, span.high, log=span.log)
    return trial.suggest_float(key, span.low, span.high, log=span.log)


def _search(recipe: Recipe, run: Run, *, workers: int, storage: str | None) -> Path:
    if isinstance(recipe, PredictorRecipe):  # Features are computed here, once, and every trial finds them cached.
        training_set(recipe, new_model(recipe, KINDS[recipe.kind].model), run)  # type: ignore[arg-type]
    searching = _Study(recipe, replace(run, progress=silent, execution=Execution(1)) if workers > 1 else run, storage)
    study, settings = searching.open(), recipe.changed({"description": "", "search.trials": 1}).values()
    if changed := differences(study.user_attrs.get("recipe", settings), settings):
        raise SipredError(f"The study {study.study_name!r} was begun with another recipe ({'; '.join(changed)}).")
    study.set_user_attr("recipe", settings)
    list(Execution(workers).run(searching.work, list(range(workers))))

    with _lock(run.folder / "trials"):
        study = searching.open()
        write_table(run.folder / "trials.csv", study.trials_dataframe(("number", "state", "value", "params")))
        if not study.get_trials(states=[TrialState.COMPLETE]):
            raise SipredError("No trial has finished; see the space's learning rates, or wait for the other workers.")
        best = recipe.changed(study.best_params)
        # A trial that another machine ran is trained again here.
        folder = searching.folder(study.best_trial.number)
        source = folder / MODEL if (folder / MODEL).exists() else fit_once(best, replace(run, folder=folder))
        shutil.rmtree(run.folder / MODEL, ignore_errors=True)
        with atomic(run.folder / MODEL) as temporary:
            shutil.copytree(source, temporary)
        write_text(run.folder / RECIPE, best.to_toml())
    return run.folder / MODEL
