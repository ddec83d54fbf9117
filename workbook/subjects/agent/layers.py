"""Writes down what goes into and comes out of each torch module, in the order that they run."""

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Dict, List

MAX_CALLS = 3000
MAX_BYTES = 2**30


class Layers:
    def __init__(self, torch: "Any", watcher: "Any") -> None:
        self._watcher, self._calls, self._bytes = watcher, 0, 0
        self._names: "Dict[int, str]" = {}
        self._counts: "Dict[str, int]" = {}
        self._running: "List[Any]" = []
        torch.nn.modules.module.register_module_forward_pre_hook(self._enter)
        torch.nn.modules.module.register_module_forward_hook(self._leave)

    def _enter(self, module: "Any", inputs: "Any") -> None:
        if id(module) not in self._names or not self._running:
            for name, part in module.named_modules():
                self._names.setdefault(id(part), name or type(part).__name__)
        # Inputs that differ were computed by the enclosing module's own code, or by the script.
        self._store("input", self._running[-1] if self._running else None, inputs)
        self._running.append(module)

    def _leave(self, module: "Any", inputs: "Any", output: "Any") -> None:
        while self._running and self._running.pop() is not module:
            continue  # an exception has skipped those
        self._store("output", module, output)

    def _store(self, direction: str, module: "Any", value: "Any") -> None:
        name = "" if module is None else self._names[id(module)]
        label = "{}|{}|{}".format(name, type(module).__name__, direction)
        self._counts[label] = self._counts.get(label, 0) + 1
        self._calls += 1
        parts = value if isinstance(value, tuple) else [value]
        tensors = [part for part in parts if hasattr(part, "numel")]
        self._bytes += sum(tensor.numel() * tensor.element_size() for tensor in tensors)
        if self._calls <= MAX_CALLS and self._bytes <= MAX_BYTES:
            self._watcher.store("layer", "{}|{}".format(label, self._counts[label]), value)
