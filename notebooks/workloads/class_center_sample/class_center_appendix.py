"""The side questions about class_center_sample, each answered in a sentence."""

import class_center_audit as audit

INVALID = ([-1, 3, 5], [3, 5, 99])  # of 10 classes


def tie_bias() -> str:
    """Step 5 draws each of N keys from only N values, and a tie goes to the lower class."""
    small, large = audit.negative_chances(10, 2), audit.negative_chances(1000, 100)
    return (
        f"Not quite. By the algorithm, the lowest is {small[0] / small[1]:.2f} times as likely as "
        f"the highest among 10 classes, and {large[0] / large[1]:.2f} times among 1,000."
    )


def overflow(ranks: int) -> str:
    """Steps 2 and 3 size one buffer in an int32, and check only that the size is positive."""
    ranges = ", ".join(f"{a / 1e9:.2f} to {b / 1e9:.2f}" for a, b in audit.undersized_ranges(ranks))
    return f"By arithmetic, it wraps and passes its check for these billions of classes: {ranges}."


def bad_labels(one_device: object) -> str:
    results = [one_device("on_the_cpu", labels=x, classes=10, num_samples=3) for x in INVALID]
    strays = [c for one in results for c in one.get("sampled", []) if not 0 <= c < 10]
    if not strays:
        return "Yes."
    return f"No. Given labels outside its 10 classes, the CPU kernel returned the classes {strays}."
