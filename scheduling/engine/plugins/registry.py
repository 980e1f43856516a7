"""Finds the plugins, in the scheduler's order."""

from importlib import import_module
from pkgutil import iter_modules

from scheduling.engine.plugins import in_tree
from scheduling.engine.plugins.plugin import Plugin, Reads

Plugins = tuple[type[Plugin], ...]


def _discover() -> Plugins:
    for module in iter_modules(in_tree.__path__):
        import_module(f"{in_tree.__name__}.{module.name}")
    return tuple(sorted(Plugin.__subclasses__(), key=lambda plugin: plugin.position))


PLUGINS = _discover()
BY_NAME = {plugin.name: plugin for plugin in PLUGINS}
SCHEDULER_PLUGINS = tuple(plugin for plugin in PLUGINS if plugin.runs_in_scheduler)
RESERVING_PLUGINS = tuple(plugin for plugin in SCHEDULER_PLUGINS if plugin.reserve is not Plugin.reserve)
RELEASING_PLUGINS = tuple(plugin for plugin in PLUGINS if plugin.release is not Plugin.release)
SCORING_PLUGINS = tuple(plugin for plugin in PLUGINS if plugin.weight)
# A pod with spec.nodeName never meets the scheduler: only the kubelet can refuse it.
KUBELET_PLUGINS = tuple(plugin for plugin in PLUGINS if plugin.runs_in_kubelet)


def names_reading(inputs: Reads) -> frozenset[str]:
    return frozenset(plugin.name for plugin in PLUGINS if plugin.reads & inputs)
