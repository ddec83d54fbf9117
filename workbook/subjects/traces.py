"""What one side's runs did to the world around them, and what they were kept from."""

from dataclasses import dataclass, field
from typing import NamedTuple

LEAVE_CHANGED = "leave changed"  # the one verb that comes from the outcome, and not from a call
SEMAPHORES = "/dev/shm/sem."  # as importing joblib makes one. Their names are drawn by chance.


class Effect(NamedTuple):
    """A change that was made or tried. Run by hand, the code would do the same."""

    verb: str
    path: str  # the user's own, where the run had a copy of it
    is_in_copy: bool = False

    @property
    def is_private(self) -> bool:
        """Whether no other run can meet it."""
        return self.is_in_copy or self.path.startswith(SEMAPHORES)


class Refusal(NamedTuple):
    path: str
    place: str  # the least that would have to be allowed
    is_housekeeping: bool  # as when a library saves its settings: no work is lost with it


@dataclass
class Traces:
    """Hearing a run slows its work on files, so only the first of a measurement is heard."""

    was_heard: bool = False
    were_reads_heard: bool = False
    effects: set[Effect] = field(default_factory=set)
    refusals: set[Refusal] = field(default_factory=set)
    spoke_of_refusal: bool = False
    failed_from_refusal: bool = False
    borrowed: set[str] = field(default_factory=set)  # files that another side's run had written
    installed: set[str] = field(default_factory=set)  # files of packages, if reads were heard
    shown: str = ""  # what its first run printed, warned of and failed with
    longest_run: float = 0  # seconds, of those that ended by themselves
    inputs: set[str] | None = None  # files read before it wrote them; an empty set has them heard

    @property
    def grave_refusals(self) -> list[Refusal]:
        """Those that may have cost it some of its work."""
        was_noticed = self.spoke_of_refusal or self.failed_from_refusal
        return sorted(one for one in self.refusals if was_noticed or not one.is_housekeeping)

    @property
    def hindrance(self) -> object:
        """Equal for two sides that were held back alike."""
        return {one.place for one in self.refusals}, self.spoke_of_refusal, self.failed_from_refusal

    def beyond(self, original: frozenset[Effect]) -> Effect | None:
        """Something that cut code did and the original did not, or after which it went unseen."""
        lost = [one for one in self.refusals if self.failed_from_refusal or not one.is_housekeeping]
        refused = [Effect("write", one.path) for one in lost]
        return min([*(self.effects - original), *refused], default=None)

    @property
    def changes_its_folder(self) -> bool:
        return any(effect.is_in_copy for effect in self.effects)

    def as_text(self) -> str:
        """Without what differs from one such run to the next."""
        fields = vars(self) | {"shown": None, "longest_run": None}
        return repr([sorted(one) if isinstance(one, set) else one for one in fields.values()])

    def add(self, later: "Traces") -> None:
        """`later` is what equal traces became by one more run."""
        for name, value in vars(later).items():
            if isinstance(value, set):
                getattr(self, name).update(value)
            else:
                setattr(self, name, getattr(self, name) or value)

    def become(self, other: "Traces") -> None:
        vars(self).update(vars(other))
