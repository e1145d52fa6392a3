"""Makes the runner's settings from pytest's configuration."""

import json
from dataclasses import asdict, dataclass

import msgspec
import pytest

import harness
from harness.errors import UsageError
from harness.plugin import keywords
from harness.runner.settings import Orders, Settings
from pytest_tflite_harness.options import LOCAL, ORDERS, given_in


@dataclass(eq=False)
class GivenSettings:
    """A plugin that hands pytest the settings that exist already, with their started backends."""

    settings: Settings
    uses_harness = True  # the hooks look for this, since they must not import us to find out


def settings_for(config: pytest.Config) -> Settings:
    for plugin in config.invocation_params.plugins or ():
        if isinstance(plugin, GivenSettings):
            return plugin.settings
    given, orders = given_in(config.option), None
    if hasattr(config, "workerinput"):
        # A controller without options of ours has not heard of the harness yet.
        sent = config.workerinput.get(ORDERS)
        orders = unpack_orders(sent) if sent else Orders(vetted={} if config.workerinput.get(LOCAL) else None)
        given = orders.given
    folder, expression = config.invocation_params.dir, config.option.keyword
    words, needs_all = keywords.words_of(expression), keywords.is_conjunction(expression)
    return Settings(given, folder, orders, has_remote_workers(config), words, needs_all)


def pack_orders(orders: Orders) -> str:
    return json.dumps([harness.__version__, asdict(orders)])


def unpack_orders(text: str) -> Orders:
    version, *fields = json.loads(text)
    if version != harness.__version__:
        raise UsageError(
            f"it has tflite-delegate-harness {harness.__version__}, and the controller {version}; "
            "install the same release on both"
        )
    return msgspec.convert(fields[0], Orders)


def has_remote_workers(config: pytest.Config) -> bool:
    """True in the controller of a run with --tx. xdist turns -n into that option too."""
    option = vars(config.option)
    distributes = option.get("tx") and option.get("dist") != "no" and not option["collectonly"]
    return bool(distributes) and not option.get("numprocesses")
