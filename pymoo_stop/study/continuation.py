"""Checks, before a study continues, that each problem, algorithm and method is the one that produced its stored runs.

A hash does not cover a file that is read at evaluation, and it also changes for harmless reasons. So behavior decides
where it is reproducible: stored points are evaluated again, and a stored run is repeated. Otherwise the hashes decide.
"""

from collections.abc import Mapping
from enum import Enum

import numpy as np

from pymoo_stop.core.verification import verify_values
from pymoo_stop.engine.meter import compute_reference_values
from pymoo_stop.study.execution import Outcome, execute_job
from pymoo_stop.study.plan import Key, Plan
from pymoo_stop.study.problems import StudyInstance
from pymoo_stop.study.signatures import Component, Signature
from pymoo_stop.study.store import Store, get_components
from pymoo_stop.utils.random_streams import create_rng, seed_global_generators
from pymoo_stop.utils.validation import InputError

_BEST_POINT_COUNT = 4


class Repetition(Enum):
    """The result of repeating a stored run."""

    EQUAL = 1
    DIFFERENT = 2
    NONDETERMINISTIC = 3


class Continuation:
    """A `plan`, the current `signatures` of its components, and the `store` that it continues."""

    def __init__(self, plan: Plan, signatures: Mapping[Component, Signature], store: Store) -> None:
        self._plan = plan
        self._current = signatures
        self._directory = store.path.parent
        self._previous = store.read_signatures()
        self._instances = store.read_instances()
        self._outcomes = [outcome for outcome in store.read_outcomes() if not outcome.error]
        self._planned = {(planned.problem, planned.number): planned for planned in plan.instances}
        self._repetitions: dict[Key, Repetition] = {}

    def check_components(self) -> set[Component]:
        """Raise if a component has changed. Return the components that have stored runs."""
        used = {component for outcome in self._outcomes for component in get_components(outcome.key)}
        components = [component for component in self._current if component in used]
        for component in components:
            current = self._current[component]
            if not any(old.may_equal(current._replace(state=old.state)) for old in self._previous[component]):
                cause = "its code, settings or revision differ" if current.is_user_defined else "its revision differs"
                raise self._create_error(component, cause)
        noisy_problems = {planned.problem for planned in self._plan.instances if self._verify_instance(planned)}

        repeatable = [outcome for outcome in self._outcomes if self._is_planned(outcome.key)]
        repeatable.sort(key=lambda outcome: outcome.key.problem in noisy_problems)
        self._check_entries(repeatable)
        for component in components:
            if self._is_user_defined(component) and not self._has_same_state(component):
                outcomes = [outcome for outcome in repeatable if component in get_components(outcome.key)]
                self._check_changed_state(component, outcomes)
        return set(components)

    def _is_planned(self, key: Key) -> bool:
        return (key.problem, key.instance) in self._planned and (key.algorithm, key.method) in self._plan.pairs

    def _is_user_defined(self, component: Component) -> bool:
        return self._current[component].is_user_defined

    def _has_same_state(self, component: Component) -> bool:
        return any(old.state == self._current[component].state for old in self._previous[component])

    def _has_transfer(self, outcome: Outcome) -> bool:
        return self._plan.methods[outcome.key.method].strategy is not None

    def _check_entries(self, repeatable: list[Outcome]) -> None:
        """Repeat one run of each algorithm and method, unless both are built in and this package is unchanged."""
        first_outcomes = {(outcome.key.algorithm, outcome.key.method): outcome for outcome in reversed(repeatable)}
        for outcome in sorted(first_outcomes.values(), key=self._has_transfer):
            components = get_components(outcome.key)
            problem, algorithm, method = components
            changed = [component for component in components if not self._has_same_state(component)]
            if not any(component in changed or self._is_user_defined(component) for component in (algorithm, method)):
                continue
            is_same_machine = all(self._current[component] in self._previous[component] for component in components)
            if self._repeat_run(outcome) is Repetition.DIFFERENT and (changed or is_same_machine):
                # Runs without transfer are checked first, so a later difference is attributed to the method.
                likely = [method, algorithm] if self._has_transfer(outcome) else [algorithm]
                modified = [component for component in (*likely, problem) if component in changed]
                culprit = next(filter(self._is_user_defined, [*modified, *likely]), likely[0])
                description = f"{algorithm.name} with {method.name} on {problem.name}"
                raise self._create_error(culprit, f"a stored run of {description} now has another result")

    def _check_changed_state(self, component: Component, outcomes: list[Outcome]) -> None:
        """Accept changed data of `component` only if one of its `outcomes` is reproduced exactly."""
        outcomes = list(filter(self._has_transfer, outcomes)) or outcomes
        if not outcomes or self._repeat_run(outcomes[0]) is not Repetition.EQUAL:
            cause = "its data may differ, and no stored run can be repeated to show that it does not"
            raise self._create_error(component, cause)

    def _repeat_run(self, stored: Outcome) -> Repetition:
        key = stored.key
        if key not in self._repetitions:
            planned = self._planned[key.problem, key.instance]
            job = self._plan.create_job(planned, key.algorithm, key.method, (key.run,))
            repeated = execute_job(planned, job)[-1]  # A task of a sequence is preceded by the earlier ones.
            if _are_equal(repeated, stored):
                self._repetitions[key] = Repetition.EQUAL
            elif repeated.error or _are_equal(repeated, execute_job(planned, job)[-1]):
                self._repetitions[key] = Repetition.DIFFERENT
            else:
                self._repetitions[key] = Repetition.NONDETERMINISTIC
        return self._repetitions[key]

    def _verify_instance(self, planned: StudyInstance) -> bool:
        """Evaluate the reference points and some best points again. Raise if they differ; return whether noisy."""
        component = Component("problem", planned.problem)
        key = planned.problem, planned.number
        outcomes = [outcome for outcome in self._outcomes if (outcome.key.problem, outcome.key.instance) == key]
        if not outcomes:
            return False
        task = planned.build().target
        instance = self._instances[key]
        if instance.dim != task.dim:
            raise self._create_error(component, f"it had {instance.dim} variables")
        best_rows = [np.append(run.x, run.noise_free) for run in outcomes if np.isfinite(run.best) and len(run.x)]
        rows = np.vstack([instance.reference_evaluations, *best_rows[:_BEST_POINT_COUNT]])
        if not len(rows):
            return False
        with seed_global_generators(create_rng("continuing")):
            try:
                mismatch, is_noisy = verify_values(
                    rows[:, -1:],
                    lambda: compute_reference_values(task.evaluate(rows[:, :-1].copy()))[:, None],
                    unbiased_count=len(instance.reference_evaluations),
                )
            except Exception as error:
                raise self._create_error(component, f"a stored point now raises {error!r:.200}") from error
        if mismatch is not None:
            _, stored, current = mismatch
            raise self._create_error(component, f"a stored point had the value {stored:.9g}, and now has {current:.9g}")
        return is_noisy

    def _create_error(self, component: Component, cause: str) -> InputError:
        kind, name = component
        return InputError(
            f"{self._directory} holds runs of another {kind} named {name}: {cause}. They are unchanged, and can "
            f"still be reported. Choose another directory, or give this {kind} another name with a dict."
        )


def _are_equal(first: Outcome, second: Outcome) -> bool:
    pairs = (first.curve, second.curve), (first.x, second.x), (first.chosen, second.chosen)
    return first.evaluations == second.evaluations and all(
        a.shape == b.shape and np.allclose(a, b, rtol=1e-9, atol=0, equal_nan=True) for a, b in pairs
    )
