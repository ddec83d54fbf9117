"""What `why` returns: its answer, under the names that a notebook uses."""

from dataclasses import dataclass
from typing import Any

from workbook.measure.comparison.result import Comparison
from workbook.measure.result import Brief, Figures, Measurement, Verdict, Words
from workbook.records.model import COMMENT, SMALLEST, TEST
from workbook.triage.answer import Answer
from workbook.triage.bisection import Bisection
from workbook.triage.guilty import GuiltyChanges
from workbook.triage.place.divergence import Divergence
from workbook.triage.shrink.smallest import Smallest
from workbook.triage.telling import comments, sentences


@dataclass(frozen=True, repr=False, kw_only=True)
class Explanation(Measurement):
    kind = "explanation"

    answer: Answer

    @classmethod
    def of(cls, answer: Answer) -> "Explanation":
        return cls(answer=answer, made_by=answer.comparison.made_by)

    @property
    def verdict(self) -> Verdict:
        return self.comparison.verdict

    @property
    def comparison(self) -> Comparison:
        return self.answer.comparison

    @property
    def changes(self) -> GuiltyChanges | None:
        return self.answer.changes

    @property
    def releases(self) -> dict[str, Bisection]:
        return self.answer.releases

    @property
    def commits(self) -> dict[str, Bisection]:
        return {one.name: one.commits for one in self.answer.culprits if one.commits}

    @property
    def divergence(self) -> Divergence | None:
        return self.answer.blocks[0].divergence

    @property
    def smallest(self) -> Smallest | None:
        return self.answer.blocks[0].smallest

    @property
    def test(self) -> str | None:
        return self.answer.blocks[0].test

    @property
    def culprits(self) -> list[Figures]:
        """Each once, though it may change several results of a notebook."""
        every = [one.record(block) for block in self.answer.faults for one in block.culprits]
        return [one for index, one in enumerate(every) if one not in every[:index]]

    @property
    def causes(self) -> list[Figures]:
        """For each fault, its place and its culprits."""
        return [
            (block.place or Divergence()).record()
            | {"culprits": [culprit.record(block) for culprit in block.culprits]}
            for block in self.answer.faults
        ]

    @property
    def remedy(self) -> str:
        return self.answer.advice.sentence if self.answer.advice else ""

    @property
    def comment(self) -> str | None:
        """Markdown to post: for a suite on the user's own project, and else on the guilty one."""
        return comments.of(self.answer) if self.verdict == "reproduced" else None

    @property
    def files(self) -> dict[str, str]:
        """All that there is to hand over, by name."""
        script = self.smallest.source if self.smallest else None
        texts = {COMMENT: self.comment, SMALLEST: script, TEST: self.test}
        return {name: text for name, text in texts.items() if text}

    def describe(self) -> Words:
        return sentences.whole(self.answer)

    def brief(self) -> Brief:
        return sentences.brief(self.answer)

    def drawing(self) -> Any:
        """The last search's."""
        searches = [*self.releases.values(), *self.commits.values()]
        return searches[-1].drawing() if searches else None

    def record(self) -> Figures:
        return {
            "sides": [side.record() for side in self.comparison.sides],
            "measures": self.comparison.measures,
            "culprits": self.culprits,
            "causes": self.causes,
            "advice": self.answer.advice.record() if self.answer.advice else None,
            "divergence": (self.divergence or Divergence()).record(),
        }
