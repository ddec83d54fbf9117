import pytest

from workbook.report.script import _imported_pins


@pytest.mark.parametrize(
    ("conda", "version", "pin"),
    [
        (["pytorch-cpu=1.9.1"], "1.9.1.post3", "torch==1.9.1"),
        ([], "2.13.0+cpu", "torch==2.13.0"),
        ([], "0.1.2.post1", "torch==0.1.2.post1"),
    ],
)
def test_pins_name_releases_that_pip_can_install(conda, version, pin):
    subject = {"conda": conda, "packages": {"torch": version}}
    assert _imported_pins("import torch", subject) == [pin]
