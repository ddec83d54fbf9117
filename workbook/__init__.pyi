# The public API. Each name loads on first use.
from .environments.sdists import source_file as source_file
from .errors import WorkbookError as WorkbookError
from .measure.comparison.compare import compare as compare
from .measure.comparison.compare import compare_errors as compare_errors
from .measure.comparison.compare import compare_values as compare_values
from .measure.memory.calls import compare_memory as compare_memory
from .measure.profiles.sampling import compare_profiles as compare_profiles
from .measure.time.calls import compare_time as compare_time
from .measure.time.calls import compare_trend as compare_trend
from .measure.time.calls import compare_variants as compare_variants
from .measure.time.calls import sweep as sweep
from .measure.values.difference import difference as difference
from .measure.values.numerics import accuracy as accuracy
from .measure.values.numerics import bit_classes as bit_classes
from .measure.values.numerics import gamma as gamma
from .notebook.claims import claim as claim
from .notebook.claims import finding as finding
from .notebook.figures import figure as figure
from .notebook.figures import show as show
from .notebook.notes import attach as attach
from .notebook.notes import fingerprint as fingerprint
from .notebook.notes import note as note
from .notebook.notes import reproduction as reproduction
from .notebook.notes import require as require
from .notebook.notes import skip as skip
from .notebook.patches import Patch as Patch
from .notebook.summary import summary as summary
from .report.frames import load as load
from .subjects.subject import Subject as Subject
from .subjects.workload import Workload as Workload
from .triage.bisect import bisect as bisect
from .triage.scripts.reading import read_script as read_script
from .triage.sides.matching import matched_subjects as matched_subjects
from .triage.why import why as why

__version__: str
