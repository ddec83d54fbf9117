# The public API. Each name loads on first use.
from .environments.sdists import source_file as source_file
from .errors import WorkbookError as WorkbookError
from .intake.scripts import read_script as read_script
from .intake.sides import matched_subjects as matched_subjects
from .measure.comparison import compare as compare
from .measure.difference import difference as difference
from .measure.failures import compare_errors as compare_errors
from .measure.memory import compare_memory as compare_memory
from .measure.numerics import accuracy as accuracy
from .measure.numerics import bit_classes as bit_classes
from .measure.numerics import gamma as gamma
from .measure.profiles import compare_profiles as compare_profiles
from .measure.timing import compare_time as compare_time
from .measure.timing import compare_trend as compare_trend
from .measure.timing import compare_variants as compare_variants
from .measure.timing import sweep as sweep
from .measure.values import compare_values as compare_values
from .notebook.claims import claim as claim
from .notebook.claims import finding as finding
from .notebook.figures import figure as figure
from .notebook.figures import show as show
from .notebook.patches import Patch as Patch
from .notebook.statements import attach as attach
from .notebook.statements import fingerprint as fingerprint
from .notebook.statements import note as note
from .notebook.statements import reproduction as reproduction
from .notebook.statements import require as require
from .notebook.statements import skip as skip
from .notebook.summary import summary as summary
from .report.frames import load as load
from .search.bisection import bisect as bisect
from .search.explanation import why as why
from .subjects.subject import Subject as Subject
from .subjects.workload import Workload as Workload

__version__: str
