"""A method as a value: an entry of the table of metrics or of re-rankers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from reidlib.checks.errors import WhyNot


@dataclass(frozen=True)
class Method:
    """`code` may be "module:name", so that scikit-learn, which takes a second to import, is loaded only for use.

    Each of `needs` is given what the method will be given, and says what is lacking, or None.
    `checks` replace the usual ones, for a setting that means something else here.
    """

    label: str
    code: Callable | str
    defaults: Mapping[str, Any] = field(default_factory=dict)
    needs: tuple[Callable[[Any], WhyNot], ...] = ()
    checks: Mapping[str, Callable] = field(default_factory=dict)

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        code = resolve_name(self.code) if isinstance(self.code, str) else self.code
        return code(*arguments, **{**self.defaults, **settings})

    def why_not(self, given: Any) -> WhyNot:
        return next(filter(None, (need(given) for need in self.needs)), None)
