"""Fitting predictors to scored trials."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from sipred.core.config import Config, Names
from sipred.core.errors import SipredError, unknown
from sipred.core.progress import Progress, silent
from sipred.corpora.corpus import REAL_LISTENERS, Corpus, trial_ids
from sipred.corpora.reading import read_corpus
from sipred.corpora.splits import Fold, crossed_folds, disjoint_keys, holdout_folds, refuse_overlap
from sipred.predictors.catalog import PREDICTORS
from sipred.predictors.predictor import Examples, Features, Predictor, TabularPredictor
from sipred.predictors.spread import Spread
from sipred.predictors.stm_vit import StmVit
from sipred.report.agreement import agreement
from sipred.training.regression import Augmentation, Regression
from sipred.workflows.extraction import corpus_features, refuse_missing_files
from sipred.workflows.recipes import Recipe
from sipred.workflows.runs import Run, new_model, training_summary, weights_digest

_AUDIBLE = 0.8
log = logging.getLogger(__name__)


class TrialData(Config):
    """The ``[data]`` of a predictor's recipe.

    Attributes:
        partition: One of the corpus's official partitions. CPC2's three are all run unless one is named.
        train, test: Splits by name, in place of a partition.
        left_average_db_hl: Keep only listeners whose left-ear pure-tone average is from the first to below the second.
        disjoint: The columns in which validation shares no value with training.
        folds: Validation holds out one in so many values of each.
    """

    corpus: str
    listeners: str | None = None
    labels: Names = ()
    partition: Annotated[str, BeforeValidator(str)] | None = None
    train: Names = ()
    test: Names = ()
    left_average_db_hl: tuple[float, float] | None = None
    disjoint: Names | None = None
    folds: int = Field(default=4, ge=2, le=100)

    def read(self) -> Corpus:
        return read_corpus(self.corpus, listeners=self.listeners, labels=self.labels)

    def partitions(self) -> list[str]:
        """Those that need a model each, where the recipe leaves that open."""
        corpus = self.read()
        found = [name for name, (training, _) in corpus.partitions.items() if training in corpus.splits]
        return found if corpus.layout == "CPC2" and not (self.partition or self.train) else []

    def select(self) -> tuple[Corpus, Corpus]:
        """The labelled training trials, and the test trials."""
        corpus = self.read()
        partitions = corpus.partitions or ({"": ("train", "test")} if "train" in corpus.splits else {})
        if self.partition and self.partition not in partitions:
            raise unknown("partition", self.partition, partitions)
        usable: list[Names] = [names for names in partitions.values() if names[0] in corpus.splits]
        official = partitions[self.partition] if self.partition else [*usable, *partitions.values(), ()][0]
        training_names = self.train or official[:1]
        test_names = self.test or [name for name in official[1:] if name in corpus.splits and not self.train]
        test = corpus.split(*test_names)
        training = (
            corpus.split(*training_names)
            if training_names
            else corpus.where(~corpus.table.index.isin(test.table.index))
        )
        training, test = (self._group(part.distinct() if corpus.partitions else part) for part in (training, test))
        refuse_overlap(training.table, test.table)
        if "correctness" not in training.table or training.table["correctness"].isna().all():
            raise SipredError(f"No training trial in {self.corpus} has a 'correctness' to learn from.")
        if unlabelled := training.table["correctness"].isna().sum():
            log.warning("%d training trials have no correctness, and are left out.", unlabelled)
        return training.where(training.table["correctness"].notna()), test

    def _group(self, corpus: Corpus) -> Corpus:
        if self.left_average_db_hl is None:
            return corpus
        low, high = self.left_average_db_hl
        names = [name for name, listener in corpus.listeners.items() if low <= listener.left.average_db_hl < high]
        return corpus.where(corpus.table["listener"].isin(names))


class PredictorRecipe(Recipe):
    """A predictor's recipe.

    Attributes:
        pretrained: Start one of timm's ViTs from its published weights.
        balanced: Each fifth of the scale counts equally in an stm-vit's loss, however few trials it has.
    """

    data_key = "corpus"

    data: TrialData
    pretrained: bool = False
    balanced: bool = False
    augmentation: Augmentation = Augmentation()


@dataclass(frozen=True)
class TrainingSet:
    corpus: Corpus
    features: Sequence[Features]
    keys: list[str]

    @property
    def percent(self) -> np.ndarray:
        return self.corpus.table["correctness"].to_numpy(float)


def training_set(recipe: PredictorRecipe, predictor: Predictor, run: Run) -> TrainingSet:
    """Everything that can be wrong with the data is found before the features are computed."""
    corpus, test = recipe.data.select()
    refuse_missing_files(corpus)
    if len(test.table):
        refuse_missing_files(test)
    keys = disjoint_keys(corpus.table, recipe.data.disjoint)
    holdout_folds(corpus.table, keys, recipe.data.folds, recipe.seed)
    log.info("%d training trials and %d test trials.", len(corpus.table), len(test.table))
    corpus, features = corpus_features(corpus, predictor, run.execution, run.progress)
    cached = [path.name for path in getattr(features, "paths", ())]
    run.pin(cached, corpus.table.to_csv(index=False), weights_digest(predictor))
    return TrainingSet(corpus, features, keys)


def fit_stm_vit(recipe: PredictorRecipe, run: Run) -> Predictor:
    model = new_model(recipe, StmVit, pretrained=recipe.pretrained)
    count = len(model.members)
    data = training_set(recipe, model, run)
    predicted, states = np.full(len(data.percent), np.nan), []
    folds = holdout_folds(data.corpus.table, data.keys, max(recipe.data.folds, count), recipe.seed)
    for index, (member, fold) in enumerate(zip(model.members, folds, strict=False)):
        log.info("Member %d of %d: %d trials to train on, %d to validate on.", index + 1, count, *map(len, fold))
        task = Regression(
            member, data.features, data.percent, *fold, recipe.augmentation, model.config.audibility, recipe.balanced
        )
        states.append(run.train(task, recipe, index if count > 1 else None))
        predicted[task.validation] = task.validation_percent()
    model.provenance["training"] = training_summary(states, recipe)
    return _with_evidence(model, recipe, data, predicted)


def out_of_fold(
    model: TabularPredictor, data: TrainingSet, folds: Iterable[Fold], progress: Progress = silent
) -> np.ndarray:
    """Each validation trial's prediction from its fold's training trials. The model ends fitted to all trials."""
    features, table = list(data.features), data.corpus.table
    # The model learns the score of audible speech, and audibility limits that when it predicts.
    gates = np.array([float(model.gate(one) @ one["share"]) for one in features])
    responses = table["response"].fillna("").tolist() if "response" in table else [""] * len(table)
    fit = model.fitter(features, Examples(data.percent, responses, pd.factorize(table["listener"])[0]))
    predicted, folds = np.full(len(table), np.nan), [*folds, (np.arange(len(table)), np.arange(0))]
    for done, (training, validation) in enumerate(folds, start=1):
        audible = training[gates[training] >= _AUDIBLE]
        if len(audible) < 2:
            raise SipredError(
                "Too few trials are audible to their listeners. Check the levels, or set model.audibility = false."
            )
        fit(audible)
        for row in validation:
            if model.can_predict(features[row]):
                predicted[row] = float(model.predict(features[row]))
        progress("Cross-validating", done, len(folds))
    return predicted


def fit_tabular(recipe: PredictorRecipe, run: Run) -> Predictor:
    model: Any = new_model(recipe, PREDICTORS[recipe.kind])
    data = training_set(recipe, model, run)
    if not any(map(model.can_predict, data.features)):
        raise SipredError(f"No trial has all that {recipe.kind} needs; fusion needs a prompt and a whisper_transcript.")
    make_folds = crossed_folds if model.is_quick_to_fit else holdout_folds
    folds = make_folds(data.corpus.table, data.keys, recipe.data.folds, recipe.seed)
    return _with_evidence(model, recipe, data, out_of_fold(model, data, folds, run.progress))


def _with_evidence(model: Predictor, recipe: PredictorRecipe, data: TrainingSet, predicted: np.ndarray) -> Predictor:
    """Record what the model was fitted on and how it validated, and learn its intervals from real listeners."""
    corpus, known = data.corpus, ~np.isnan(predicted)
    seen = set(corpus.fitted_on).union(
        *(getattr(part, "provenance", {}).get("fitted_on", "").split() for part in model.modules())
    )
    if corpus.labelled_by == REAL_LISTENERS:
        seen |= set(trial_ids(corpus.table))
        groups = corpus.table[[key for key in ("listener", "system") if key in corpus.table]].agg("|".join, axis=1)
        spread = Spread.learn(predicted[known], data.percent[known], groups[known].tolist())
        model.config = model.config.model_copy(update={"spread": spread})
    figures = {
        name: value for name, value in agreement(predicted[known], data.percent[known]).items() if np.isfinite(value)
    }
    listeners, splits = corpus.table["listener"].nunique(), ", ".join(corpus.splits) or "all trials"
    model.provenance |= {
        "data": f"{len(corpus.table):,} trials of {listeners:,} listeners, from {Path(recipe.data.corpus).name}",
        "labelled_by": corpus.labelled_by,
        "split": f"{splits}; validation disjoint in {', '.join(data.keys) or 'trials'}",
        "validation": figures | {"trials": int(known.sum())},
        "fitted_on": " ".join(sorted(seen)),
    }
    return model.eval()
