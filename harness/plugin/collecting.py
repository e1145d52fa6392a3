"""Which tests a run has: their parameters, and their selection with -k."""

import gc
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from harness.backends import registry
from harness.backends.registry import BackendSpec
from harness.cases import Case
from harness.errors import UsageError
from harness.ops import OPERATORS
from harness.plugin import keywords
from harness.plugin.stopping import stopping_on_errors
from harness.runner.settings import Settings


@dataclass(eq=False)
class _Check:
    """The suites' one parameter. It has several cases only where their backend is unavailable."""

    check: Callable[[Sequence[Case], BackendSpec], None]
    spec: BackendSpec
    cases: list[Case]

    def __call__(self) -> None:
        __tracebackhide__ = True
        self.check(self.cases, self.spec)

    @property
    def id(self) -> str:
        return f"{self.spec.name}-{self.cases[0].name}"


class CaseItem(pytest.Item):
    """A test of the suites that needs no test function and no fixtures."""

    def __init__(self, *, check: _Check, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.check = check

    def runtest(self) -> None:
        self.check()

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    @cached_property
    def location(self) -> tuple[str, int, str]:
        """pytest would work out the same relative path for each of the thousands of tests."""
        return self.nodeid.partition("::")[0], 0, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if excinfo.errisinstance(UsageError) else super().repr_failure(excinfo)


def _parameter(item: pytest.Item, name: str) -> Any:
    if isinstance(item, CaseItem):
        return item.check if name == "harness_case" else None
    value = item.callspec.params.get(name) if hasattr(item, "callspec") else None
    return value if isinstance(value, _Check | BackendSpec) else None  # not pytest's placeholder for no cases


def planned_cases(items: Sequence[pytest.Item]) -> list[Case]:
    """Lists the cases that these tests will judge, in their order."""
    return [check.cases[0] for item in items if (check := _parameter(item, "harness_case"))]


class Collecting:
    def __init__(
        self, config: pytest.Config, settings: Settings, check: Callable[[Sequence[Case], BackendSpec], None]
    ) -> None:
        self._config, self._settings, self._check = config, settings, check
        config.add_cleanup(gc.unfreeze)  # registered early, to run after pytest's own last collection

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        backends = self._settings.backends
        if "harness_case" in metafunc.fixturenames:
            test = metafunc.definition
            checks = self.checks(" ".join([*test.keywords, *(node.name for node in test.listchain())]))
            metafunc.parametrize("harness_case", checks, ids=[check.id for check in checks])
        else:
            metafunc.parametrize("harness_backend", backends, ids=[spec.name for spec in backends])

    def checks(self, test_keywords: str = "") -> list[_Check]:
        """One check for each case and backend. `test_keywords` is what else -k can match in their test."""
        with stopping_on_errors(self._config):
            return [_Check(self._check, spec, [case]) for case, spec in self._candidates(test_keywords)]

    def _backend_names(self) -> list[str]:
        return [*registry.registered(), *(spec.name for spec in self._settings.backends)]

    def _candidates(self, test_keywords: str) -> Iterator[tuple[Case, BackendSpec]]:
        """Leaves out what -k is sure to drop, because collecting a test costs as much as running it."""
        ops, words = keywords.narrowing(self._config.option.keyword, self._backend_names(), OPERATORS)
        words = [word for word in words if word not in test_keywords.casefold() and not set(word) & set("[]")]
        for case in self._settings.selection.cases_among(ops):
            for spec in self._settings.backends if ops <= {case.op} else ():
                if all(word in f"{spec.name}-{case.name}".casefold() for word in words):
                    yield case, spec

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        expression = self._config.option.keyword
        with stopping_on_errors(self._config):
            for item in items if expression else ():
                check = _parameter(item, "harness_case")
                if spec := check.spec if check else _parameter(item, "harness_backend"):
                    item.extra_keyword_matches.add(keywords.marked(keywords.BACKEND_MARK, spec.name))
                if check:
                    item.extra_keyword_matches.add(keywords.marked(keywords.OP_MARK, check.cases[0].op))
            self._config.option.keyword = keywords.made_exact(expression, self._backend_names(), OPERATORS)
        try:
            yield
        except pytest.UsageError as error:  # it would quote the expression as we rewrote it
            raise pytest.UsageError(str(error).replace(self._config.option.keyword, expression)) from None
        finally:
            self._config.option.keyword = expression
        if not self._config.option.collectonly:
            with stopping_on_errors(self._config):
                items[:] = self._fold_unavailable(items)
        gc.freeze()  # or every full collection would walk the thousands of tests again

    def _fold_unavailable(self, items: list[pytest.Item]) -> Iterator[pytest.Item]:
        """One skipped test reports all the cases of a backend that cannot start, in place of thousands."""
        first: dict[str, _Check] = {}
        for item in items:
            check = _parameter(item, "harness_case")
            folds = check and self._settings.surely_unavailable(check.spec)
            if folds and first.setdefault(check.spec.name, check) is not check:
                first[check.spec.name].cases += check.cases
            else:
                yield item
